import { attachmentOf, deviceOf, type LinkSettings } from "../../firmware-bridge/families.js";
import { realDevice } from "../../firmware-bridge/link/device-names.js";
import { listPorts } from "../config/serial-ports.js";
import { groupName, may, READ, statOf, WRITE, type Account } from "./accounts.js";
import type { PortFacts } from "./evidence.js";
import type { OpenFiles } from "./holders.js";

export interface Surroundings {
  gatewayUser: Account;
  openFiles: OpenFiles;
  /** The devices of all the station's links. */
  taken: string[];
}

/** `isBusy`: the driver could not have the port. Two programs may share a UDP port's number on different addresses. */
export function portFacts(settings: LinkSettings, around: Surroundings, isBusy: boolean): PortFacts | undefined {
  const { gatewayUser, openFiles, taken } = around;
  const { udpPort } = attachmentOf(settings);
  if (isBusy && udpPort !== undefined) return { present: [], holders: openFiles.ofUdpPort(udpPort) };
  const device = deviceOf(settings);
  if (device === undefined) return undefined;
  const stats = statOf(device);
  if (!stats?.isCharacterDevice()) return { present: freePorts(taken), holders: [] };
  const access = {
    user: gatewayUser.name,
    group: groupName(stats.gid),
    groupMay: (stats.mode & 0o060) === 0o060,
    userMay: may(gatewayUser, device, READ | WRITE),
  };
  return { present: [], holders: openFiles.ofDevice(device), access };
}

function freePorts(taken: string[]): string[] {
  const inUse = taken.map(realDevice);
  return listPorts()
    .filter((port) => !port.console && !inUse.includes(port.device))
    .map(({ path }) => path);
}

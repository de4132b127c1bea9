import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { parseAddress } from "../../../firmware-bridge/address.js";
import type { LinkSettings } from "../../../firmware-bridge/settings/schema.js";
import { attempt, groupName, may, READ, statOf, WRITE, type Account } from "./accounts.js";
import { deviceOf } from "./diagnose-port.js";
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
  if (settings.driver === "udp") {
    const port = isBusy && settings.listen ? parseAddress(settings.listen)?.port : undefined;
    return port === undefined ? undefined : { present: [], holders: openFiles.ofUdpPort(port) };
  }
  const device = deviceOf({ settings });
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

/** Each serial port once, under the name that best survives a reboot. */
export function freePorts(taken: string[], root = "/"): string[] {
  const inside = (folder: string): string[] =>
    (attempt(() => readdirSync(join(root, folder))) ?? []).map((name) => join(root, folder, name));
  // The kernel makes ttyS names for ports that the board lacks, and gives those the type 0.
  const isFitted = (path: string): boolean =>
    attempt(() => readFileSync(join(root, "sys/class/tty", path.split("/").at(-1)!, "type"), "utf8").trim()) !== "0";
  const plain = inside("dev").filter((path) => /\/tty(USB|ACM|AMA|S)\d+$/.test(path) && isFitted(path));
  const real = (path: string): string => attempt(() => realpathSync(path)) ?? path;
  const seen = new Set(taken.map(real));
  return [...inside("dev/serial/by-id"), ...inside("dev/serial/by-path"), ...plain].filter(
    (path) => !seen.has(real(path)) && seen.add(real(path)),
  );
}

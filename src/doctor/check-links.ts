import { attachmentOf, deviceOf, type LinkSettings } from "../../firmware-bridge/families.js";
import { realDevice } from "../../firmware-bridge/link/device-names.js";
import type { Info } from "../../protocol/api/types.js";
import type { Fill } from "../../protocol/fill.js";
import type { Client } from "../client/index.js";
import { listPorts } from "../config/serial-ports.js";
import { isSilenced, type EmconState } from "../gateway/emcon.js";
import { stationName } from "../home/fill-file.js";
import { groupName, may, READ, statOf, WRITE, type Account } from "./accounts.js";
import { DeviceTap } from "./device-tap.js";
import { isNoisy } from "./diagnose-link.js";
import { isRigAtFault } from "./diagnose-rig.js";
import { standings, type LinkEvidence, type PortFacts } from "./evidence.js";
import { examine } from "./examine.js";
import { findFit } from "./fit.js";
import { GatewayTap } from "./gateway-tap.js";
import type { OpenFiles } from "./holders.js";

export interface Visit {
  home: string;
  gatewayUser: Account;
  openFiles: OpenFiles;
  /** The devices of all the station's links. */
  taken: string[];
  forMs: number | undefined;
  passive: boolean;
  stopped: AbortSignal;
}

const PASSIVE = "Without --passive, the neighbours are asked to answer.";
const ALONE = "The net has no other station to ask.";

export async function examineThroughGateway(
  visit: Visit,
  client: Client,
  info: Info,
  name: string,
  settings: LinkSettings | undefined,
): Promise<LinkEvidence> {
  const others = info.stations.filter((station) => station !== info.name);
  const neighbours = info.neighbours.filter(({ link }) => link === name);
  const known = { name, self: info.name, settings, neighbours, hindrance: whyNotAsk(visit, others) };
  const tap = new GatewayTap(client, visit.home, name);
  const evidence = await examine(tap, { ...visit, known, others }).finally(() => tap.close());
  return { ...evidence, port: settings && portFacts(settings, visit, evidence.state?.fault === "busy") };
}

export async function examineDevice(
  visit: Visit,
  fill: Fill,
  name: string,
  settings: LinkSettings,
  silence: EmconState,
): Promise<LinkEvidence> {
  const self = stationName(fill);
  const others = fill.roster.members.map((member) => member.name).filter((station) => station !== self);
  const known = { name, self, settings, neighbours: [], hindrance: whyNotAsk(visit, others) };
  const port = portFacts(settings, visit, false);
  // Opening a port would disturb the program that has it. And root can open what the gateway cannot.
  const isDenied = port?.access?.userMay === false && process.getuid!() !== visit.gatewayUser.uid;
  if (isDenied || port?.holders.length) {
    const emcon = isSilenced(silence, name, attachmentOf(settings).endpoint);
    const state = { up: false, emcon, fault: isDenied ? ("denied" as const) : ("busy" as const) };
    return { ...known, port, state, frames: [], noiseBytes: 0, tookMs: 0, answerMs: 0 };
  }
  const terms = { name, settings, fill, silence, passive: visit.passive };
  const tap = await DeviceTap.open(terms);
  const hindrance = known.hindrance ?? tap.hindrance;
  const evidence = await examine(tap, { ...visit, known: { ...known, hindrance }, others }).finally(() => tap.close());
  const { state } = evidence;
  const isGarbled =
    state?.fault === "garbled" || (isNoisy(evidence) && !standings(evidence).some(({ heard }) => heard));
  const fit = isGarbled && !isRigAtFault(evidence) ? await findFit(terms, tap.raw, visit.stopped) : undefined;
  return { ...evidence, fit, port: port ?? portFacts(settings, visit, state?.fault === "busy") };
}

const whyNotAsk = ({ passive }: Visit, others: string[]): string | undefined =>
  passive ? PASSIVE : others.length === 0 ? ALONE : undefined;

/** `isBusy`: the driver could not have the port. Two programs may share a UDP port's number on different addresses. */
function portFacts(settings: LinkSettings, visit: Visit, isBusy: boolean): PortFacts | undefined {
  const { gatewayUser, openFiles, taken } = visit;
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

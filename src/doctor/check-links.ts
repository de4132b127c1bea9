import { attachmentOf, type LinkSettings } from "../../firmware-bridge/families.js";
import type { Info } from "../../protocol/api/types.js";
import type { Fill } from "../../protocol/fill.js";
import type { Client } from "../client/index.js";
import { isSilenced, type EmconState } from "../gateway/emcon.js";
import { stationName } from "../home/fill-file.js";
import { DeviceTap } from "./device-tap.js";
import { isNoisy } from "./diagnose-link.js";
import { standings, type LinkEvidence } from "./evidence.js";
import { examine } from "./examine.js";
import { findFit } from "./fit.js";
import { GatewayTap } from "./gateway-tap.js";
import { portFacts, type Surroundings } from "./port-facts.js";

export interface Visit extends Surroundings {
  home: string;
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
  const fit = isGarbled ? await findFit(terms, tap.raw, visit.stopped) : undefined;
  return { ...evidence, fit, port: port ?? portFacts(settings, visit, state?.fault === "busy") };
}

const whyNotAsk = ({ passive }: Visit, others: string[]): string | undefined =>
  passive ? PASSIVE : others.length === 0 ? ALONE : undefined;

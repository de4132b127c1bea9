import { join } from "node:path";
import type { LinkSettings } from "../../../firmware-bridge/settings/schema.js";
import { traitsOf } from "../../../firmware-bridge/traits.js";
import type { Info } from "../../../protocol/api/types.js";
import type { Fill } from "../../../protocol/fill.js";
import type { Client } from "../../client/index.js";
import { stationName } from "../../gateway/fill-file.js";
import { homePaths } from "../../gateway/home.js";
import { DeviceTap } from "../radios/device-tap.js";
import { GatewayTap } from "../radios/gateway-tap.js";
import { statOf } from "./accounts.js";
import { isNoisy } from "./diagnose-link.js";
import { standings, type LinkEvidence } from "./evidence.js";
import { examine } from "./examine.js";
import { findFit } from "./fit.js";
import { portFacts, type Surroundings } from "./port-facts.js";

export interface Visit extends Surroundings {
  home: string;
  forMs: number | undefined;
  passive: boolean;
  stopped: AbortSignal;
}

const PASSIVE = "Without --passive, the neighbours are asked to answer.";
const ALONE = "The net has no other station to ask.";
const LEDGER = "Only the gateway knows how much of the duty cycle it has used. Start it, and check again.";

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
  emcon: boolean,
): Promise<LinkEvidence> {
  const self = stationName(fill);
  const others = fill.roster.members.map((member) => member.name).filter((station) => station !== self);
  const hindrance = whyNotAsk(visit, others) ?? (mayHaveSpentAirtime(visit.home, settings) ? LEDGER : undefined);
  const known = { name, self, settings, neighbours: [], hindrance };
  const port = portFacts(settings, visit, false);
  // Opening a port would disturb the program that has it. And root can open what the gateway cannot.
  const isDenied = port?.access?.userMay === false && process.getuid!() !== visit.gatewayUser.uid;
  if (isDenied || port?.holders.length) {
    const state = { up: false, emcon, fault: isDenied ? ("denied" as const) : ("busy" as const) };
    return { ...known, port, state, frames: [], noiseBytes: 0, tookMs: 0, answerMs: 0 };
  }
  const terms = { name, settings, fill, emcon, passive: visit.passive };
  const tap = await DeviceTap.open(terms);
  const evidence = await examine(tap, { ...visit, known, others }).finally(() => tap.close());
  const { state } = evidence;
  const isGarbled =
    state?.fault === "garbled" || (isNoisy(evidence) && !standings(evidence).some(({ heard }) => heard));
  const fit = isGarbled ? await findFit(terms, tap.raw, visit.stopped) : undefined;
  return { ...evidence, fit, port: port ?? portFacts(settings, visit, state?.fault === "busy") };
}

const whyNotAsk = ({ passive }: Visit, others: string[]): string | undefined =>
  passive ? PASSIVE : others.length === 0 ? ALONE : undefined;

/** The ledger of airtime is in the store, which stays closed. One that is older than the window has run out. */
function mayHaveSpentAirtime(home: string, settings: LinkSettings): boolean {
  const { dutyCycle } = traitsOf(settings);
  const writtenAtMs = statOf(join(homePaths(home).store, "data.mdb"))?.mtimeMs;
  return dutyCycle !== undefined && writtenAtMs !== undefined && Date.now() - writtenAtMs < dutyCycle.windowMs;
}

import { LinkError } from "../link/link-error.js";
import { READ, RNODE } from "./commands.js";
import type { RNodeSettings } from "./rnode-settings.js";

/** One setting of the radio, and the command that sets and reads it. */
export interface Knob {
  setting: "frequencyHz" | "bandwidthHz" | "powerDbm" | "spreadingFactor" | "codingRate";
  command: number;
  bytes: 1 | 4;
  /** How far the value in force may be from the one asked for. */
  tolerance: number;
}

export const KNOBS: Knob[] = [
  // The synthesiser moves in steps.
  { setting: "frequencyHz", command: RNODE.frequency, bytes: 4, tolerance: 100 },
  { setting: "bandwidthHz", command: RNODE.bandwidth, bytes: 4, tolerance: 0 },
  { setting: "powerDbm", command: RNODE.power, bytes: 1, tolerance: 0 },
  { setting: "spreadingFactor", command: RNODE.spreadingFactor, bytes: 1, tolerance: 0 },
  { setting: "codingRate", command: RNODE.codingRate, bytes: 1, tolerance: 0 },
];

export function argumentToSet({ setting, bytes }: Knob, settings: RNodeSettings): Buffer {
  const argument = Buffer.alloc(bytes);
  argument.writeUIntBE(settings[setting], 0, bytes);
  return argument;
}

export const argumentToRead = ({ bytes }: Knob): Buffer => (bytes === 1 ? Buffer.of(READ) : Buffer.alloc(bytes));

/** Throws unless the radio's reply is the value in the settings. */
export function verify({ setting, bytes, tolerance }: Knob, settings: RNodeSettings, reply: Buffer): void {
  if (reply.length !== bytes) {
    throw new LinkError("garbled", `The RNode's reply about ${setting} is damaged. Check the cable.`);
  }
  const [asked, inForce] = [settings[setting], reply.readUIntBE(0, bytes)];
  if (Math.abs(inForce - asked) <= tolerance) return;
  const advice =
    setting === "powerDbm" && inForce < asked
      ? `Set powerDbm to ${inForce} or less.`
      : "Choose a value that this board supports, and check that it is in host mode, not TNC mode.";
  throw new LinkError("refused", `The RNode was given ${setting} ${asked}, and took ${inForce}. ${advice}`);
}

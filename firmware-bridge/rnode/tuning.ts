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

/** The synthesiser moves in steps. */
export const FREQUENCY: Knob = { setting: "frequencyHz", command: RNODE.frequency, bytes: 4, tolerance: 100 };

export const KNOBS: Knob[] = [
  FREQUENCY,
  { setting: "bandwidthHz", command: RNODE.bandwidth, bytes: 4, tolerance: 0 },
  { setting: "powerDbm", command: RNODE.power, bytes: 1, tolerance: 0 },
  { setting: "spreadingFactor", command: RNODE.spreadingFactor, bytes: 1, tolerance: 0 },
  { setting: "codingRate", command: RNODE.codingRate, bytes: 1, tolerance: 0 },
];

/**
 * A board with an amplifier, such as a Heltec V4, reports no less than the amplifier's gain once its radio is on. For
 * less it still turns its chip down, which goes to -9 dBm.
 */
const AMPLIFIED = { gainsDb: [11, 13], leastChipDbm: -9 };

export function argumentToSet({ setting, bytes }: Knob, settings: RNodeSettings): Buffer {
  const argument = Buffer.alloc(bytes);
  argument.writeUIntBE(settings[setting], 0, bytes);
  return argument;
}

export const argumentToRead = ({ bytes }: Knob): Buffer => (bytes === 1 ? Buffer.of(READ) : Buffer.alloc(bytes));

/** Throws unless the radio's reply shows that it is tuned as the settings say. */
export function verify({ setting, bytes, tolerance }: Knob, settings: RNodeSettings, reply: Buffer): void {
  if (reply.length !== bytes) {
    throw new LinkError("garbled", `The RNode's reply about ${setting} is damaged. Check the cable.`);
  }
  const [asked, inForce] = [settings[setting], reply.readUIntBE(0, bytes)];
  if (Math.abs(inForce - asked) <= tolerance) return;
  const isGain = setting === "powerDbm" && inForce > asked && AMPLIFIED.gainsDb.includes(inForce);
  const leastDbm = isGain ? inForce + AMPLIFIED.leastChipDbm : inForce;
  if (isGain && asked >= leastDbm) return;
  const advice =
    setting === "powerDbm"
      ? `Set powerDbm to ${inForce < asked ? `${inForce} or less` : `${leastDbm} or more, if your rules allow that`}.`
      : "Choose a value that this board supports, and check that it is in host mode, not TNC mode.";
  throw new LinkError("refused", `The RNode was given ${setting} ${asked}, and took ${inForce}. ${advice}`);
}

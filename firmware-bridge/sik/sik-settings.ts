import { z } from "zod";
import { between, flag, whole } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";

const { device, tcp, baud, rts, mtu, bitRate, keyUpMs, maxBurstMs, dutyCycle } = radio;
const REGISTERS = "a section of names as ATI5 shows them, with numbers, such as {MIN_FREQ: 915000}";

export const sikSettings = z.strictObject({
  driver: z.literal("sik"),
  device,
  tcp,
  baud,
  rts,
  mtu,
  airSpeed: whole(between(2, 1000, "kbit/s")).describe("The radio's AIR_SPEED in kbit/s. Both radios must agree."),
  ecc: flag.describe("The radio's error correction, which halves its throughput. Both radios must agree."),
  netId: whole(between(0, 65_535, "as a number"))
    .optional()
    .describe("The radio's NETID. Both radios must agree. Unset: left as it is."),
  txPowerDbm: whole(between(0, 30, "dBm"))
    .optional()
    .describe("The radio's TXPOWER. Unset: left as it is."),
  registers: z
    // The largest value keeps a command within the 16 characters that the radio takes.
    .record(z.string().regex(/^[a-z][\w/]*$/i), whole(between(0, 99_999_999, "as a number")), REGISTERS)
    .default({})
    .describe("Other registers to set, by their names in ATI5, such as MIN_FREQ, MAX_FREQ and NUM_CHANNELS."),
  bufferBytes: whole(between(256, 65_536, "bytes")).describe("Size of the radio's buffer, which is never overfilled."),
  bitRate: bitRate.optional().describe("Bits a second that the radio is fed. Unset: 40% of what it sends on air."),
  keyUpMs: keyUpMs.describe("Time that data may wait for this radio's time slot."),
  maxBurstMs,
  dutyCycle,
});

export type SikSettings = z.output<typeof sikSettings>;

/** Every register that the settings give, by its name in ATI5. */
export function wantedRegisters({ airSpeed, ecc, netId, txPowerDbm, registers }: SikSettings): Map<string, number> {
  const wanted = {
    // Otherwise the radio takes some of our bytes for MAVLink, and puts reports of its own into the stream.
    MAVLINK: 0,
    AIR_SPEED: airSpeed,
    ECC: Number(ecc),
    ...(netId !== undefined && { NETID: netId }),
    ...(txPowerDbm !== undefined && { TXPOWER: txPowerDbm }),
    ...registers,
  };
  return new Map(Object.entries(wanted).map(([name, value]) => [name.toUpperCase(), value]));
}

import { z } from "zod";
import { keyedRig, leadMs, rigSection } from "../rig/rig-settings.js";
import { between, delayMs, flag, MINUTE_MS, whole } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";

export const transparentSettings = z.strictObject({
  driver: z.literal("transparent"),
  ...radio,
  rig: rigSection({ ...keyedRig, leadMs }),
  blockMs: delayMs.describe("Length of the modem's interleaver block. 0 for none."),
  endBits: whole(between(0, 4096, "bits"))
    .default(0)
    .describe("Bits that the modem adds after the data of a burst: 176 for MIL-STD-188-110."),
  leadInBytes: whole(between(0, 1024, "bytes"))
    .default(0)
    .describe("Filler bytes before each burst, for a receiver that loses the first ones."),
  keying: z
    .enum(["data", "rts", "rts-cts"], "one of: data, rts, rts-cts")
    .default("data")
    .describe(
      "What keys the modem or radio on this port. data: the first byte. rts: RTS, with data after keyUpMs. rts-cts: RTS, with data once the radio raises CTS.",
    ),
  ctsTimeoutMs: delayMs
    .default(2000)
    .describe("With rts-cts, how long after keyUpMs CTS may come before the radio is unkeyed and reported."),
  dcd: flag.default(false).describe("Whether the radio raises DCD while it hears a carrier."),
  bufferBytes: whole(between(8, 1_000_000, "bytes"))
    .optional()
    .describe(
      "Size of the radio's buffer. Bursts are fed at the air rate so that it never overflows. Unset: written at once.",
    ),
  maxKeyDownMs: between(500, 10 * MINUTE_MS, "milliseconds")
    .optional()
    .describe(
      "Longest time that the transmitter is ever keyed. Unset: 3 minutes when keyed by RTS or a rig, else no limit.",
    ),
  openUnderEmcon: flag
    .default(false)
    .describe("Whether a port that keys by RTS may be opened under EMCON. Opening raises RTS for a moment."),
});

export type TransparentSettings = z.output<typeof transparentSettings>;

/** Whether this station keys the transmitter and unkeys it, by RTS or through rigctld. */
export const isKeyedByHost = ({ keying, rig }: Pick<TransparentSettings, "keying" | "rig">): boolean =>
  keying !== "data" || Boolean(rig?.keying);

import { z } from "zod";
import { keyedRig, rigSection, tuning } from "../rig/rig-settings.js";
import { parseAddress } from "../settings/address.js";
import { address, between, mtu, whole } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";
import { MODES, type Mode } from "./modes.js";

const CALL_SIGN = "2 to 7 letters and digits, with or without an SSID from 0 to 15 or A to Z, such as N0CALL-7";
const NAMES = Object.keys(MODES) as Mode[];
/** The modem hangs on a write of more than 8 KiB. */
const MAX_MTU = 4096;

export const ardopSettings = z.strictObject({
  driver: z.literal("ardop"),
  tcp: address
    .refine((text) => parseAddress(text)?.port !== 65_535, "a port below 65535, since data is on the next one")
    .describe("HOST:PORT of the modem's command port. Its data port is the next one."),
  callSign: z
    .string(CALL_SIGN)
    .regex(/^[A-Za-z0-9]{2,7}(-(1[0-5]|[0-9A-Za-z]))?$/, CALL_SIGN)
    .optional()
    .describe("This station's call sign. The modem sends it in the clear, 9 minutes after a transmission."),
  mode: z
    .enum(NAMES, `one of: ${NAMES.join(", ")}`)
    .describe("The modem's FEC mode: modulation, width in Hz and baud. Give all stations the same."),
  leaderMs: whole(between(120, 2500, "milliseconds"))
    .multipleOf(10, "a multiple of 10")
    .describe("Tone before each modem frame. Raise it for a radio that is slow to key up."),
  busyLevel: whole(between(0, 10, "as a level")).describe(
    "The modem's detector of other signals: 1 is the most sensitive, 10 the least, and 0 is off.",
  ),
  mtu: mtu(MAX_MTU).describe("Largest frame in bytes. It is lost with any of the modem frames that carry it."),
  maxBurstMs: radio.maxBurstMs,
  dutyCycle: radio.dutyCycle,
  rig: rigSection({ ...tuning, keying: keyedRig.keying, audio: keyedRig.audio }),
  transmitsByItself: radio.transmitsByItself,
});

export type ArdopSettings = z.output<typeof ardopSettings>;

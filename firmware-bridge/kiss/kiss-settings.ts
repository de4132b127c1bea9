import { z } from "zod";
import { between, delayMs, flag, whole } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";
import { parseCallSign } from "./ax25.js";

const CALL_SIGN = "up to 6 letters and digits, with or without an SSID from 0 to 15, such as N0CALL or N0CALL-7";
const callSign = z.string(CALL_SIGN).refine((text) => parseCallSign(text) !== undefined, CALL_SIGN);
export const NO_CALL_SIGN = "An AX.25 link needs this station's call sign. Add callSign to the link.";
const COMMAND = 'one line of up to 80 ASCII characters, such as "KISS ON"';

export const kissSettings = z.strictObject({
  driver: z.literal("kiss"),
  ...radio,
  persistence: between(0.004, 1, "as a chance", "at 0 the modem would never transmit").describe(
    "Chance that the modem takes a clear slot.",
  ),
  slotMs: between(0, 2550, "milliseconds", "KISS sends it as one byte of 10 ms units").describe(
    "Time between the modem's tries for a clear channel.",
  ),
  fullDuplex: flag
    .optional()
    .describe("Whether the modem transmits without waiting for a clear channel. Unset: the modem's own setting."),
  radioPort: whole(between(0, 15, "as a port number"))
    .default(0)
    .describe("Which radio of a modem that has several. The first is 0."),
  startup: z
    .array(z.string(COMMAND).regex(/^[^\u0080-\uffff\r\n]{0,80}$/, COMMAND), 'a list, such as ["KISS ON", "RESTART"]')
    .max(20, "a list of at most 20")
    .default([])
    .describe("Text commands that put the modem into KISS mode. Each is sent with a carriage return."),
  startupPauseMs: delayMs.default(1000).describe("Time that the modem gets after each start-up command."),
  minFrameBytes: whole(between(0, 255, "bytes"))
    .default(0)
    .describe("Shortest frame that the modem sends, AX.25 header included. Shorter ones are padded."),
  maxEscapedBytes: whole(between(128, 65_536, "bytes"))
    .optional()
    .describe("Longest frame that the modem takes, if it counts after KISS escaping. It limits mtu to half of that."),
  ackMode: flag
    .optional()
    .describe("Whether the modem says when it has sent a frame (ACKMODE). One that cannot will drop every frame."),
  direWolf: flag.optional().describe("Whether the modem is Dire Wolf, which EMCON can ask whether it has finished."),
  batchMs: between(100, 60_000, "milliseconds")
    .optional()
    .describe(
      "For a modem that adds no frame to a transmission that it has begun: the airtime that it is given at once.",
    ),
  ax25: flag.default(false).describe("Whether frames get an AX.25 UI header of 16 bytes. All stations must agree."),
  callSign: callSign.optional().describe("This station's call sign in the AX.25 header, with an SSID if wanted."),
  destination: callSign
    .default("WILCO")
    .describe("The AX.25 destination that all stations of the net send to and listen for."),
});

export type KissSettings = z.output<typeof kissSettings>;

const USUAL_TAIL_MS = 100;

/** Some modems clip their last frame with no tail, so 0 leaves theirs alone. But a duty cycle must know how long it is. */
export const tailToSetMs = ({ tailMs, dutyCycle }: KissSettings): number =>
  tailMs === 0 && dutyCycle ? USUAL_TAIL_MS : tailMs;

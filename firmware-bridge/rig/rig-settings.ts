import { z } from "zod";
import { address, between, delayMs, flag, whole } from "../settings/kinds.js";
import { SettingError } from "../settings/setting-error.js";

/** The longest that this station keeps a transmitter keyed, unless the link's settings ask for longer. */
export const KEY_DOWN_MS = 180_000;
const MODES = ["usb", "lsb", "pktusb", "pktlsb", "fm", "pktfm", "am"] as const;

export const tuning = {
  address: address.default("127.0.0.1:4532").describe("HOST:PORT of Hamlib's rigctld, which controls the radio."),
  frequencyHz: whole(between(100_000, 300e9, "hertz", "7.1 MHz is written as 7100000"))
    .optional()
    .describe("The dial frequency. Unset: left as it is."),
  mode: z
    .enum(MODES, `one of: ${MODES.join(", ")}`)
    .optional()
    .describe("The pkt modes take audio from the data socket. Unset: left as it is."),
  passbandHz: whole(between(50, 500_000, "hertz"))
    .optional()
    .describe("Width of the receiver's filter. It needs mode. Unset: the radio's own choice."),
};

/** For a modem that leaves keying or carrier sense to this station. */
export const keyedRig = {
  ...tuning,
  keying: flag.default(true).describe("Whether rigctld keys the transmitter. false: the modem or VOX does."),
  audio: z
    .enum(["mic", "data"], "mic or data")
    .optional()
    .describe(
      "The socket to transmit from, for a radio that is told so as it is keyed. Unset: the radio's own choice.",
    ),
  dcd: flag.default(false).describe("Whether the radio's open squelch counts as another station's carrier."),
};

/** For a modem that can be made to wait for the radio. */
export const leadMs = delayMs
  .default(100)
  .describe("Time that the radio takes to key. The modem gets its data after that, and its keyUpMs follows.");

export const rigSection = <Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodOptional<z.ZodObject<Shape, z.core.$strict>> =>
  z
    .strictObject(shape, "a section, such as {address: 127.0.0.1:4532, frequencyHz: 7100000, mode: usb}")
    .optional()
    .describe("Control of the radio behind the modem, through Hamlib's rigctld.");

/** For a modem that keys its radio and senses the carrier by itself. */
export const tunedRig = rigSection(tuning);

export type RigSettings = z.output<z.ZodObject<typeof tuning>> &
  Partial<z.output<z.ZodObject<typeof keyedRig & { leadMs: typeof leadMs }>>>;

/** Undefined for a link with no rig control. */
export const rigOf = (settings: object | undefined): RigSettings | undefined =>
  (settings as { rig?: RigSettings } | undefined)?.rig;

/** One spelling for the addresses that name the same server. */
export const serverAt = (address: string): string => address.toLowerCase().replace(/^localhost:/, "127.0.0.1:");

export function checkRig({ address, mode, passbandHz }: RigSettings, modemAddress: string | undefined): void {
  if (passbandHz !== undefined && mode === undefined) {
    throw new SettingError(["rig", "passbandHz"], "A passband is set together with the mode. Add mode under rig.");
  }
  if (modemAddress !== undefined && serverAt(address) === serverAt(modemAddress)) {
    throw new SettingError(["rig", "address"], `${address} is the modem's address. Give that of rigctld.`);
  }
}

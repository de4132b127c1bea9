import { symbolMs } from "../lora/lora-airtime.js";
import { checkTuning } from "../lora/lora-settings.js";
import { radioTraits } from "../stream/radio-settings.js";
import { streamFamily } from "../stream/stream-family.js";
import { airtimeLine } from "./rnode-airtime.js";
import { RNodeModem } from "./rnode-modem.js";
import { rnodeSettings, type RNodeSettings } from "./rnode-settings.js";

/** Two delimiters and the command byte. */
const CABLE_BYTES = 3;
/** On a clear channel an RNode waits two slots, and then up to fourteen more by chance. */
const ACCESS_SLOTS = 9;

const slotMs = (settings: RNodeSettings): number => Math.min(Math.max(12 * symbolMs(settings), 24), 100);

export const rnode = streamFamily({
  settings: rnodeSettings,
  board: true,
  traits(settings) {
    // Every packet has its own preamble, so a burst costs nothing beyond its frames.
    const air = { ...airtimeLine(settings, settings.mtu), keyUpMs: 0, tailMs: 0 };
    const accessMs = ACCESS_SLOTS * slotMs(settings);
    return { ...radioTraits({ ...settings, ...air }, CABLE_BYTES), carrierSense: true, accessMs };
  },
  check: (settings) => checkTuning(settings, airtimeLine(settings, settings.mtu).bitRate),
  modem: (settings, host) => new RNodeModem(settings, host),
});

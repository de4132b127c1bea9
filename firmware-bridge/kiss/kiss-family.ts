import type { RadioFamily } from "../family.js";
import { radioTraits } from "../stream/radio-settings.js";
import { KissModem } from "./kiss-modem.js";
import { kissSettings } from "./kiss-settings.js";

/** Two delimiters and the type byte. */
const KISS_CABLE_BYTES = 3;

export const kiss: RadioFamily<typeof kissSettings> = {
  settings: kissSettings,
  traits(settings) {
    const { slotMs, persistence } = settings;
    const accessMs = (slotMs * (1 - persistence)) / persistence;
    return { ...radioTraits(settings, KISS_CABLE_BYTES), carrierSense: true, accessMs };
  },
  modem: (settings, host) => new KissModem(settings, host),
};

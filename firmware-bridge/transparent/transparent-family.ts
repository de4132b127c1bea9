import type { RadioFamily } from "../family.js";
import { radioTraits } from "../stream/radio-settings.js";
import { cobsOverhead } from "./cobs-framing.js";
import { TransparentModem } from "./transparent-modem.js";
import { transparentSettings } from "./transparent-settings.js";

export const transparent: RadioFamily<typeof transparentSettings> = {
  settings: transparentSettings,
  traits(settings) {
    const overhead = cobsOverhead(settings.mtu);
    const framingBytes = settings.framingBytes + overhead;
    return { ...radioTraits(settings, overhead), framingBytes, blockMs: settings.blockMs };
  },
  modem: (_settings, host) => new TransparentModem(host),
};

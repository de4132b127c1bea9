import type { RadioFamily } from "../family.js";
import { SettingError } from "../settings/setting-error.js";
import { radioTraits } from "../stream/radio-settings.js";
import { UI_HEADER_BYTES } from "./ax25.js";
import { KissModem } from "./kiss-modem.js";
import { kissSettings, NO_CALL_SIGN, type KissSettings } from "./kiss-settings.js";
import { PADDING_TRAILER_BYTES } from "./padding.js";

/** Two delimiters and the type byte. */
const KISS_CABLE_BYTES = 3;
const SHORTEST_SEALED_BYTES = 19;

const headerBytes = ({ ax25 }: KissSettings): number => (ax25 ? UI_HEADER_BYTES : 0);

export const kiss: RadioFamily<typeof kissSettings> = {
  settings: kissSettings,
  modem: (settings, host) => new KissModem(settings, host),

  traits(settings) {
    const { slotMs, persistence, fullDuplex, minFrameBytes } = settings;
    const header = headerBytes(settings);
    const shortfall = minFrameBytes - header - SHORTEST_SEALED_BYTES;
    const mostPadding = shortfall > 0 ? Math.max(shortfall, PADDING_TRAILER_BYTES) : 0;
    return {
      ...radioTraits(settings, KISS_CABLE_BYTES + header),
      framingBytes: settings.framingBytes + header + mostPadding,
      carrierSense: true,
      accessMs: fullDuplex ? 0 : (slotMs * (1 - persistence)) / persistence,
    };
  },

  checkAttached({ ax25, callSign }) {
    if (ax25 && callSign === undefined) throw new SettingError(["callSign"], NO_CALL_SIGN);
  },

  check(settings) {
    const { ax25, callSign, mtu, minFrameBytes, maxEscapedBytes = Infinity } = settings;
    if (!ax25 && callSign !== undefined) {
      throw new SettingError(
        ["callSign"],
        "callSign goes into the AX.25 header, which is off. Add ax25: true, or remove callSign.",
      );
    }
    const mostMtu = Math.floor(maxEscapedBytes / 2) - headerBytes(settings);
    if (mtu > mostMtu) {
      throw new SettingError(
        ["mtu"],
        `This modem cuts a frame short at ${maxEscapedBytes} bytes after escaping, which can double it. Lower mtu to ${mostMtu}.`,
      );
    }
    if (minFrameBytes + PADDING_TRAILER_BYTES > mtu + headerBytes(settings)) {
      throw new SettingError(
        ["minFrameBytes"],
        `A frame padded to ${minFrameBytes} bytes may not fit in mtu. Lower minFrameBytes, or raise mtu.`,
      );
    }
  },
};

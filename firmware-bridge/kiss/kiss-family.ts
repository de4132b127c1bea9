import type { DutyLimit } from "../../protocol/airtime.js";
import { SettingError } from "../settings/setting-error.js";
import { MAX_DEFERRAL_MS } from "../stream/air-estimate.js";
import { radioTraits } from "../stream/radio-settings.js";
import { streamFamily } from "../stream/stream-family.js";
import { UI_HEADER_BYTES } from "./ax25.js";
import { KissModem } from "./kiss-modem.js";
import { kissSettings, NO_CALL_SIGN, tailToSetMs, type KissSettings } from "./kiss-settings.js";
import { PADDING_TRAILER_BYTES } from "./padding.js";

/** Two delimiters and the type byte. */
const KISS_CABLE_BYTES = 3;
const SHORTEST_SEALED_BYTES = 19;
/** Bit stuffing adds 1 bit in 62 to encrypted data. Twice that and 16 bits a frame is more than chance ever takes. */
const STUFFED = { bitsPerByte: 8.25, spareBits: 16 };
/** Key-up and tail are each rounded up to 10 ms. */
const ROUNDING_MS = 20;

const headerBytes = ({ ax25 }: KissSettings): number => (ax25 ? UI_HEADER_BYTES : 0);

/** A modem keys up again whenever it has run dry, which one with an audio buffer does early. */
function worstFrame(settings: KissSettings): DutyLimit["eachFrame"] {
  const { bitsPerByte, bitRate, tailMs } = settings;
  return {
    stretch: Math.max(STUFFED.bitsPerByte / bitsPerByte, 1),
    extraMs: (STUFFED.spareBits * 1000) / bitRate + ROUNDING_MS + tailToSetMs(settings) - tailMs,
  };
}

export const kiss = streamFamily({
  settings: kissSettings,
  modem: (settings, host) => new KissModem(settings, host),

  traits(settings) {
    const { slotMs, persistence, fullDuplex, minFrameBytes, batchMs } = settings;
    const header = headerBytes(settings);
    const shortfall = minFrameBytes - header - SHORTEST_SEALED_BYTES;
    const mostPadding = shortfall > 0 ? Math.max(shortfall, PADDING_TRAILER_BYTES) : 0;
    return {
      ...radioTraits(settings, KISS_CABLE_BYTES + header, worstFrame(settings)),
      framingBytes: settings.framingBytes + header + mostPadding,
      carrierSense: true,
      accessMs: fullDuplex ? 0 : (slotMs * (1 - persistence)) / persistence,
      ...(batchMs && { batchMs }),
      // QtSoundModem, for one, keeps its reports until it has unkeyed.
      ...(settings.ackMode && { saysSent: { after: "burst", patienceMs: MAX_DEFERRAL_MS } }),
    };
  },

  perStation: ({ ax25 }) => (ax25 ? ["callSign"] : []),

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
    if (settings.ackMode && settings.direWolf) {
      throw new SettingError(["ackMode"], "Dire Wolf has no ACKMODE, and would drop every frame. Remove ackMode.");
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
});

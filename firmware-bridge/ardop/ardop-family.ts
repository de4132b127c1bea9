import type { LinkTraits } from "../../protocol/airtime.js";
import { parseAddress } from "../settings/address.js";
import { SettingError } from "../settings/setting-error.js";
import type { OpenPort } from "../stream/port.js";
import { radioTraits } from "../stream/radio-settings.js";
import { streamFamily } from "../stream/stream-family.js";
import { tcpPort } from "../stream/tcp-port.js";
import { cobsOverhead } from "../transparent/cobs-framing.js";
import { ArdopModem } from "./ardop-modem.js";
import { ardopSettings, type ArdopSettings } from "./ardop-settings.js";
import { blockMsOf, MODES, noticeMsOf } from "./modes.js";
import { twoPorts } from "./two-ports.js";

/** For the data and then the order to send it to reach the modem. */
const START_MS = 100;
/** The modem may put its call sign into a burst, also in Morse. */
const PATIENCE_MS = 30_000;
const KEYS_UNASKED =
  "An ARDOP modem sends its call sign by itself, and answers some other stations' frames. " +
  "Switch off the transmitter, or key it through rigctld.";

function traits(settings: ArdopSettings): LinkTraits {
  const blockMs = blockMsOf(settings.mode, settings.leaderMs);
  const bitRate = (MODES[settings.mode].bytes * 8000) / blockMs;
  const air = { bitRate, bitsPerByte: 8, framingBytes: cobsOverhead(settings.mtu), keyUpMs: START_MS, tailMs: 0 };
  return {
    ...radioTraits({ ...settings, ...air, baud: Infinity }, 0),
    blockMs,
    noticeMs: noticeMsOf(settings.leaderMs),
    saysSent: { after: "burst", patienceMs: PATIENCE_MS },
  };
}

function portsAt(tcp: string): OpenPort {
  const dataAddress = tcp.replace(/\d+$/, String(parseAddress(tcp)!.port + 1));
  return twoPorts(tcpPort(tcp), tcpPort(dataAddress));
}

export const ardop = streamFamily({
  settings: ardopSettings,
  traits,
  perStation: () => ["callSign"],
  check() {},
  checkAttached({ callSign }) {
    if (callSign !== undefined) return;
    throw new SettingError(["callSign"], "An ARDOP modem sends nothing without a call sign. Add callSign to the link.");
  },
  transmitsByItself: ({ rig }) => (rig?.keying ? undefined : KEYS_UNASKED),
  port: ({ tcp }) => portsAt(tcp),
  modem: (settings, host) => new ArdopModem(settings, host),
});

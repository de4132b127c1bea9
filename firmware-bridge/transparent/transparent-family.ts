import { answerAirMs, burstAirMs, frameAirMs, type LinkTraits } from "../../protocol/airtime.js";
import { KEY_DOWN_MS } from "../rig/rig-settings.js";
import { SettingError } from "../settings/setting-error.js";
import { radioTraits } from "../stream/radio-settings.js";
import { streamFamily } from "../stream/stream-family.js";
import { cobsOverhead } from "./cobs-framing.js";
import { ADAPTER_MS } from "./keyer.js";
import { TransparentModem } from "./transparent-modem.js";
import { isKeyedByHost, transparentSettings, type TransparentSettings } from "./transparent-settings.js";

/** Bursts are planned this much short of the key-down limit, since timers and CTS come late. */
const KEY_DOWN_MARGIN_MS = 250;
/** A key-down limit must not make bursts longer than usual: 10 s, or this many answers where a turn costs much. */
const USUAL_BURST = { ms: 10_000, answers: 10 };
/** Half of the radio's buffer must last this long, or a late timer would let it run dry. */
const REFILL_MS = 20;

const keyDownLimit = (settings: TransparentSettings): number | undefined =>
  settings.maxKeyDownMs ?? (isKeyedByHost(settings) ? KEY_DOWN_MS : undefined);

export const transparent = streamFamily({
  settings: transparentSettings,
  traits,
  modem: (settings, host) => new TransparentModem({ ...settings, maxKeyDownMs: keyDownLimit(settings) }, host),
  keying: ({ keying, openUnderEmcon }) => (keying === "data" ? undefined : { openUnderEmcon }),
  check(settings) {
    checkLines(settings);
    checkKeyDown(settings);
    checkBuffer(settings);
  },
});

function traits(settings: TransparentSettings): LinkTraits {
  const { blockMs, endBits, leadInBytes } = settings;
  const overhead = cobsOverhead(settings.mtu);
  const result: LinkTraits = {
    ...radioTraits(settings, overhead),
    framingBytes: settings.framingBytes + overhead,
    blockMs,
  };
  const leadInMs = (leadInBytes * result.bitsPerByte * 1000) / result.bitRate;
  const endMs = (endBits * 1000) / result.bitRate;
  if (blockMs === 0) {
    result.keyUpMs += leadInMs;
    result.tailMs += endMs;
  } else if (leadInMs + endMs > 0) result.endMs = leadInMs + endMs;
  if (settings.rig?.keying) result.keyUpMs += settings.rig.leadMs;
  // The radio stays keyed for that long after the tail.
  if (settings.dutyCycle && isKeyedByHost(settings)) result.tailMs += ADAPTER_MS;
  const limitMs = keyDownLimit(settings);
  if (limitMs === undefined) return result;
  const usualMs = Math.max(USUAL_BURST.ms, USUAL_BURST.answers * answerAirMs(result), fullFrameMs(result));
  return { ...result, maxBurstMs: Math.min(settings.maxBurstMs ?? usualMs, limitMs - KEY_DOWN_MARGIN_MS) };
}

const fullFrameMs = (link: LinkTraits): number => burstAirMs(link, frameAirMs(link, link.mtu));

function checkLines({ tcp, keying, dcd, rts, rig }: TransparentSettings): void {
  if (keying !== "data" && rts === "high") {
    throw new SettingError(["rts"], "RTS keys this radio, so it cannot stay high. Remove rts, or set keying: data.");
  }
  if (keying !== "data" && rig?.keying) {
    throw new SettingError(
      ["rig"],
      "Both RTS and rigctld would key this radio. Set keying: data, or set keying: false under rig.",
    );
  }
  if (tcp === undefined) return;
  if (keying !== "data") {
    throw new SettingError(["keying"], "TCP has no RTS line to key the radio with. Use device, or set keying: data.");
  }
  if (dcd) throw new SettingError(["dcd"], "TCP has no DCD line. Use device, or set dcd: false.");
}

function checkKeyDown(settings: TransparentSettings): void {
  const link = traits(settings);
  const leastMs = Math.ceil(Math.max(answerAirMs(link), fullFrameMs(link))) + KEY_DOWN_MARGIN_MS;
  if ((keyDownLimit(settings) ?? Infinity) >= leastMs) return;
  throw new SettingError(
    ["maxKeyDownMs"],
    `One frame or acknowledgement can keep this radio keyed for ${leastMs} ms, so maxKeyDownMs must be at least that.`,
  );
}

function checkBuffer(settings: TransparentSettings): void {
  const { bitRate, bitsPerByte, blockMs } = traits(settings);
  const leastBytes = Math.ceil((2 * Math.max(REFILL_MS, blockMs) * bitRate) / bitsPerByte / 1000);
  if ((settings.bufferBytes ?? Infinity) >= leastBytes) return;
  throw new SettingError(
    ["bufferBytes"],
    `A buffer of under ${leastBytes} bytes would run dry between refills. Remove bufferBytes, and set baud no higher than the air rate.`,
  );
}

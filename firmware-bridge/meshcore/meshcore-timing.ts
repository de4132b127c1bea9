import type { LinkTraits } from "../../protocol/airtime.js";
import { byteMs, lineAbove, packetMs, symbolMs, type Modulation, type Waveform } from "../lora/lora-airtime.js";
import { CABLE_BITS_PER_BYTE, radioTraits } from "../stream/radio-settings.js";
import { PACKET_BYTES, type MeshCoreSettings } from "./meshcore-settings.js";

/** Two delimiters and the type byte. */
const CABLE_BYTES = 3;
/** Between two frames of a burst: the report that one has gone, USB both ways, and the chip's start. */
const TURN_MS = 5;
const SLOT_SYMBOLS = 8;
/** The modem gives up one wait for a clear channel after this many times the airtime of a full packet. */
const TIMEOUT_FACTOR = 1.5;
/** A modem needs more than this many times its usual number of tries for the channel once in 150 bursts. */
const TRIES_MARGIN = 5;
/** A turn costs well over a full frame, with its longer headers and the gap left for others. The limit bounds their wait. */
const BURST = { frames: 24, leastMs: 10_000, mostMs: 20_000 };
const PATIENCE = { leastMs: 5000, mostMs: 120_000 };

/** Firmware before 1.16 has a preamble of 16 symbols at every spreading factor. */
export const meshCoreWaveform = ({ bandwidthHz, spreadingFactor, codingRate }: Modulation): Waveform => {
  const modulation = { bandwidthHz, spreadingFactor, codingRate };
  return { ...modulation, preambleSymbols: spreadingFactor <= 8 ? 32 : 16, hasLongSymbols: symbolMs(modulation) >= 16 };
};

/** In whole tens, as KISS sends it. */
export const slotMsOf = (settings: MeshCoreSettings): number =>
  10 * Math.ceil(Math.min(settings.slotMs ?? SLOT_SYMBOLS * symbolMs(settings), 2550) / 10);

export function meshCoreTraits(settings: MeshCoreSettings, waveform = meshCoreWaveform(settings)): LinkTraits {
  const { baud, mtu, persistence } = settings;
  // A frame crosses the cable only when the one before has gone, so a burst lasts longer than the radio is keyed.
  const cableByteMs = (1000 * CABLE_BITS_PER_BYTE) / baud;
  const frameMs = (bytes: number): number => packetMs(waveform, bytes) + (bytes + CABLE_BYTES) * cableByteMs + TURN_MS;
  const air = { ...lineAbove(frameMs, byteMs(waveform) + cableByteMs, mtu), keyUpMs: 0, tailMs: 0 };
  const slotMs = slotMsOf(settings);
  const tryMs = slotMs + TIMEOUT_FACTOR * packetMs(waveform, PACKET_BYTES);
  const patienceMs =
    PATIENCE.leastMs + Math.max(Math.min((TRIES_MARGIN * tryMs) / persistence, PATIENCE.mostMs), tryMs);
  return {
    ...radioTraits({ ...settings, ...air }, CABLE_BYTES),
    carrierSense: true,
    accessMs: (slotMs * (1 - persistence)) / persistence,
    usualBurstMs: Math.min(Math.max(BURST.frames * frameMs(mtu), BURST.leastMs), BURST.mostMs),
    saysSent: { after: "frame", patienceMs },
  };
}

import {
  byteMs,
  lineAbove,
  packetMs,
  symbolMs,
  type AirtimeLine,
  type Modulation,
  type Waveform,
} from "../lora/lora-airtime.js";

/** What fits in one LoRa packet behind an RNode's header byte. */
export const PACKET_BYTES = 254;
const HEADER_BYTES = 1;

export const rnodeWaveform = (modulation: Modulation): Waveform => ({
  ...modulation,
  // An RNode also has a shorter rule above 30 kbit/s, which spreading factors from 7 do not reach.
  preambleSymbols: Math.max(18, Math.ceil(24 / symbolMs(modulation))),
  // An RNode decides on whole milliseconds, so 16.4 ms is not long.
  hasLongSymbols: Math.floor(symbolMs(modulation)) > 16,
});

/** How long an RNode transmits for one frame: one packet, or two. */
export function rnodeFrameMs(modulation: Modulation, frameBytes: number): number {
  const waveform = rnodeWaveform(modulation);
  const firstMs = packetMs(waveform, Math.min(frameBytes, PACKET_BYTES) + HEADER_BYTES);
  const restBytes = frameBytes - PACKET_BYTES;
  return restBytes > 0 ? firstMs + packetMs(waveform, restBytes + HEADER_BYTES) : firstMs;
}

export function airtimeLine(modulation: Modulation, mtu: number): AirtimeLine {
  const waveform = rnodeWaveform(modulation);
  // A second packet's preamble is spread over the bytes that lead to it. Charged to each frame, it would double a short one's.
  const splitMs = mtu > PACKET_BYTES ? packetMs(waveform, HEADER_BYTES) / PACKET_BYTES : 0;
  return lineAbove((bytes) => rnodeFrameMs(modulation, bytes), byteMs(waveform) + splitMs, mtu);
}

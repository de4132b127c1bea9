import type { LinkTraits } from "../../protocol/airtime.js";

export interface Modulation {
  bandwidthHz: number;
  /** 7 to 12. */
  spreadingFactor: number;
  /** 5 to 8, for 4/5 to 4/8. */
  codingRate: number;
}

/** What fits in one LoRa packet behind an RNode's header byte. */
export const PACKET_BYTES = 254;
const HEADER_BYTES = 1;

export const symbolMs = ({ bandwidthHz, spreadingFactor }: Modulation): number =>
  (2 ** spreadingFactor * 1000) / bandwidthHz;

/** Long symbols carry two bits fewer. An RNode decides that on whole milliseconds, so 16.4 ms is not long. */
function bitsPerBlock(modulation: Modulation): number {
  const isLong = Math.floor(symbolMs(modulation)) > 16;
  return 4 * (modulation.spreadingFactor - (isLong ? 2 : 0));
}

/** An RNode also has a shorter rule above 30 kbit/s, which spreading factors from 7 do not reach. */
export const preambleSymbols = (modulation: Modulation): number => Math.max(18, Math.ceil(24 / symbolMs(modulation)));

/** Semtech's time on air, with an explicit header and the CRC on. */
export function packetMs(modulation: Modulation, packetBytes: number, preamble = preambleSymbols(modulation)): number {
  const blocks = Math.ceil((8 * packetBytes - 4 * modulation.spreadingFactor + 44) / bitsPerBlock(modulation));
  return (preamble + 4.25 + 8 + Math.max(blocks, 0) * modulation.codingRate) * symbolMs(modulation);
}

/** How long an RNode transmits for one frame: one packet, or two. */
export function rnodeFrameMs(modulation: Modulation, frameBytes: number): number {
  const firstMs = packetMs(modulation, Math.min(frameBytes, PACKET_BYTES) + HEADER_BYTES);
  const restBytes = frameBytes - PACKET_BYTES;
  return restBytes > 0 ? firstMs + packetMs(modulation, restBytes + HEADER_BYTES) : firstMs;
}

/**
 * The engine reckons airtime as a straight line, and LoRa's is a staircase. Duty-cycle law rests on that reckoning, so
 * this line lies on or above every step up to `mtu`.
 */
export function airtimeLine(
  modulation: Modulation,
  mtu: number,
): Pick<LinkTraits, "bitRate" | "bitsPerByte" | "framingBytes"> {
  const dataByteMs = (8 * modulation.codingRate * symbolMs(modulation)) / bitsPerBlock(modulation);
  // A second packet's preamble is spread over the bytes that lead to it. Charged to each frame, it would double a short one's.
  const splitMs = mtu > PACKET_BYTES ? packetMs(modulation, HEADER_BYTES) / PACKET_BYTES : 0;
  const bitRate = Math.floor(8000 / (dataByteMs + splitMs));
  let framingBytes = 0;
  for (let bytes = 1; bytes <= mtu; bytes++) {
    framingBytes = Math.max(framingBytes, Math.ceil((rnodeFrameMs(modulation, bytes) * bitRate) / 8000 - bytes));
  }
  return { bitRate, bitsPerByte: 8, framingBytes };
}

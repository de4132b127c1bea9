import type { LinkTraits } from "../../protocol/airtime.js";

export interface Modulation {
  bandwidthHz: number;
  /** 7 to 12. */
  spreadingFactor: number;
  /** 5 to 8, for 4/5 to 4/8. */
  codingRate: number;
}

/** A modulation, and what the board's firmware chooses for it. */
export interface Waveform extends Modulation {
  preambleSymbols: number;
  /** Long symbols carry two bits fewer. */
  hasLongSymbols: boolean;
}

export type AirtimeLine = Pick<LinkTraits, "bitRate" | "bitsPerByte" | "framingBytes">;

export const symbolMs = ({ bandwidthHz, spreadingFactor }: Modulation): number =>
  (2 ** spreadingFactor * 1000) / bandwidthHz;

const bitsPerBlock = ({ spreadingFactor, hasLongSymbols }: Waveform): number =>
  4 * (spreadingFactor - (hasLongSymbols ? 2 : 0));

/** What one more byte adds to a packet, on average. */
export const byteMs = (waveform: Waveform): number =>
  (8 * waveform.codingRate * symbolMs(waveform)) / bitsPerBlock(waveform);

/** Semtech's time on air, with an explicit header and the CRC on. */
export function packetMs(waveform: Waveform, packetBytes: number): number {
  const blocks = Math.ceil((8 * packetBytes - 4 * waveform.spreadingFactor + 44) / bitsPerBlock(waveform));
  return (waveform.preambleSymbols + 4.25 + 8 + Math.max(blocks, 0) * waveform.codingRate) * symbolMs(waveform);
}

/**
 * The engine reckons airtime as a straight line, and LoRa's is a staircase. Duty-cycle law rests on that reckoning, so
 * this line lies on or above every step of `frameMs` up to `mtu`.
 */
export function lineAbove(frameMs: (frameBytes: number) => number, msPerByte: number, mtu: number): AirtimeLine {
  const bitRate = Math.floor(8000 / msPerByte);
  let framingBytes = 0;
  for (let bytes = 1; bytes <= mtu; bytes++) {
    framingBytes = Math.max(framingBytes, Math.ceil((frameMs(bytes) * bitRate) / 8000 - bytes));
  }
  return { bitRate, bitsPerByte: 8, framingBytes };
}

import type { LinkTraits } from "../../../../protocol/airtime.js";
import { statedRate } from "./bottleneck.js";

/** How far sending may run ahead of the stated rate. */
const AHEAD_MS = 150;

/** Holds an IP link to its stated rate, which all its neighbours share. */
export class Uplink {
  private readonly rate: number;
  private freeAtMs = -Infinity;
  private readonly turns = new Map<number, number>();
  private turn = 0;

  constructor(private readonly traits: LinkTraits) {
    this.rate = statedRate(traits);
  }

  /** When it is worth a step to send more. */
  get refillAtMs(): number {
    return this.freeAtMs - (AHEAD_MS * 2) / 3;
  }

  /** A frame may go while this is not negative. */
  roomBytes(nowMs: number): number {
    return (AHEAD_MS - Math.max(this.freeAtMs - nowMs, 0)) * this.rate;
  }

  /** The station that has waited longest comes first. */
  inTurn(stations: Iterable<number>): number[] {
    return [...stations].sort((a, b) => (this.turns.get(a) ?? 0) - (this.turns.get(b) ?? 0));
  }

  served(station: number): void {
    if (this.rate < Infinity) this.turns.set(station, ++this.turn);
  }

  sent(frames: readonly Uint8Array[], nowMs: number): void {
    if (this.rate === Infinity) return;
    for (const { length } of frames)
      this.freeAtMs = Math.max(this.freeAtMs, nowMs) + (length + this.traits.framingBytes) / this.rate;
  }
}

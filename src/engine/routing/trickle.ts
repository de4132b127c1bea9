import { burstAirMs, frameAirMs, type LinkTraits } from "../../../protocol/airtime.js";
import type { Context } from "../base/index.js";
import { timingOf } from "../neighbours/index.js";

const GROWTH = { usual: 3, needed: 2 };
const BEACON_BYTES = 40;
/** At rest, one station's beacons take one part of the channel in the first, and everybody's one in the second. */
const RESTING_PARTS = { each: 4500, all: 200 };
const LONGEST_MS = 12 * 3_600_000;
/** A NAT forgets a UDP flow after as little as 30 s. */
const IP = { shortestMs: 200, eachNeighbourMs: 10, longestMs: 25_000 };

export function shortestIntervalMs(traits: LinkTraits, neighbours: number): number {
  return traits.medium === "ip"
    ? IP.shortestMs + IP.eachNeighbourMs * neighbours
    : (6 + 2 * neighbours) * timingOf(traits).slotMs;
}

export function longestIntervalMs(traits: LinkTraits, neighbours: number): number {
  if (traits.medium === "ip") return IP.longestMs;
  const airMs =
    burstAirMs(traits, frameAirMs(traits, BEACON_BYTES + neighbours / 4)) /
    (traits.dutyCycle ? Math.min(20 * traits.dutyCycle.share, 1) : 1);
  return Math.min(airMs * Math.max(RESTING_PARTS.each, RESTING_PARTS.all * (neighbours + 1)), LONGEST_MS);
}

/** When the next beacon is due: soon after a change, then ever more rarely (Trickle, RFC 6206). */
export class Trickle {
  dueAtMs = Infinity;
  private intervalMs = 0;

  constructor(private readonly context: Context) {}

  reset(shortestMs: number, haste: number): void {
    this.intervalMs = shortestMs;
    if (this.dueAtMs > this.context.timers.nowMs + shortestMs / haste) this.schedule(haste);
  }

  sent(leastMs: number, longestMs: number, needed: boolean): void {
    this.intervalMs = Math.min(Math.max(this.intervalMs * (needed ? GROWTH.needed : GROWTH.usual), leastMs), longestMs);
    this.schedule();
  }

  private schedule(haste = 1): void {
    this.dueAtMs = this.context.timers.nowMs + (this.intervalMs * (1 + this.context.random.fraction())) / 2 / haste;
  }
}

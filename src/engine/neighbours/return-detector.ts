import { seemsAbsent } from "./backoff.js";
import type { Neighbour } from "./neighbour.js";

/** A station that is heard after this long has been away, and is worth trying again at once. */
const AWAY_MS = { first: 20_000, longest: 3_600_000 };

/**
 * Tells a station that is back from one that was heard all along and cannot hear us. Each comeback that brings no
 * answer doubles the silence that the next must follow.
 */
export class ReturnDetector {
  private readonly latest = new WeakMap<Neighbour, { atMs: number; awayMs: number }>();

  /** Call before the frame is noted. `callsAfresh`: it asks us, and has no unanswered call to us behind it. */
  hear(neighbour: Neighbour, atMs: number, callsAfresh: boolean): boolean {
    const { failures, heardAtMs = -Infinity, answeredAtMs = -Infinity } = neighbour;
    if (failures === 0) return false;
    const latest = this.latest.get(neighbour);
    const awayMs = latest && latest.atMs > answeredAtMs ? Math.min(2 * latest.awayMs, AWAY_MS.longest) : AWAY_MS.first;
    const back = atMs - heardAtMs > awayMs || (callsAfresh && seemsAbsent(neighbour));
    if (back) this.latest.set(neighbour, { atMs, awayMs });
    return back;
  }
}

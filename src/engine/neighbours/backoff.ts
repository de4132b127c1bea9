import type { Neighbour } from "./neighbour.js";

/** So many unanswered bursts in a row are ordinary on a bad channel, and are retried at once. */
export const ORDINARY_FAILURES = 3;
/** If the station is heard talking to others, or the channel is crowded, failures are probably collisions. */
const EXCUSED = 6;
/** In the end, questions and blind data each get one part of the channel in this many. */
const MIN_SHARE = 60;
const SHRINK_OVER_MS = 30_000;
const LONGEST_IDLE_PAUSE_MS = 300_000;

export function seemsAbsent({ failures, heardAtMs, failingSinceMs, crowded }: Neighbour): boolean {
  const heard = heardAtMs !== undefined && heardAtMs > failingSinceMs;
  return failures > ORDINARY_FAILURES + (heard || crowded ? EXCUSED : 0);
}

/** How long to leave an absent station alone after spending `airMs` on it. All absent stations share one allowance. */
export function pauseMs(neighbour: Neighbour, nowMs: number, airMs: number, absentStations: number): number {
  const absentMs = nowMs - neighbour.failingSinceMs;
  const parts = MIN_SHARE * Math.min(absentMs / SHRINK_OVER_MS, 1) ** 2;
  return Math.max(airMs * parts * absentStations, Math.min(absentMs / 20, LONGEST_IDLE_PAUSE_MS));
}

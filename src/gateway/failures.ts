import type { Info } from "../../protocol/api/types.js";

const PAUSE = { firstMs: 250, longestMs: 5000, forgottenAfterMs: 30_000 };
/** Program faults closer together than this are one series. It outlasts the longest pause. */
const SERIES_GAP_MS = 2 * PAUSE.longestMs;
const FAULTS_OF_A_FAILING_LOOP = 3;

/** The loop's record of steps that were undone, and what follows from it. */
export class Failures {
  private lastPause = { atMs: -Infinity, pauseMs: 0 };
  private faults = { count: 0, inSeries: 0, latest: "", atMs: -Infinity };

  /** It grows while failures follow one another, unless their cause was an input that is now dropped. */
  pauseMs(nowMs: number, causeIsGone: boolean): number {
    const { atMs, pauseMs } = this.lastPause;
    const isFirst = causeIsGone || nowMs - atMs > PAUSE.forgottenAfterMs;
    this.lastPause = { atMs: nowMs, pauseMs: isFirst ? PAUSE.firstMs : Math.min(2 * pauseMs, PAUSE.longestMs) };
    return this.lastPause.pauseMs;
  }

  noteProgramFault(latest: string, nowMs: number): void {
    const { count, inSeries } = this.faults;
    this.faults = { count: count + 1, inSeries: this.hasRecentFault(nowMs) ? inSeries + 1 : 1, latest, atMs: nowMs };
  }

  hasRecentFault(nowMs: number): boolean {
    return nowMs < this.faults.atMs + SERIES_GAP_MS;
  }

  /** Until this time the loop counts as failing, even if some of its steps succeed. */
  get failingUntilMs(): number {
    return this.faults.inSeries < FAULTS_OF_A_FAILING_LOOP ? -Infinity : this.faults.atMs + SERIES_GAP_MS;
  }

  programFaults(nowMs: number): Info["programFaults"] {
    const { count, latest, atMs } = this.faults;
    return count > 0 ? { count, latest, agoMs: Math.round(nowMs - atMs) } : undefined;
  }
}

import { backoffMs } from "../../protocol/api/backoff.js";
import type { Info } from "../../protocol/api/types.js";

const PAUSE = { firstMs: 250, maxMs: 5000, forgottenAfterMs: 30_000 };
/** Program faults closer together than this are one series. The gap is longer than the longest pause. */
const SERIES_GAP_MS = 2 * PAUSE.maxMs;
const FAULTS_OF_A_FAILING_LOOP = 3;

/** Counts the steps that were undone, and decides how long the loop pauses after each. */
export class Failures {
  private lastPause = { atMs: -Infinity, retries: 0 };
  private faults = { count: 0, inSeries: 0, latest: "", atMs: -Infinity };

  /**
   * The pause after a failed step. It doubles with each failure in a row, unless the input that caused it is dropped.
   */
  pauseMs(nowMs: number, causeIsGone: boolean): number {
    const { atMs, retries } = this.lastPause;
    const isFirst = causeIsGone || nowMs - atMs > PAUSE.forgottenAfterMs;
    this.lastPause = { atMs: nowMs, retries: isFirst ? 0 : retries + 1 };
    return backoffMs(PAUSE, this.lastPause.retries);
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

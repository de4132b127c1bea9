import type { Timers } from "../base/index.js";

/** A station that reports less often than this is not regular. */
const MAX_GAP_MS = 120_000;
/** A report is overdue after this many gaps: two have been missed. */
export const OVERDUE_GAPS = 2.3;
const STOPPED_GAPS = 5;

/** How often each station reports, going by its values. That tells a station out of range from one with nothing to say. */
export class Rhythms {
  private readonly latest = new Map<number, { atMs: number; gapMs: number }>();
  private readonly heardOfAtMs = new Map<number, number>();

  constructor(private readonly timers: Timers) {}

  get stations(): number[] {
    return [...this.latest.keys()];
  }

  /** Notes a value that the station emitted at this time, and how far apart the versions of that value come. */
  reported(station: number, atMs: number, gapMs: number): void {
    this.heardOfAtMs.set(station, Math.max(atMs, this.heardOfAtMs.get(station) ?? -Infinity));
    const old = this.latest.get(station);
    if (atMs <= (old?.atMs ?? -Infinity)) return;
    if (gapMs <= MAX_GAP_MS) this.latest.set(station, { atMs, gapMs });
    // Lost reports make the gaps uneven.
    else if (old && atMs < old.atMs + STOPPED_GAPS * old.gapMs) old.atMs = atMs;
  }

  /** The station's latest regular report, however long ago. */
  of(station: number): { atMs: number; gapMs: number } | undefined {
    return this.latest.get(station);
  }

  /** The stations from which any value has come lately. */
  get active(): number[] {
    return [...this.heardOfAtMs]
      .filter(([, atMs]) => this.timers.nowMs < atMs + MAX_GAP_MS)
      .map(([station]) => station);
  }

  /** When the station last emitted a value, as far as is known. */
  heardOf(station: number): number {
    return this.heardOfAtMs.get(station) ?? -Infinity;
  }

  isReporting(station: number): boolean {
    const latest = this.latest.get(station);
    return latest !== undefined && this.timers.nowMs < latest.atMs + STOPPED_GAPS * latest.gapMs;
  }
}

/** Counters this close together come from one link of one run: separate ones start at random among 2^64. */
const SAME_RUN = 2n ** 40n;
const WINDOW = 1024;
const RUNS_KEPT = 16;

interface Window {
  highest: bigint;
  /** A ring of flags for the last `WINDOW` counters. */
  heard: Uint8Array;
}

/** `missed` is how many frames were skipped just before this one. `late` ones were overtaken on the way. */
export interface Freshness {
  missed: number;
  late: boolean;
  newRun: boolean;
}

/**
 * Drops frames that were heard before. It forgets at a restart, which is safe because every handler is
 * idempotent, and which spares the disk a write for each frame.
 */
export class ReplayGuard {
  private readonly stations = new Map<number, Window[]>();

  /** Counters that were heard under one key say nothing of those under the next. */
  clear(): void {
    this.stations.clear();
  }

  /** Undefined for a replay. */
  admit(station: number, counter: bigint): Freshness | undefined {
    const windows = this.stations.get(station) ?? [];
    const distance = (window: Window): bigint => BigInt.asIntN(64, counter - window.highest);
    const known = windows.find((window) => distance(window) < SAME_RUN && distance(window) > -SAME_RUN);
    const window = known ?? { highest: counter, heard: new Uint8Array(WINDOW) };
    const ahead = Number(distance(window));
    const slot = Number(counter % BigInt(WINDOW));
    if (ahead <= -WINDOW || (ahead <= 0 && window.heard[slot])) return undefined;
    for (let back = 1; back < Math.min(ahead, WINDOW); back++) window.heard[(slot - back + WINDOW) % WINDOW] = 0;
    window.heard[slot] = 1;
    if (ahead > 0) window.highest = counter;
    if (windows[0] !== window) {
      this.stations.set(station, [window, ...windows.filter((other) => other !== window)].slice(0, RUNS_KEPT));
    }
    return { missed: Math.max(ahead - 1, 0), late: ahead < 0, newRun: !known };
  }
}

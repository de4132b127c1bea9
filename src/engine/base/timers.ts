/** The step's time, and when the next step is needed. A module names its deadlines afresh in every step. */
export class Timers {
  readonly startedAtMs: number;
  private wakeAtMs = Infinity;

  constructor(
    public nowMs: number,
    private readonly poweredAtStartMs: number,
    /** The date is shown to people and used for nothing else. */
    readonly wallMs: () => number,
  ) {
    this.startedAtMs = nowMs;
  }

  /** How long this store has been powered: the only clock that outlives a restart. */
  get poweredMs(): number {
    return this.poweredAtStartMs + Math.floor(this.nowMs - this.startedAtMs);
  }

  wakeAt(atMs: number): void {
    this.wakeAtMs = Math.min(this.wakeAtMs, atMs);
  }

  wakeNow(): void {
    this.wakeAt(this.nowMs);
  }

  wakeAtPowered(poweredMs: number): void {
    this.wakeAt(this.nowMs + poweredMs - this.poweredMs);
  }

  /** Ends the step. Returns the earliest deadline that was named in it, or Infinity. */
  takeWakeTime(): number {
    const { wakeAtMs } = this;
    this.wakeAtMs = Infinity;
    return wakeAtMs;
  }
}

/** A time for each of some keys. */
export class Deadlines<Key> extends Map<Key, number> {
  constructor(private readonly timers: Timers) {
    super();
  }

  /** Removes and yields each key whose time has come, and arranges a step for the others. */
  *takeDue(): Generator<Key> {
    for (const [key, atMs] of this) {
      if (this.timers.nowMs < atMs) this.timers.wakeAt(atMs);
      else {
        this.delete(key);
        yield key;
      }
    }
  }
}

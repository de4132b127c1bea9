import type { Context } from "../../base/index.js";
import type { Timing } from "../../neighbours/index.js";

/** A rival that says it has more is forgotten if it stays quiet for this many rounds. */
const ROUNDS = 2;

interface Contender {
  station: number;
  heardAtMs: number;
  /** When it last had the channel for a burst. */
  turnAtMs: number;
  /** The precedence of what it has yet to send. */
  waiting: number | undefined;
}

/** The other stations that compete for a radio channel. All who hear each other see the same queue. */
export class Contenders {
  private contenders: Contender[] = [];

  constructor(
    private readonly context: Context,
    private readonly timing: Timing,
  ) {}

  get count(): number {
    return this.active().length;
  }

  heard(station: number, hadTurn: boolean, waiting: number | undefined): void {
    const { nowMs } = this.context.timers;
    const active = this.active();
    const turnAtMs = hadTurn ? nowMs : (active.find((other) => other.station === station)?.turnAtMs ?? -Infinity);
    this.contenders = [
      ...active.filter((other) => other.station !== station),
      { station, heardAtMs: nowMs, turnAtMs, waiting },
    ];
  }

  /** How many wait with something more urgent, or as urgent and for longer than since `turnAtMs`. */
  ahead(precedence: number, turnAtMs: number): number {
    let count = 0;
    for (const { waiting, turnAtMs: theirs } of this.active()) {
      if (waiting !== undefined && (waiting < precedence || (waiting === precedence && theirs < turnAtMs))) count++;
    }
    return count;
  }

  /** Leaves out the stations that have been quiet for too long. Each of those shortens the round for the rest. */
  private active(contenders = this.contenders): Contender[] {
    const { burstMs, exchangeMs } = this.timing;
    const roundMs = contenders.length * (burstMs + 4 * exchangeMs);
    const kept = contenders.filter(
      ({ heardAtMs, waiting }) =>
        heardAtMs + (waiting === undefined ? burstMs : ROUNDS * roundMs + burstMs) >= this.context.timers.nowMs,
    );
    return kept.length < contenders.length ? this.active(kept) : kept;
  }
}

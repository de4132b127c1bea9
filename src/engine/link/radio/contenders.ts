import type { Context } from "../../base/index.js";
import type { Timing } from "../../neighbours/index.js";

/** A rival that says it has more is forgotten if it stays quiet for this many rounds. */
const ROUNDS = 2;

interface Contender {
  heardAtMs: number;
  /** When it last had the channel for a burst. */
  turnAtMs: number;
  /** The precedence of what it has yet to send. */
  waiting: number | undefined;
}

/** The other stations that compete for a radio channel. All who hear each other see the same queue. */
export class Contenders {
  private readonly contenders = new Map<number, Contender>();

  constructor(
    private readonly context: Context,
    private readonly timing: Timing,
  ) {}

  get count(): number {
    this.forget();
    return this.contenders.size;
  }

  heard(station: number, hadTurn: boolean, waiting: number | undefined): void {
    const { nowMs } = this.context.timers;
    const turnAtMs = hadTurn ? nowMs : (this.contenders.get(station)?.turnAtMs ?? -Infinity);
    this.contenders.set(station, { heardAtMs: nowMs, turnAtMs, waiting });
  }

  /** How many wait with something more urgent, or as urgent and for longer than since `turnAtMs`. */
  ahead(precedence: number, turnAtMs: number): number {
    this.forget();
    let count = 0;
    for (const { waiting, turnAtMs: theirs } of this.contenders.values()) {
      if (waiting !== undefined && (waiting < precedence || (waiting === precedence && theirs < turnAtMs))) count++;
    }
    return count;
  }

  private forget(): void {
    const { burstMs, exchangeMs } = this.timing;
    const roundMs = this.contenders.size * (burstMs + 4 * exchangeMs);
    for (const [station, { heardAtMs, waiting }] of this.contenders) {
      const keptMs = waiting === undefined ? burstMs : ROUNDS * roundMs + burstMs;
      if (heardAtMs + keptMs < this.context.timers.nowMs) this.contenders.delete(station);
    }
  }
}

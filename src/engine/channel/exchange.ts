import type { Timing } from "./timing.js";

/** One station's burst and the answers to it, which come in turn. */
export class Exchange {
  /** The most urgent traffic that an answering station said it has. */
  want = Infinity;
  /** How long a burst the asker announced for after this exchange. */
  reserveMs = 0;
  readonly answered = new Set<number>();
  private next = 0;

  constructor(
    private readonly timing: Timing,
    readonly asker: number,
    readonly order: readonly number[],
    readonly precedence: number,
    readonly more: boolean,
    /** When the next turn starts: at first, the end of the burst. */
    private nextAtMs: number,
  ) {}

  get endAtMs(): number {
    return this.turnAtMs(this.order.length);
  }

  /** The first station may hold its answer for a verdict, so the others allow for that. */
  turnAtMs(rank: number): number {
    const holdMs = this.next === 0 && rank > 0 ? this.timing.holdMs : 0;
    return this.nextAtMs + holdMs + Math.max(rank - this.next, 0) * this.timing.turnMs;
  }

  /** An answer that is heard starts the next turn at once. */
  heardAnswer(station: number, endsAtMs: number): void {
    const rank = this.order.indexOf(station);
    if (rank < 0) return;
    this.answered.add(station);
    this.next = Math.max(this.next, rank + 1);
    this.nextAtMs = endsAtMs;
  }

  postpone(byMs: number): void {
    this.nextAtMs += byMs;
  }
}

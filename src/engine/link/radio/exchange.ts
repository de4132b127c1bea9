import type { Timing } from "../../neighbours/index.js";

/**
 * One station's burst and the answers to it. Each answer has a fixed turn after the burst, which holds even for
 * stations that cannot hear each other. Those who hear an answer end may move up.
 */
export class Exchange {
  /** The most urgent traffic that an answering station said it has. */
  want = Infinity;
  /** How long a burst the asker announced for after this exchange. */
  reserveMs = 0;
  /** An answer said that slices are lacking, so the asker is about to go on. */
  unfinished = false;
  readonly answered = new Set<number>();
  /** The first turn that is not known to be over, and when the one before it ended. */
  private next = 0;
  private nextAtMs = -Infinity;

  constructor(
    private readonly timing: Timing,
    readonly asker: number,
    readonly order: readonly number[],
    readonly precedence: number,
    readonly more: boolean,
    private burstEndMs: number,
  ) {}

  get complete(): boolean {
    return this.next === this.order.length;
  }

  get endAtMs(): number {
    return this.turnAtMs(this.order.length, () => false);
  }

  /** When it ends for a station that hears none of the answers. */
  get latestEndAtMs(): number {
    return this.fixedTurnAtMs(this.order.length);
  }

  /** A station that we can hear may be passed once it has let a turn go by: if it is only late, we notice its carrier. */
  turnAtMs(rank: number, audible: (station: number) => boolean): number {
    const between = this.order.slice(this.next, rank);
    if (this.next === 0) return this.fixedTurnAtMs(rank);
    const movedUpMs = this.nextAtMs + between.length * this.timing.turnMs;
    if (between.length === 0) return movedUpMs;
    const fixedMs = Math.max(this.fixedTurnAtMs(rank), this.nextAtMs + this.timing.turnMs);
    return between.every(audible) ? Math.min(movedUpMs, fixedMs) : fixedMs;
  }

  heardAnswer(station: number, endsAtMs: number): void {
    const rank = this.order.indexOf(station);
    if (rank < 0) return;
    this.answered.add(station);
    this.next = Math.max(this.next, rank + 1);
    this.nextAtMs = endsAtMs;
  }

  postpone(byMs: number): void {
    this.burstEndMs += byMs;
  }

  /** The first station may hold its answer for a verdict, so the others allow for that. */
  private fixedTurnAtMs(rank: number): number {
    return this.burstEndMs + (rank > 0 ? this.timing.verdictWaitMs : 0) + rank * this.timing.turnMs;
  }
}

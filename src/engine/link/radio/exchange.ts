import { ANSWER_BYTES } from "../../../../protocol/airtime.js";
import type { Frame, Item } from "../../../../protocol/frame.js";
import type { Channel } from "../../neighbours/index.js";

/**
 * One station's burst and the answers to it. Each answer has a fixed turn after the burst, so that stations need not
 * hear each other. A station that hears the answer before its own may go earlier.
 */
export class Exchange {
  /** The stations that answer, in turn. */
  readonly order: readonly number[];
  readonly precedence: number;
  /** The asker has more to send at this precedence. */
  readonly more: boolean;
  /** The burst was no longer than a request or its reply. */
  readonly isShort: boolean;
  /** The most urgent traffic that an answering station said it has. */
  want = Infinity;
  /** How long a burst the asker announced for after this exchange. */
  reserveMs: number;
  /** An answer said that slices are lacking, so the asker is about to go on. */
  isUnfinished = false;
  readonly answered = new Set<number>();
  /** The first turn that is not known to be over, and when the one before it ended. */
  private next = 0;
  private nextAtMs = -Infinity;

  constructor(
    private readonly channel: Channel,
    readonly asker: number,
    burst: Pick<Frame, "asked" | "precedence" | "more"> & { reserveMs: number; isShort: boolean },
    public burstEndMs: number,
  ) {
    ({ asked: this.order, precedence: this.precedence, more: this.more, reserveMs: this.reserveMs } = burst);
    this.isShort = burst.isShort;
  }

  get isComplete(): boolean {
    return this.next === this.order.length;
  }

  get endAtMs(): number {
    return this.turnAtMs(this.order.length, () => false);
  }

  /** When the exchange ends for a station that hears none of the answers. */
  get latestEndAtMs(): number {
    return this.fixedTurnAtMs(this.order.length);
  }

  /** An audible station that lets its turn go by is passed over. If it were only late, we would sense its carrier. */
  turnAtMs(rank: number, isAudible: (station: number) => boolean): number {
    if (this.next === 0) return this.fixedTurnAtMs(rank);
    const between = this.order.slice(this.next, rank);
    const movedUpMs = this.nextAtMs + between.length * this.channel.turnMs;
    if (between.length === 0) return movedUpMs;
    const fixedMs = Math.max(this.fixedTurnAtMs(rank), this.nextAtMs + this.channel.turnMs);
    return between.every(isAudible) ? Math.min(movedUpMs, fixedMs) : fixedMs;
  }

  heardAnswer(station: number, endsAtMs: number, items: Item[]): void {
    for (const item of items) {
      if (item.kind === "want") this.want = Math.min(this.want, item.precedence);
      if (item.kind === "need") this.isUnfinished = true;
    }
    const rank = this.order.indexOf(station);
    if (rank < 0) return;
    this.answered.add(station);
    this.nextAtMs = rank + 1 < this.next ? Math.max(this.nextAtMs, endsAtMs) : endsAtMs;
    this.next = Math.max(this.next, rank + 1);
  }

  postpone(byMs: number): void {
    this.burstEndMs += byMs;
  }

  /** The first station may delay its answer for a verdict, so the others allow for that. */
  private fixedTurnAtMs(rank: number): number {
    return this.burstEndMs + (rank > 0 ? this.channel.verdictWaitMs : 0) + rank * this.channel.turnMs;
  }
}

/** Whether a burst is as short as a request or its reply, with the heads of the smallest frames. */
export const isShortBurst = (channel: Channel, airMs: number): boolean => airMs <= channel.airMs(1.5 * ANSWER_BYTES);

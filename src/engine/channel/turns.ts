import type { Context } from "../context.js";
import type { Exchange } from "./exchange.js";
import type { Timing } from "./timing.js";

/** A station that has not asked anybody for this many of the longest bursts no longer counts as a rival. */
const RIVAL_BURSTS_EACH = 3;

export interface Bid {
  precedence: number;
  /** How many of our bursts in a row the addressee has not answered: collisions, for all we know. */
  failures: number;
  airMs: number;
}

/**
 * Decides when this station may begin a burst. After each exchange the first slot is left to more urgent traffic.
 * The rest count down a random number of idle slots, keeping their count while others talk, so nobody starves.
 */
export class Turns {
  private quietAtMs = -Infinity;
  private carrier = false;
  private last: Exchange | undefined;
  private backoffSlots: number | undefined;
  private heldSinceMs = -Infinity;
  private readonly rivals = new Map<number, number>();

  constructor(
    private readonly context: Context,
    private readonly timing: Timing,
    private readonly self: number,
    private readonly otherStations: () => number,
  ) {}

  get contended(): boolean {
    return this.rivalCount() > 0;
  }

  get carrierBusy(): boolean {
    return this.carrier;
  }

  /** The channel was taken at `sinceMs`, and as far as is known will be until `untilMs`. */
  busy(sinceMs: number, untilMs: number): void {
    const idleSlots = Math.floor((sinceMs - this.quietAtMs) / this.timing.slotMs);
    if (this.backoffSlots !== undefined && idleSlots > 0)
      this.backoffSlots = Math.max(this.backoffSlots - idleSlots, 0);
    this.quietAtMs = untilMs;
  }

  follow(exchange: Exchange): void {
    this.last = exchange;
    if (exchange.asker !== this.self && exchange.order.length > 0) this.rivals.set(exchange.asker, this.context.nowMs);
  }

  setCarrier(busy: boolean): void {
    this.carrier = busy;
  }

  get quietSinceMs(): number {
    return this.quietAtMs;
  }

  /** If not, there will be a step when it may. */
  mayBegin(bid: Bid): boolean {
    if (this.carrier) return false;
    const { nowMs } = this.context;
    const { slotMs } = this.timing;
    const first = this.firstClaim(bid);
    const window = this.window(bid.failures);
    if (this.backoffSlots === undefined && nowMs < this.quietAtMs + (window + 2) * slotMs) {
      const draw = this.context.random.fraction();
      this.backoffSlots = window > 1 ? Math.floor(draw * window) : (draw * bid.failures) / 3;
    }
    const backoff = this.backoffSlots ?? 0;
    const slots = first ? (bid.failures > 0 ? backoff : 0) : this.gapSlots(bid, window) + backoff;
    if (!this.context.reached(this.quietAtMs + slots * slotMs)) return false;
    if (!(first && this.last?.asker === this.self)) this.heldSinceMs = nowMs;
    this.backoffSlots = undefined;
    return true;
  }

  /** Whether nobody else has a better right to the slot that follows the last exchange. */
  private firstClaim({ precedence, airMs }: Bid): boolean {
    const { last } = this;
    if (!last) return true;
    const bystanders = this.otherStations() > last.order.length;
    if (last.asker !== this.self) {
      if (last.reserveMs > 0) return false;
      if (precedence < last.precedence && precedence <= last.want && last.more) return true;
      const soleAnswerer = !bystanders && last.order.length === 1;
      return soleAnswerer && (precedence <= last.precedence || !last.more);
    }
    if (last.reserveMs > 0 && last.answered.size > 0) return true;
    if (last.want <= precedence || (last.want < Infinity && !last.more)) return false;
    const withinOneBurst = this.context.nowMs + airMs - this.heldSinceMs <= this.timing.burstMs;
    return !bystanders || (withinOneBurst && !this.contended);
  }

  private gapSlots({ precedence }: Bid, window: number): number {
    const { last } = this;
    if (!last) return 0;
    const urgent = Math.min(last.want, last.more ? last.precedence : Infinity);
    return (last.asker === this.self ? 2 : 1) + (urgent < precedence ? window + 1 : 0);
  }

  private window(failures: number): number {
    return Math.min((2 * this.rivalCount() + 1) * 2 ** Math.max(failures - 1, 0), 4 * this.otherStations());
  }

  private rivalCount(): number {
    const oldestMs = this.context.nowMs - (this.rivals.size + 1) * RIVAL_BURSTS_EACH * this.timing.burstMs;
    for (const [station, atMs] of this.rivals) if (atMs < oldestMs) this.rivals.delete(station);
    return this.rivals.size;
  }
}

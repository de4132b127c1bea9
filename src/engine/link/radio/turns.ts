import type { Context } from "../../base/index.js";
import type { Timing } from "../../neighbours/index.js";
import { Contenders } from "./contenders.js";
import type { Exchange } from "./exchange.js";

/** Slots from 1 on that are for newcomers: few while one station has the channel to itself. */
const NEWCOMER_SLOTS = { quiet: 1, busy: 3 };

const FEW_STATIONS = 6;

export interface Bid {
  precedence: number;
  /** How many of our bursts in a row the addressee has not answered: collisions, for all we know. */
  failures: number;
  airMs: number;
}

/**
 * Decides when this station may begin a burst. The quiet after an exchange is counted in slots. Slot 0 is for more
 * urgent traffic, the next few are drawn by newcomers, and then come the stations that said they have more, one slot
 * each, the longest waiting first. After a failure a station also counts down a random number of slots.
 */
export class Turns {
  carrierBusy = false;
  quietAtMs = -Infinity;
  private readonly contenders: Contenders;
  private last: Exchange | undefined;
  /** Our last exchange, while its reservation is the latest that was answered. */
  private granted: Exchange | undefined;
  private own: Exchange | undefined;
  /** Our last burst that was more than a reservation. */
  private turn: { exchange: Exchange; atMs: number } | undefined;
  private heldSinceMs = -Infinity;
  private announceSlots: number | undefined;
  private drawn: { newcomer: number; backoffSlots: number } | undefined;

  constructor(
    private readonly context: Context,
    private readonly timing: Timing,
    private readonly self: number,
    private readonly otherStations: () => number,
    private readonly neighbours: () => number,
  ) {
    this.contenders = new Contenders(context, timing);
  }

  get contended(): boolean {
    return this.contenders.count > 0;
  }

  /** Whether the next burst follows a question of ours that reserved the channel for it. */
  get reserved(): boolean {
    return this.granted !== undefined;
  }

  othersMayWant(exchange: Exchange): boolean {
    return exchange.want <= exchange.precedence || this.hasBystanders(exchange);
  }

  /** Whether another station is in the middle of something less urgent, which leaves slot 0 to this precedence. */
  outranks(precedence: number): boolean {
    const { last } = this;
    return last !== undefined && last !== this.own && last.more && last.reserveMs === 0 && precedence < last.precedence;
  }

  /** The channel was taken at `sinceMs`, and as far as is known will be until `untilMs`. */
  busy(sinceMs: number, untilMs: number): void {
    const { drawn } = this;
    const idleSlots = Math.min(Math.ceil((sinceMs - this.quietAtMs) / this.timing.slotMs), this.newcomerSlots);
    if (drawn && idleSlots > 0) drawn.backoffSlots = Math.max(drawn.backoffSlots - idleSlots, 0);
    if (this.announceSlots !== undefined && idleSlots > 0)
      this.announceSlots = Math.max(this.announceSlots - idleSlots, 0);
    this.quietAtMs = untilMs;
  }

  follow(exchange: Exchange): void {
    const { asker, order, reserveMs, more, precedence } = exchange;
    this.last = exchange;
    if (reserveMs === 0 && (asker === this.self || more)) this.granted = undefined;
    if (asker === this.self) {
      this.own = exchange;
      if (reserveMs === 0) this.turn = { exchange, atMs: this.context.timers.nowMs };
    } else if (order.length > 0 || more) this.contenders.heard(asker, reserveMs === 0, more ? precedence : undefined);
  }

  /** When two stations reserve at once, the later answer holds, since everybody hears the same order. */
  grant(exchange: Exchange | undefined): void {
    this.granted = exchange?.asker === this.self ? exchange : undefined;
  }

  /** If not, there will be a step when it may. */
  tryToBegin(bid: Bid): boolean {
    if (this.carrierBusy) return false;
    const first = this.hasFirstClaim(bid);
    const { newcomer, backoffSlots } = (this.drawn ??= this.draw(bid.failures));
    const slots = first ? backoffSlots : this.place(bid, 1 + Math.floor(newcomer * this.newcomerSlots) + backoffSlots);
    const atMs = this.quietAtMs + slots * this.timing.slotMs;
    if (this.context.timers.nowMs < atMs) return this.waitUntil(atMs);
    if (!(first && this.last === this.own)) this.heldSinceMs = this.context.timers.nowMs;
    this.drawn = undefined;
    return true;
  }

  /**
   * Like `tryToBegin`, for a short burst that nobody answers. No failure would ever show a collision, so it always
   * counts down a draw from `window` slots. With no window it is urgent.
   */
  tryToAnnounce(window: number, frameMs: number): boolean {
    const { context, last } = this;
    const { slotMs } = this.timing;
    const repairing = window > 0 && last?.unfinished === true && !last.more && !this.contended;
    if (this.carrierBusy) return false;
    const repairedAtMs = this.quietAtMs + frameMs + 2 * slotMs;
    if (repairing && context.timers.nowMs < repairedAtMs) return this.waitUntil(repairedAtMs);
    this.announceSlots ??= context.random.fraction() * window;
    const alone =
      window === 0 || (last === this.own && !this.contended && (window <= FEW_STATIONS || last?.answered.size !== 0));
    // In the gap of our own transfer, slot 0 is kept for another station's urgent traffic.
    const kept = window > 0 && last?.more === true && (last.want < Infinity || this.hasBystanders(last));
    const slots = alone
      ? Number(kept)
      : 1 +
        this.announceSlots +
        (this.announceSlots < this.newcomerSlots ? 0 : 1 + this.contenders.ahead(Infinity, Infinity));
    const atMs = this.quietAtMs + slots * slotMs;
    if (context.timers.nowMs < atMs) return this.waitUntil(atMs);
    this.announceSlots = undefined;
    return true;
  }

  /** Takes the channel without a slot, once it has been quiet for `lullMs`. */
  tryAfterLull(lullMs: number): boolean {
    const atMs = this.quietAtMs + lullMs;
    return this.context.timers.nowMs < atMs ? this.waitUntil(atMs) : !this.carrierBusy;
  }

  private waitUntil(atMs: number): false {
    this.context.timers.wakeAt(atMs);
    return false;
  }

  private get newcomerSlots(): number {
    const talkers =
      this.contenders.count + Number(this.turn?.exchange.more === true && this.turn.exchange.answered.size > 0);
    return talkers === 1 ? NEWCOMER_SLOTS.quiet : NEWCOMER_SLOTS.busy;
  }

  private draw(failures: number): { newcomer: number; backoffSlots: number } {
    const { random } = this.context;
    // A first failure with nobody else about was loss, not a collision, and needs only a little jitter.
    const alone = failures === 1 && !this.contended;
    // The whole link waits out the draw, and only stations on this channel can collide with us.
    const crowd = Math.min(this.otherStations(), Math.max(this.neighbours(), FEW_STATIONS));
    const window = failures === 0 ? 0 : Math.min(2 ** failures, 2 * crowd + 2);
    return {
      newcomer: random.fraction(),
      backoffSlots: alone ? random.fraction() / 3 : Math.floor(random.fraction() * window),
    };
  }

  /** Whether nobody else has a better right to slot 0. */
  private hasFirstClaim({ precedence, airMs }: Bid): boolean {
    const { last } = this;
    if (!last || this.granted) return true;
    const bystanders = this.hasBystanders(last);
    if (last !== this.own) {
      if (last.reserveMs > 0) return false;
      if (precedence < last.precedence && precedence <= last.want && last.more) return true;
      const soleAnswerer = !bystanders && last.order.length === 1;
      return soleAnswerer && (precedence <= last.precedence || !last.more);
    }
    if (last.want <= precedence || (last.want < Infinity && !last.more)) return false;
    const withinOneBurst = this.context.timers.nowMs + airMs - this.heldSinceMs <= this.timing.burstMs;
    return !bystanders || (withinOneBurst && !this.contended);
  }

  private hasBystanders({ order }: Exchange): boolean {
    return this.otherStations() > order.length;
  }

  private place({ precedence, failures }: Bid, drawnSlot: number): number {
    const { turn, contenders } = this;
    // A turn that nobody answered was probably heard by nobody, and gave us no place in the queue.
    const counted = turn && (turn.exchange.answered.size > 0 || turn.exchange.order.length === 0) ? turn : undefined;
    const ahead = contenders.ahead(precedence, counted?.atMs ?? -Infinity);
    const queued =
      counted &&
      (this.last === counted.exchange || (counted.exchange.more && counted.exchange.precedence <= precedence));
    if (ahead > 0 || (queued && failures === 0)) return this.newcomerSlots + 1 + ahead;
    // A longer backoff is counted down over several rounds, unless the whole queue has gone away.
    return drawnSlot <= this.newcomerSlots ? drawnSlot : drawnSlot + 1 + contenders.ahead(Infinity, Infinity);
  }
}

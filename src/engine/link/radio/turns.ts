import type { SenderParts } from "../sender.js";
import { Contenders } from "./contenders.js";
import type { Exchange } from "./exchange.js";
import type { Quiet, Spell } from "./quiet.js";

/** How many slots, from slot 1 on, are for newcomers. One is enough while one station has the channel to itself. */
const NEWCOMER_SLOTS = { quiet: 1, busy: 3 };
const FEW_STATIONS = 6;
/** A station that knows of no bystanders still leaves a gap after this many bursts, for a station that it has not heard. */
const MAX_BURSTS_WITHOUT_GAP = 3;
/** On a busy channel, a station's first beacon takes a gap within this many bursts. */
const HELLO_BURSTS = 4;
/** How long a burst waits for a gap between reports. */
const GAP_WAIT = { slots: 3, routineSlots: 9, unsensedSlots: 20, minMs: 800 };

/** The line of reports is worked out from this many of the latest bursts. */
const MAX_SPELLS = 24;

/** A burst that waits for its turn. */
export interface Bid {
  precedence: number;
  /** How many of our bursts in a row the addressee has not answered. They may have collided. */
  failures: number;
  airMs: number;
  /** The burst is short, and passes on what has just come to be relayed. */
  isOnward: boolean;
}

/**
 * Decides when this station may begin a burst. The quiet after an exchange is counted in slots. Slot 0 is for more
 * urgent traffic, the next few are drawn by newcomers, and then come the stations that said they have more, one slot
 * each, the longest waiting first. After a failure a station also counts down a random number of slots.
 *
 * Each `try` method returns whether the turn is now. If it is not, the method arranges a step for when it may be.
 */
export class Turns {
  isCarrierBusy = false;
  quietAtMs: number;
  private readonly spells: Spell[] = [];
  private readonly contenders: Contenders;
  /** The last exchange on the channel, and the last of our own. */
  private last: Exchange | undefined;
  private own: Exchange | undefined;
  /** Our last burst that was more than a reservation. */
  private turn: { exchange: Exchange; atMs: number } | undefined;
  /** Our last question reserved the channel for the next burst. */
  isReserved = false;
  /** Since when our bursts have followed each other with no gap for other stations. */
  private sendingSinceMs = -Infinity;
  /** Since when a burst has waited for a gap between reports. */
  private waitingSinceMs = -Infinity;
  private readonly upAtMs: number;
  /** The stations that came up with this one have had time to say hello, on an idle channel or in its gaps. */
  private hasListened = false;
  private announceSlots: number | undefined;
  private drawn: { newcomer: number; backoffSlots: number } | undefined;

  constructor(private readonly parts: SenderParts) {
    this.upAtMs = parts.timers.nowMs;
    // Many stations may be switched on together, so their first beacons count slots from now.
    this.quietAtMs = parts.directory.size > FEW_STATIONS ? this.upAtMs : -Infinity;
    this.contenders = new Contenders(parts);
  }

  get isContended(): boolean {
    const { contenders, parts } = this;
    // Two stations alone that sense each other compete only while both have more to send.
    return contenders.count > 0 && !(parts.channel.carrierSense && parts.linkRouter.isPair && contenders.ahead() === 0);
  }

  /** Whether several other stations compete, so that one of them can collide with the answers to another. */
  get hasRivals(): boolean {
    return this.contenders.count > 1;
  }

  /** Whether a burst has had its turn, and waits only for a gap between reports. */
  get isAwaitingGap(): boolean {
    return this.parts.timers.nowMs <= this.waitingSinceMs + this.gapWaitMs;
  }

  /** The quiet that is left to other stations between two long bursts for one neighbour. */
  get gapMs(): number {
    const { carrierSense, turnSlotMs } = this.parts.channel;
    const bursts = carrierSense && !this.hasOthersThan(1) ? MAX_BURSTS_WITHOUT_GAP : 1;
    return ((1 + NEWCOMER_SLOTS.quiet) * turnSlotMs) / bursts;
  }

  othersMayWant(exchange: Exchange): boolean {
    return exchange.want <= exchange.precedence || this.hasBystanders(exchange);
  }

  /** Whether another station is in the middle of something less urgent, which leaves slot 0 to this precedence. */
  outranks(precedence: number): boolean {
    const { last } = this;
    return last !== undefined && last !== this.own && last.more && last.reserveMs === 0 && precedence < last.precedence;
  }

  /** Notes that the channel was taken at `sinceMs`, and will be until `untilMs` as far as is known. */
  busy(sinceMs: number, untilMs: number): void {
    const idleSlots = Math.min(
      Math.ceil((sinceMs - this.quietAtMs) / this.parts.channel.turnSlotMs),
      this.newcomerSlots,
    );
    if (this.drawn && idleSlots > 0) this.drawn.backoffSlots = Math.max(this.drawn.backoffSlots - idleSlots, 0);
    if (this.announceSlots && idleSlots > 0) this.announceSlots = Math.max(this.announceSlots - idleSlots, 0);
    this.noteIdleUntil(sinceMs);
    this.quietAtMs = untilMs;
  }

  /** Notes a carrier that has ended, or a burst of our own. */
  addSpell(spell: Spell): void {
    this.spells.push(spell);
    if (this.spells.length > MAX_SPELLS) this.spells.shift();
  }

  /** Notes the latest exchange, ours or another station's. */
  follow(exchange: Exchange): void {
    const { asker, order, reserveMs, more, precedence } = exchange;
    const isOwn = asker === this.parts.directory.self;
    // A beacon that slips in among the answers does not cost the asker its turn.
    const isAside =
      !isOwn &&
      order.length === 0 &&
      !more &&
      this.last?.isComplete === false &&
      this.last.endAtMs > this.parts.timers.nowMs;
    if (!isAside) this.last = exchange;
    if (reserveMs === 0 && (isOwn || more)) this.isReserved = false;
    if (isOwn) this.own = exchange;
    if (isOwn && reserveMs === 0) this.turn = { exchange, atMs: this.parts.timers.nowMs };
    if (!isOwn && (order.length > 0 || more))
      this.contenders.heard(asker, reserveMs === 0, more ? precedence : undefined);
  }

  /** Gives the reservation to this exchange, or to none. Of two reservations, the one answered later wins. */
  grant(exchange: Exchange | undefined): void {
    this.isReserved = exchange?.asker === this.parts.directory.self;
  }

  tryToBegin(bid: Bid): boolean {
    if (this.isCarrierBusy) return false;
    const isFirst = this.hasSlotZero(bid);
    const { newcomer, backoffSlots } = (this.drawn ??= this.draw(bid.failures));
    const slots = isFirst
      ? backoffSlots
      : this.slotFor(bid, 1 + Math.floor(newcomer * this.newcomerSlots) + backoffSlots);
    const isNow = this.mustInterrupt(bid)
      ? this.tryAt(this.last!.burstEndMs)
      : this.tryAfterQuiet(slots * this.parts.channel.turnSlotMs);
    if (isNow) this.noteIdleUntil(this.parts.timers.nowMs);
    if (isNow && !(isFirst && this.last === this.own)) this.sendingSinceMs = this.parts.timers.nowMs;
    if (isNow) this.drawn = undefined;
    return isNow;
  }

  /**
   * For a short burst that nobody answers. No failure would ever show a collision, so it always counts down a random
   * number of slots, up to `window`. An urgent burst has a window of 0. With `frameMs`, it lets repair go first.
   */
  tryToAnnounce(window: number, frameMs: number | undefined): boolean {
    const { last, isContended } = this;
    const { slotMs, turnSlotMs } = this.parts.channel;
    if (this.isCarrierBusy) return false;
    // The last asker is about to send the slices that an answer lacked.
    const isRepairComing = window > 0 && last?.isUnfinished === true && !last.more && !isContended;
    const isClear = isRepairComing && frameMs !== undefined ? this.tryAfterQuiet(frameMs + 2 * slotMs) : true;
    if (!isClear) return false;
    const drawn = (this.announceSlots ??= this.parts.random.fraction() * window);
    const isAlone =
      window === 0 || (last === this.own && !isContended && (window <= FEW_STATIONS || last?.answered.size !== 0));
    // In a gap of our own transfer, slot 0 is kept for another station's urgent traffic.
    const isSlotKept = window > 0 && last?.more === true && (last.want < Infinity || this.hasBystanders(last));
    // Without carrier sense, a start late in a newcomer's slot is not noticed by the station that has the next slot.
    const needsWholeSlot = !this.parts.channel.carrierSense && last?.more === true && drawn < this.newcomerSlots;
    const slots = isAlone
      ? Number(isSlotKept)
      : 1 +
        (needsWholeSlot ? Math.floor(drawn) : drawn) +
        (drawn < this.newcomerSlots ? 0 : 1 + this.contenders.ahead());
    const isNow = this.tryAfterQuiet(slots * turnSlotMs);
    if (isNow) this.announceSlots = undefined;
    return isNow;
  }

  /** For a burst that may go once the channel has been quiet for this long, in a gap between reports. */
  tryAfterQuiet(quietMs: number): boolean {
    const { timers, link, multicastSupply } = this.parts;
    const quietAtMs = this.quietAtMs + quietMs;
    if (timers.nowMs < quietAtMs || this.isReserved) return this.tryAt(quietAtMs);
    const maxWaitMs = this.gapWaitMs;
    if (timers.nowMs > this.waitingSinceMs + 2 * maxWaitMs) this.waitingSinceMs = timers.nowMs;
    const clearAtMs = multicastSupply.reportsEndMs(link, this.quiet);
    const isNow = this.tryAt(Math.min(clearAtMs, this.waitingSinceMs + maxWaitMs));
    if (isNow) this.waitingSinceMs = -Infinity;
    return isNow;
  }

  /** For routine multicast that has been due since this time. Where reports leave few gaps, it waits longer for one. */
  tryToFindGap(dueAtMs: number): boolean {
    const { link, channel, multicastSupply } = this.parts;
    if (!multicastSupply.staysBusy(link)) return true;
    const latestMs = dueAtMs + (channel.carrierSense ? GAP_WAIT.routineSlots : GAP_WAIT.unsensedSlots) * channel.slotMs;
    return this.tryAt(Math.min(multicastSupply.reportsEndMs(link, this.quiet), latestMs));
  }

  /** For a regular report of our own, which has its place among the others. */
  tryToReport(emittedAtMs: number): boolean {
    const { last } = this;
    // Another station's transfer leaves only short gaps, for which newcomers draw slots.
    if (last?.more && last !== this.own && !this.parts.channel.carrierSense && this.isContended)
      return this.tryToAnnounce(NEWCOMER_SLOTS.busy, undefined);
    const { link, multicastSupply } = this.parts;
    return this.tryAt(Math.max(this.quietAtMs, multicastSupply.reportsEndMs(link, this.quiet, emittedAtMs)));
  }

  private tryAt(atMs: number): boolean {
    const { timers } = this.parts;
    if (timers.nowMs >= atMs) return !this.isCarrierBusy;
    timers.wakeAt(atMs);
    return false;
  }

  private noteIdleUntil(atMs: number): void {
    const { channel } = this.parts;
    const idleMs = atMs - Math.max(this.quietAtMs, this.upAtMs);
    this.hasListened ||= idleMs >= channel.minBeaconMs(0) || atMs >= this.upAtMs + HELLO_BURSTS * channel.burstMs;
  }

  private get quiet(): Quiet {
    return { atMs: this.quietAtMs, spells: this.spells };
  }

  private get gapWaitMs(): number {
    return Math.max(
      (this.parts.channel.carrierSense ? GAP_WAIT.slots : GAP_WAIT.unsensedSlots) * this.parts.channel.slotMs,
      GAP_WAIT.minMs,
    );
  }

  private get newcomerSlots(): number {
    const isTalking = this.turn?.exchange.more === true && this.turn.exchange.answered.size > 0;
    return this.contenders.count + Number(isTalking) === 1 ? NEWCOMER_SLOTS.quiet : NEWCOMER_SLOTS.busy;
  }

  private draw(failures: number): { newcomer: number; backoffSlots: number } {
    const { random, directory, linkRouter } = this.parts;
    // A first failure with no contender was a loss and not a collision, so it needs only a little jitter.
    const isAlone = failures === 1 && !this.isContended;
    // The whole link waits for the backoff, and only stations on this channel can collide with us.
    const crowd = this.hasOthersThan(1) ? Math.min(directory.size - 1, Math.max(linkRouter.crowd, FEW_STATIONS)) : 1;
    const window = failures === 0 ? 0 : Math.min(2 ** failures, 2 * crowd + 2);
    const [newcomer, fraction] = [random.fraction(), random.fraction()];
    return { newcomer, backoffSlots: isAlone ? fraction / 3 : Math.floor(fraction * window) };
  }

  /** Whether no other station has a better right to slot 0. */
  private hasSlotZero({ precedence, airMs, isOnward }: Bid): boolean {
    const { last } = this;
    if (!last || this.isReserved) return true;
    const hasBystanders = this.hasBystanders(last);
    if (last !== this.own) {
      if (last.reserveMs > 0) return false;
      if (this.outranks(precedence) && precedence <= last.want) return true;
      return !hasBystanders && last.order.length === 1 && (precedence <= last.precedence || !last.more);
    }
    if (last.want <= precedence || (last.want < Infinity && !last.more)) return false;
    if (isOnward && !last.more && last.answered.size > 0) return true;
    const { timers, channel } = this.parts;
    const bursts = (timers.nowMs + airMs - this.sendingSinceMs) / channel.burstMs;
    // Without carrier sense, a station that we have not heard can get in only by a gap.
    if (!hasBystanders) return bursts <= (channel.carrierSense ? MAX_BURSTS_WITHOUT_GAP : 1);
    return bursts <= 1 && !this.isContended;
  }

  /** A station that may not know of us leaves no gap. So a more urgent burst competes with the answers to it. */
  private mustInterrupt({ precedence }: Bid): boolean {
    const { last } = this;
    const { channel, directory, link, linkRouter } = this.parts;
    if (!last || !channel.carrierSense || !this.outranks(precedence) || last.order.includes(directory.self))
      return false;
    const isListed = linkRouter.adjacencies.get(last.asker)?.hears(directory.self) === true;
    return !isListed && link.about(last.asker).answeredAtMs === undefined && linkRouter.crowd <= last.order.length + 1;
  }

  /** Whether the channel may have stations that the exchange did not ask, and that so could not say what they want. */
  private hasBystanders({ asker, order }: Exchange): boolean {
    const { self } = this.parts.directory;
    return (asker !== self && !order.includes(self)) || this.hasOthersThan(order.length);
  }

  /** Whether the channel may have more neighbours than this. One under radio silence counts however long that lasts. */
  private hasOthersThan(count: number): boolean {
    const { link, linkRouter } = this.parts;
    return (
      !this.hasListened || linkRouter.crowd > count || [...link.neighbours.values()].some(({ isSilent }) => isSilent)
    );
  }

  private slotFor({ precedence, failures }: Bid, drawnSlot: number): number {
    const { turn, contenders, newcomerSlots } = this;
    // A turn that nobody answered was probably heard by nobody, and did not put us in the queue.
    const counted = turn && (turn.exchange.answered.size > 0 || turn.exchange.order.length === 0) ? turn : undefined;
    const ahead = contenders.ahead(precedence, counted?.atMs);
    const ours = counted?.exchange;
    const isQueued = ours && (this.last === ours || (ours.more && ours.precedence <= precedence));
    if (ahead > 0 || (isQueued && failures === 0)) return newcomerSlots + 1 + ahead;
    // A longer backoff is counted down over several rounds, unless the whole queue has gone away.
    return drawnSlot <= newcomerSlots ? drawnSlot : drawnSlot + 1 + contenders.ahead();
  }
}

import { burstAirMs, frameAirMs } from "../../../../protocol/airtime.js";
import { LIMITS } from "../../../../protocol/api/limits.js";
import { encodeFrame, isAnswer, type Frame } from "../../../../protocol/frame.js";
import { HOP_SEAL_BYTES } from "../../../../protocol/hop-seal.js";
import { PRECEDENCE_RANKS } from "../../base/index.js";
import type { HopResult } from "../../custody/index.js";
import {
  ORDINARY_FAILURES,
  pauseMs,
  seemsAbsent,
  timingOf,
  type Neighbour,
  type Timing,
} from "../../neighbours/index.js";
import { sum } from "../flight.js";
import { Flights } from "../flights.js";
import type { Outgoing } from "../frame-writer.js";
import { castBurstFrames } from "../multicast-sender.js";
import type { Announcement, Hearing, Pace, Sender, SenderParts, Urgency } from "../sender.js";
import { Burst, type BurstKind } from "./burst.js";
import { ChannelOccupancy } from "./channel-occupancy.js";
import type { DutyCycle } from "./duty-cycle.js";
import { Exchange } from "./exchange.js";
import { RadioAnswerer } from "./radio-answerer.js";
import { RadioFrameSizing } from "./radio-frame-sizing.js";
import { Transmitter } from "./transmitter.js";
import { Turns } from "./turns.js";

/** On a channel with rivals, a burst longer than this many exchanges is opened with a short question. */
const OPEN_ABOVE_EXCHANGES = 4;
const BLIND_EXCHANGES = 3;
const NEWLY_UP_MS = 120_000;
const LIKELY_CROWD = 24;
const PATIENT_ACCESSES = 6;
/** A frame's head is as long as it gets in a burst of multicast or beacons. */
const LONG_MS = 10_000;

/** How frames that nobody answers get the channel: in a key-up of their own, or in front of a burst's next frame. */
type Access = "alone" | "leading";

interface Work {
  lead: Neighbour;
  precedence: number;
}

/** Sends on a shared half-duplex channel: a burst, then the answers in turn, then a gap for others. */
export class RadioSender implements Sender {
  readonly flights: Flights;
  private readonly timing: Timing;
  private readonly sizing: RadioFrameSizing;
  private readonly answerer: RadioAnswerer;
  private readonly transmitter: Transmitter;
  private readonly turns: Turns;
  private readonly occupancy: ChannelOccupancy;
  /** Answers that the duty cycle had no room for in their turn, by asker. They go before anything of our own. */
  private readonly overdue = new Map<number, Exchange>();
  private readonly burstsLost = new WeakMap<Neighbour, number>();
  private burst: Burst | undefined;
  /** A burst of multicast. The radio gets it a frame at a time, so that something more urgent can take over. */
  private casting: { access: Access; framesLeft: number; precedence?: number } | undefined;
  /** Our last burst, from its end until the next one begins. */
  private sent: { burst: Burst; exchange: Exchange; over: boolean; dueAtMs: number } | undefined;
  /** How much later than reckoned answers have been coming: modems delay, and bit rates are nominal. */
  private slackMs = 0;
  /** Drawn, so that beacons which wait for the same lull do not collide. */
  private patience: number;
  private readonly upAtMs: number;
  private gatheringSinceMs: number | undefined;

  constructor(
    private readonly parts: SenderParts,
    private readonly duty: DutyCycle | undefined,
  ) {
    const { context, traits, link, supply, writer, directory } = parts;
    const timing = (this.timing = timingOf(traits));
    this.upAtMs = context.timers.nowMs;
    this.patience = context.random.fraction();
    this.sizing = new RadioFrameSizing(parts, timing);
    this.flights = new Flights(context, link, supply, parts.forwarder, writer, this.sizing);
    this.answerer = new RadioAnswerer(parts, timing, this.sizing);
    this.transmitter = new Transmitter(context, traits, timing, duty);
    this.turns = new Turns(
      context,
      timing,
      directory.self,
      () => directory.size - 1,
      () => link.crowd,
    );
    this.occupancy = new ChannelOccupancy(context, traits, timing, this.turns, directory.self);
  }

  get largestFrameBytes(): number {
    return this.sizing.largestFrameBytes;
  }

  heard({ neighbour, frame, bytes, atMs, missed, echo }: Hearing): HopResult[] {
    const { sent } = this;
    // Between bursts on a busy or unsensed channel, missed frames were collisions, which no redundancy cures.
    // So too, among three or more, were beacons that went missing before a beacon.
    const addressed = frame.asked.length + frame.told.length > 0;
    const orderly =
      !this.turns.contended && ((this.parts.traits.carrierSense && addressed) || this.parts.directory.size === 2);
    if (orderly || this.occupancy.inBurst(neighbour.station, atMs)) neighbour.loss.heard(missed, bytes);
    if (frame.asked.includes(this.parts.directory.self)) this.answerer.askedBy(neighbour.station, frame);
    if (this.turns.contended) this.parts.link.crowdedAtMs = atMs;
    const toUs = isAnswer(frame) && frame.told[0] === this.parts.directory.self;
    const current = sent && toUs && (echo ?? Infinity) >= sent.burst.firstFrame;
    const endsAtMs = this.occupancy.heard(neighbour.station, frame, bytes, atMs, current ? sent.exchange : undefined);
    if (current) this.transmitter.answered(atMs, echo === this.parts.writer.nextFrame - 1);
    if (!current) {
      const delayMs = this.transmitter.deferTo(atMs, endsAtMs);
      sent?.exchange.postpone(delayMs);
    } else if (sent.over) this.slackMs = Math.min(this.slackMs + Math.max(atMs - sent.dueAtMs, 0), this.timing.burstMs);
    else this.slackMs *= 0.99;
    if (echo === undefined) return [];
    neighbour.answered(atMs);
    return this.flights.answered(neighbour, frame.items, echo).results;
  }

  carrier(busy: boolean, atMs: number): void {
    this.occupancy.carrier(busy, atMs);
  }

  pull(): void {
    this.feedCasts();
    if (!this.burst && !this.casting) {
      const waiting = this.awaitAnswers();
      if (this.answerInTurn() || waiting || this.answerLate()) return;
      this.beginCasts();
    }
    if (!this.burst && !this.casting) this.begin();
    this.feed();
    if (!this.burst) this.awaitAnswers();
    if (this.burst || this.casting) this.parts.context.timers.wakeAt(this.transmitter.roomAtMs);
  }

  announce(urgency: Urgency, make: (frameBytes: number) => Announcement): boolean {
    const access = this.tryToAccess(urgency);
    if (!access) return false;
    const { frames } = make(this.sizing.largestFrameBytes);
    const sent = this.timed(frames, access);
    this.transmit(sent);
    const asks = sent.some(({ asked }) => asked.length > 0);
    // Its answer must not be taken for a late one to the last burst.
    if (asks) this.sent = undefined;
    if (access === "alone") this.occupancy.occupyUntil(this.transmitter.endAtMs + (asks ? this.timing.turnMs : 0));
    this.patience = this.parts.context.random.fraction();
    return true;
  }

  stop(): void {
    this.burst = this.sent = this.casting = undefined;
    this.parts.caster.rest(this.parts.traits);
    this.overdue.clear();
    this.occupancy.forgetOwed();
    this.occupancy.occupyUntil(this.transmitter.endAtMs);
  }

  pace(station: number): Pace {
    const { traits, link } = this.parts;
    const { exchangeMs, burstMs } = this.timing;
    const frameBytes = this.sizing.frameBytes([station]);
    const payloadBytes = frameBytes - this.sizing.overheadBytes([station]) - 18;
    const share =
      (1 - link.about(station).loss.share) * (burstMs / (burstMs + exchangeMs)) * (traits.dutyCycle?.share ?? 1);
    return {
      roundTripMs: exchangeMs + this.slackMs,
      bytesPerMs: (share * payloadBytes) / frameAirMs(traits, frameBytes),
    };
  }

  /** Undefined while it must wait for the channel. */
  private tryToAccess(urgency: Urgency): Access | undefined {
    const { traits, link } = this.parts;
    const { turns } = this;
    const frameMs = frameAirMs(traits, this.sizing.largestFrameBytes);
    const isOnAir = this.burst !== undefined || this.casting !== undefined;
    const inBurst = isOnAir && urgency === "urgent" && !link.emcon;
    if (!inBurst && (isOnAir || this.awaitAnswers() || this.occupancy.owed.length > 0)) return undefined;
    if (urgency !== "urgent" && this.overdue.size > 0) return undefined;
    if (!this.transmitter.allows(Math.min(frameMs, frameAirMs(traits, 3 * LIMITS.minMtu)))) {
      this.duty?.awaitAirtime();
      return undefined;
    }
    // In front of a burst that has the channel already, it needs no key-up and meets no rival.
    const leading = inBurst || (turns.reserved && this.choose() !== undefined);
    const isTime = leading ? inBurst || turns.tryAfterLull(0) : this.tryToAnnounce(urgency, frameMs);
    return !isTime ? undefined : leading ? "leading" : "alone";
  }

  private airMsOf(frame: Frame): number {
    return frameAirMs(this.parts.traits, HOP_SEAL_BYTES + encodeFrame({ ...frame, remainingMs: LONG_MS }).length);
  }

  /** The first frames that fit in the allowance, each saying how long the rest will take. */
  private timed(frames: Outgoing[], access: Access, allowanceMs = this.transmitter.allowanceMs()): Outgoing[] {
    let totalMs = 0;
    const endsMs = frames.map((frame) => (totalMs += this.airMsOf(frame))).filter((endMs) => endMs <= allowanceMs);
    const followingMs = access === "leading" ? 2 * frameAirMs(this.parts.traits, this.sizing.largestFrameBytes) : 0;
    return endsMs.map((endMs, at) => ({ ...frames[at]!, remainingMs: endsMs.at(-1)! - endMs + followingMs }));
  }

  private beginCasts(): void {
    const { caster, traits } = this.parts;
    const { next } = caster;
    if (!next) return;
    const { timers } = this.parts.context;
    if (timers.nowMs < caster.readyAtMs(next)) return timers.wakeAt(caster.readyAtMs(next));
    if (this.choose(next.precedence)) return;
    // Several relays may hold the same parcel, and would meet in slot 0.
    const isUrgent = next.precedence === 0 || (next.isOwn && this.turns.outranks(next.precedence));
    const access = this.tryToAccess(isUrgent ? "urgent" : "normal");
    this.casting = access && { access, framesLeft: castBurstFrames(traits, this.sizing.largestFrameBytes) };
    this.feedCasts();
  }

  private feedCasts(): void {
    const { context, caster, traits } = this.parts;
    while (this.casting && this.parts.context.timers.nowMs >= this.transmitter.roomAtMs) {
      const { access, framesLeft, precedence = 0 } = this.casting;
      const work = this.choose();
      const displaces = (caster.next?.precedence ?? Infinity) < precedence;
      const above = Math.min(work?.precedence ?? Infinity, displaces ? precedence : Infinity) + 1;
      const planned = caster.plan(traits, {
        frameBytes: this.sizing.largestFrameBytes,
        mostFrames: framesLeft,
        above,
        displaces,
      });
      const [frame, ...rest] = this.timed(planned, access);
      if (frame) {
        this.transmit([frame]);
        caster.sent(traits, frame, true);
        if (access === "alone") this.occupancy.occupyUntil(this.transmitter.endAtMs);
      }
      this.casting =
        rest.length > 0 ? { access, framesLeft: framesLeft - 1, precedence: rest[0]!.precedence } : undefined;
      if (this.casting) continue;
      caster.rest(traits);
      if (planned.length === 0 && work) this.open(work, false);
      else if (planned[0] && !frame) this.duty?.awaitAirtime();
      else if (caster.next) context.timers.wakeAt(this.transmitter.endAtMs);
    }
  }

  /** Gives the burst's next frame to multicast that is more urgent, or to flash whose pause is over. Returns whether it did. */
  private castWithin(burst: Burst): boolean {
    const { caster, traits } = this.parts;
    const { next } = caster;
    if (!next || burst.reserveMs > 0) return false;
    const displaces = next.precedence < burst.precedence;
    if (!displaces && next.precedence > 0) return false;
    const frameBytes = this.sizing.largestFrameBytes;
    const frameMs = frameAirMs(traits, frameBytes);
    // The burst keeps room for a last frame, which asks for the answers.
    const roomMs = Math.min(burst.leftMs, this.transmitter.keyUpLeftMs()) - frameMs;
    const allowanceMs = Math.min(burst.airMs + burst.lentMs > 0 ? roomMs : Infinity, this.transmitter.allowanceMs());
    const mostFrames = castBurstFrames(traits, frameBytes);
    const planned = caster.plan(traits, { frameBytes, mostFrames, above: next.precedence + 1, displaces });
    const [frame] = this.timed(planned.slice(0, 1), "leading", allowanceMs);
    if (!frame) return false;
    this.transmit([frame]);
    burst.lentMs += this.airMsOf(frame);
    caster.sent(traits, frame, !displaces);
    caster.rest(traits);
    return true;
  }

  private tryToAnnounce(urgency: Urgency, frameMs: number): boolean {
    const { context, traits, link, directory } = this.parts;
    const { turns, timing } = this;
    // Until the link has been up for a while, there may be many more in range than have been heard.
    const unknown = context.timers.nowMs < this.upAtMs + NEWLY_UP_MS ? Math.min(directory.size, LIKELY_CROWD) : 0;
    const crowd = Math.max(link.crowd + 1, unknown);
    if (urgency === "urgent") return turns.tryToAnnounce(0, frameMs);
    if (urgency === "normal")
      return turns.tryToAnnounce(crowd * (turns.contended && this.choose() ? crowd : 1), frameMs);
    // Long enough to have heard the first frame of anybody who began after the last exchange.
    const lullMs =
      timing.leadMs + (traits.carrierSense ? frameMs : 0) + (2 + this.patience * (crowd + 1)) * timing.slotMs;
    const queueMs = turns.contended ? crowd * timing.slotMs : 0;
    return turns.tryAfterLull(lullMs + queueMs) && this.choose()?.lead.failures !== 0;
  }

  /** True while answers to our last burst may still come. */
  private awaitAnswers(): boolean {
    const { sent } = this;
    if (!sent || sent.over) return false;
    const { exchange, burst } = sent;
    const { context, traits, link } = this.parts;
    const { complete } = exchange;
    // Until something is heard, it is not known how long our own radio waited for the channel.
    const ownWaitMs = exchange.answered.size > 0 ? 0 : traits.accessMs;
    // Where nothing gets lost, an answer that has not come is far more likely to be late.
    const patienceMs =
      burst.lead.failures === 0 && burst.lead.loss.share < 0.01 ? PATIENT_ACCESSES * traits.accessMs : 0;
    sent.dueAtMs = exchange.endAtMs + (complete ? 0 : this.slackMs + ownWaitMs + patienceMs);
    // The gap must also be one for a station that cannot hear the answers.
    const hidden =
      exchange.more &&
      exchange.reserveMs === 0 &&
      exchange.order.length > 1 &&
      this.turns.othersMayWant(exchange) &&
      !(complete && link.allHear(exchange.order));
    this.occupancy.occupyUntil(Math.max(sent.dueAtMs, hidden ? exchange.latestEndAtMs : -Infinity));
    if (context.timers.nowMs < sent.dueAtMs) context.timers.wakeAt(sent.dueAtMs);
    if (context.timers.nowMs < sent.dueAtMs || (!complete && this.turns.carrierBusy)) return true;
    sent.over = true;
    for (const neighbour of exchange.order.map((station) => link.ensureNeighbour(station))) {
      const answered = exchange.answered.has(neighbour.station);
      if (burst.kind === "data")
        this.burstsLost.set(neighbour, answered ? 0 : (this.burstsLost.get(neighbour) ?? 0) + 1);
      if (answered) this.flights.review(neighbour, burst.firstFrame);
      else this.unanswered(neighbour, burst);
    }
    return false;
  }

  private unanswered(neighbour: Neighbour, burst: Burst): void {
    const { context, writer, link, traits } = this.parts;
    const { nowMs } = context.timers;
    neighbour.unanswered(nowMs, this.turns.contended && neighbour.heardAtMs !== undefined);
    writer.counters.unanswered++;
    this.flights.discount(neighbour.station);
    if (!seemsAbsent(neighbour)) return;
    const { burstMs, turnMs, verdictWaitMs, slotMs } = this.timing;
    const others = [...link.neighbours.values()].filter((other) => other !== neighbour);
    const absent = 1 + others.filter((other) => seemsAbsent(other) && other.askAtMs + burstMs > nowMs).length;
    // While there is other traffic, the wait for an answer costs as much as airtime does.
    const busy =
      this.turns.contended || others.some((other) => !seemsAbsent(other) && other.servedAtMs + 2 * burstMs > nowMs);
    const waitMs = busy ? turnMs + verdictWaitMs + 2 * slotMs : 0;
    const after = (framesMs: number): number =>
      nowMs +
      pauseMs(neighbour, nowMs, burstAirMs(traits, framesMs) + waitMs, absent) * (1 + context.random.fraction() / 4);
    const blind = burst.kind === "blind" && burst.lead === neighbour;
    if (blind) neighbour.blindAtMs = after(burst.airMs);
    neighbour.askAtMs = after(burst.kind === "question" ? burst.airMs : frameAirMs(traits, LIMITS.minMtu));
  }

  /** True while an answer is owed. */
  private answerInTurn(): boolean {
    const { context, traits } = this.parts;
    for (const exchange of this.occupancy.owed) {
      const dueAtMs = Math.max(this.answerer.dueAtMs(exchange), this.occupancy.clearAtMs);
      if (context.timers.nowMs < dueAtMs) context.timers.wakeAt(dueAtMs);
      if (context.timers.nowMs < dueAtMs || this.turns.carrierBusy) continue;
      if (this.transmitter.allows(frameAirMs(traits, LIMITS.minMtu))) this.answer(exchange);
      else {
        this.overdue.set(exchange.asker, exchange);
        this.duty?.awaitAirtime();
      }
      this.occupancy.answered(exchange, Math.max(this.transmitter.endAtMs, context.timers.nowMs));
    }
    return this.occupancy.owed.length > 0;
  }

  /** True while an answer is overdue. */
  private answerLate(): boolean {
    const [exchange] = this.overdue.values();
    if (!exchange) return false;
    const { context, traits, link } = this.parts;
    const frameMs = frameAirMs(traits, LIMITS.minMtu);
    link.resting = !this.transmitter.allows(frameMs);
    if (link.resting) this.duty?.awaitAirtime();
    if (link.resting || !this.turns.tryToAnnounce(link.crowd + 1, frameMs)) return true;
    exchange.reserveMs = 0;
    this.answer(exchange);
    this.occupancy.occupyUntil(this.transmitter.endAtMs);
    context.timers.wakeAt(this.transmitter.endAtMs);
    return true;
  }

  private answer(exchange: Exchange): void {
    this.overdue.delete(exchange.asker);
    this.transmit(this.answerer.compose(exchange, this.transmitter.allowanceMs(), () => this.want(exchange)));
  }

  /** The precedence of what we have to send. Multicast asks for the gap only if it is more urgent than the exchange. */
  private want({ precedence }: Exchange): number | undefined {
    const { next } = this.parts.caster;
    const cast =
      next && next.precedence < precedence && this.parts.caster.readyAtMs(next) <= this.parts.context.timers.nowMs
        ? next.precedence
        : undefined;
    return this.choose(cast)?.precedence ?? cast;
  }

  /** The most urgent work, and among equals that of the station which has waited longest. */
  private choose(above = Infinity): Work | undefined {
    const { context, supply, links, link } = this.parts;
    const granted = this.turns.reserved ? this.sent?.burst.lead : undefined;
    for (const precedence of PRECEDENCE_RANKS.filter((rank) => rank < above)) {
      let lead: Neighbour | undefined;
      for (const station of supply.stations(precedence)) {
        if (!links.serves(link, station)) continue;
        const neighbour = link.about(station);
        const due = this.dueAtMs(neighbour, precedence) <= context.timers.nowMs;
        if (due && (!lead || neighbour === granted || (lead !== granted && neighbour.servedAtMs < lead.servedAtMs)))
          lead = neighbour;
      }
      if (lead) return { lead, precedence };
    }
    return undefined;
  }

  private dueAtMs({ station, silent, askAtMs }: Neighbour, precedence: number): number {
    return silent || this.isNewFlash(station, precedence) ? -Infinity : askAtMs;
  }

  /** A flash message is tried at once, however long its station has been away. */
  private isNewFlash(station: number, precedence: number): boolean {
    return precedence === 0 && this.parts.supply.canDraw(station, precedence, this.sizing.terms);
  }

  private begin(): void {
    const { context, supply, traits, link } = this.parts;
    const work = this.choose();
    for (const precedence of PRECEDENCE_RANKS.filter((rank) => rank <= (work?.precedence ?? Infinity))) {
      for (const station of supply.stations(precedence)) {
        const dueAtMs = this.dueAtMs(link.about(station), precedence);
        if (context.timers.nowMs < dueAtMs && this.parts.links.serves(link, station)) context.timers.wakeAt(dueAtMs);
      }
    }
    link.resting = false;
    if (!work) {
      this.gatheringSinceMs = undefined;
      return this.turns.grant(undefined);
    }
    const { lead, precedence } = work;
    const held = this.flights.legs(lead.station, precedence);
    if (held.length === 0) {
      this.gatheringSinceMs ??= context.timers.nowMs;
      const { gatherMs, exchangeMs } = this.timing;
      const gatheredAtMs = Math.min(supply.lastWorkAtMs + gatherMs, this.gatheringSinceMs + exchangeMs);
      if (context.timers.nowMs < gatheredAtMs) return context.timers.wakeAt(gatheredAtMs);
    }
    const undrawn = supply.canDraw(lead.station, precedence, this.sizing.terms);
    const quotaMs = this.flights
      .launchAll(lead.station, precedence)
      .map((flight) => sum(flight.quotaFor([lead.station])) * frameAirMs(traits, flight.itemBytes));
    const airMs = undrawn && held.length > 0 ? this.timing.burstMs : sum(quotaMs);
    link.resting = !this.transmitter.allows(frameAirMs(traits, this.sizing.largestFrameBytes));
    if (link.resting) return this.duty?.awaitAirtime();
    if (!this.turns.tryToBegin({ precedence, failures: lead.silent ? 0 : lead.failures, airMs })) return;
    this.gatheringSinceMs = undefined;
    this.open(work, true);
  }

  private open({ lead: { station }, precedence }: Work, mayReserve: boolean): void {
    const lead = this.parts.link.ensureNeighbour(station);
    const { exchangeMs, burstMs } = this.timing;

    const kind = this.kindFor(lead, precedence);
    // One lost answer is ordinary. When whole bursts keep vanishing, shorter ones waste less.
    const dataMs = Math.max(
      burstMs / 2 ** Math.max((this.burstsLost.get(lead) ?? 0) - 1, 0),
      OPEN_ABOVE_EXCHANGES * exchangeMs,
    );
    const limitMs = Math.min(kind === "blind" ? BLIND_EXCHANGES * exchangeMs : dataMs, burstMs);
    const burst = new Burst(
      this.parts,
      this.flights,
      this.sizing,
      lead,
      precedence,
      kind,
      limitMs,
      (this.burstsLost.get(lead) ?? 0) > 0,
    );
    const airMs = burst.prepare();
    lead.servedAtMs = this.parts.context.timers.nowMs;
    if (airMs === 0) return this.parts.context.timers.wakeAt(this.parts.context.timers.nowMs + this.timing.gatherMs);
    const mayOpen = mayReserve && this.turns.contended && !this.turns.reserved && burst.asked.length > 0;
    const wantedMs = kind === "question" && mayOpen ? burst.planDataMs() : airMs;
    const dataAirMs = Math.min(wantedMs, this.transmitter.allowanceMs() - exchangeMs);
    if (
      mayOpen &&
      kind !== "blind" &&
      dataAirMs > (kind === "question" ? exchangeMs : OPEN_ABOVE_EXCHANGES * exchangeMs) * burst.asked.length
    ) {
      burst.kind = "question";
      burst.reserveMs = dataAirMs;
    }
    this.sent = undefined;
    this.burst = burst;
  }

  private kindFor(lead: Neighbour, precedence: number): BurstKind {
    const oneLostAnswer = lead.failures === 1 && lead.answeredAtMs !== undefined && !this.turns.contended;
    if (lead.failures === 0 || lead.silent || oneLostAnswer) return "data";
    const blindDue =
      lead.failures > ORDINARY_FAILURES && seemsAbsent(lead) && lead.blindAtMs <= this.parts.context.timers.nowMs;
    return blindDue || this.isNewFlash(lead.station, precedence) ? "blind" : "question";
  }

  private feed(): void {
    while (this.burst && this.parts.context.timers.nowMs >= this.transmitter.roomAtMs) {
      const urgent = this.burst.airMs + this.burst.lentMs > 0 ? this.choose(this.burst.precedence) : undefined;
      if (urgent) this.open(urgent, false);
      const { burst } = this;
      if (this.castWithin(burst)) continue;
      const frame = burst.takeFrame(Math.min(this.transmitter.allowanceMs(), this.transmitter.keyUpLeftMs()));
      if (frame) this.transmit([frame]);
      if (!frame || burst.ended) this.end(burst, frame !== undefined);
    }
  }

  /** A burst that broke off had promised more, so nobody will answer it soon. */
  private end(burst: Burst, finished: boolean): void {
    const { precedence, more, reserveMs } = burst;
    const exchange = new Exchange(
      this.timing,
      this.parts.directory.self,
      finished ? burst.asked : [],
      precedence,
      more,
      this.transmitter.endAtMs,
    );
    exchange.reserveMs = reserveMs;
    this.turns.follow(exchange);
    this.sent = { burst, exchange, over: false, dueAtMs: exchange.endAtMs };
    this.burst = undefined;
    if (!finished) this.parts.context.timers.wakeAt(this.parts.context.timers.nowMs + this.timing.gatherMs);
  }

  private transmit(frames: Outgoing[]): void {
    const { writer, traits } = this.parts;
    const sealed: Uint8Array[] = [];
    let airtimeMs = 0;
    for (const frame of frames) {
      // A frame that is sealed has a number, and neighbours would count it as lost.
      const bytes = HOP_SEAL_BYTES + encodeFrame(frame).length;
      if (frameAirMs(traits, bytes) > this.transmitter.allowanceMs()) break;
      airtimeMs += this.transmitter.give(bytes);
      sealed.push(writer.seal(frame));
    }
    writer.transmit(sealed, undefined, airtimeMs);
  }
}

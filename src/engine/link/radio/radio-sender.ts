import { LIMITS } from "../../../../protocol/api/limits.js";
import { isCall } from "../../../../protocol/frame.js";
import type { LinkEvent } from "../../../../protocol/link-event.js";
import { sum } from "../../base/index.js";
import type { HopResult } from "../../custody/index.js";
import { NEWLY_UP } from "../crowd.js";
import { Flights } from "../flights.js";
import { BLANK_FRAME, sealedBytes, type Outgoing } from "../frame-writer.js";
import type { Hearing, Pace, Sender, SenderParts, Urgency } from "../sender.js";
import { AnswerWait } from "./answer-wait.js";
import { BurstPlanner } from "./burst-planner.js";
import type { Burst } from "./burst.js";
import { ChannelOccupancy } from "./channel-occupancy.js";
import { takeLeaders } from "./leaders.js";
import { LossWatch } from "./loss-watch.js";
import { RadioAnswerer } from "./radio-answerer.js";
import { RadioFrameSizing } from "./radio-frame-sizing.js";
import type { RadioParts } from "./radio-parts.js";
import { Transmitter } from "./transmitter.js";
import { Turns } from "./turns.js";

/** A burst of multicast is at most this share of the longest burst. */
const MULTICAST_SHARE = 1 / 6;
/** A parcel for a group needs two frames in front of it. */
const MIN_MULTICAST_FRAMES = 3;
const PROMPT_SLOTS = 2;
/** A backlog of multicast goes in front of parcels of its own precedence this many times in a row, and then waits for them. */
const MAX_OVERTAKINGS = 2;

/** How frames that nobody answers get the channel: in a key-up of their own, or in front of a burst's next frame. */
type Access = "alone" | "leading";

/** Sends on a shared half-duplex channel: a burst, then the answers in turn, then a gap for others. */
export class RadioSender implements Sender {
  readonly flights: Flights;
  private readonly parts: RadioParts;
  private readonly wait: AnswerWait;
  private readonly losses: LossWatch;
  private readonly planner: BurstPlanner;
  private readonly answerer: RadioAnswerer;
  /** The burst that is on air, of legs or of multicast. It goes frame by frame, so that urgent work can take over. */
  private burst: Burst | undefined;
  private multicasting: { access: Access; framesLeft: number; precedence: number } | undefined;
  private overtakings = 0;
  /** A random fraction, so that beacons which wait for the same idle time do not collide. */
  private patience: number;
  /** How long the channel is kept for a reply after our last announcement, until the radio has reported that. */
  private replyMs = 0;
  private readonly upAtMs: number;
  private readonly maxMulticastFrames: number;

  constructor(parts: SenderParts & Pick<RadioParts, "duty">) {
    const { timers, random, channel } = parts;
    const sizing = new RadioFrameSizing(parts);
    const turns = new Turns(parts);
    const transmitter = new Transmitter(parts, parts.duty);
    const flights = (this.flights = new Flights(parts, parts.writer, sizing));
    this.parts = { sizing, flights, transmitter, turns, occupancy: new ChannelOccupancy(parts, turns), ...parts };
    this.wait = new AnswerWait(this.parts);
    this.losses = new LossWatch(this.parts);
    this.planner = new BurstPlanner(this.parts, this.wait);
    this.answerer = new RadioAnswerer(this.parts, this.planner);
    this.patience = random.fraction();
    this.upAtMs = timers.nowMs;
    const frames = Math.ceil((MULTICAST_SHARE * channel.burstMs) / channel.airMs(channel.maxFrameBytes));
    this.maxMulticastFrames = Math.max(frames, MIN_MULTICAST_FRAMES);
  }

  heard(hearing: Hearing): HopResult[] {
    const { directory, link, turns } = this.parts;
    const { neighbour, frame, atMs, echo } = hearing;
    this.losses.heard(hearing);
    if (frame.asked.includes(directory.self)) this.answerer.askedBy(neighbour.station, frame);
    if (turns.isContended) link.contendedAtMs = atMs;
    this.wait.heard(hearing);
    return echo === undefined ? [] : this.flights.answered(neighbour, frame.items, echo);
  }

  carrier(isBusy: boolean, atMs: number): void {
    this.parts.occupancy.carrier(isBusy, atMs);
  }

  sent({ frame, keyedMs }: LinkEvent & { kind: "sent" }, atMs: number): void {
    const { transmitter, occupancy } = this.parts;
    const isKnown = transmitter.sent(frame, keyedMs, atMs);
    if (!isKnown) return;
    this.wait.sent();
    if (transmitter.unsent.isAwaited) return;
    occupancy.occupyUntil(transmitter.endAtMs + this.replyMs);
    this.replyMs = 0;
  }

  /** More frames follow a continuation, whoever sent it. */
  heardUnopened(bytes: number, atMs: number): void {
    const { channel, turns } = this.parts;
    turns.busy(-Infinity, Math.max(turns.quietAtMs, atMs + 2 * channel.airMs(bytes)));
  }

  pull(): void {
    const { timers, transmitter, occupancy } = this.parts;
    transmitter.unsent.advance();
    this.losses.advance();
    this.feedMulticast();
    if (!this.isOnAir) {
      this.wait.advance();
      this.burst = this.answerer.answerInTurn();
    }
    if (!this.isOnAir) {
      if (occupancy.owed.length > 0 || this.wait.isWaiting || transmitter.isLate) return;
      const [overdue] = this.answerer.overdue.values();
      if (overdue) return this.answerer.answerLate(overdue);
      this.beginMulticast();
    }
    if (!this.isOnAir) this.beginBurst();
    this.feedBurst();
    this.wait.advance();
    if (this.isOnAir) timers.wakeAt(transmitter.roomAtMs);
  }

  tryToAnnounce(urgency: Urgency, takeFrames: () => Outgoing[]): boolean {
    const { random, channel, transmitter, occupancy } = this.parts;
    const access = this.tryToAccess(urgency);
    if (!access) return false;
    const frames = this.fitting(takeFrames(), this.followingMs(access));
    transmitter.transmit(frames);
    const asks = frames.some(({ asked }) => asked.length > 0);
    // The reply to a call must not be taken for a late answer to the last burst.
    if (asks || frames.some(isCall)) this.wait.cancel();
    this.replyMs = asks && access === "alone" ? channel.turnMs : 0;
    if (access === "alone") occupancy.occupyUntil(transmitter.endAtMs + this.replyMs);
    this.patience = random.fraction();
    return true;
  }

  stop(): void {
    const { channel, multicast, transmitter, occupancy } = this.parts;
    this.burst = this.multicasting = undefined;
    this.wait.cancel();
    transmitter.unsent.stopWaiting();
    multicast.share.rest(channel);
    this.answerer.overdue.clear();
    occupancy.forgetOwed();
    occupancy.occupyUntil(transmitter.endAtMs);
  }

  pace(station: number): Pace {
    const { channel, link, sizing, turns } = this.parts;
    const { exchangeMs, burstMs, dutyCycle } = channel;
    const frameBytes = sizing.frameBytes([station]);
    const payloadBytes = frameBytes - sizing.overheadBytes([station]) - 18;
    const share =
      (1 - link.about(station).loss.share) * (burstMs / (burstMs + exchangeMs + turns.gapMs)) * (dutyCycle?.share ?? 1);
    const bytesPerMs = (share * payloadBytes) / channel.airMs(frameBytes);
    return { roundTripMs: exchangeMs + this.wait.slackMs, bytesPerMs };
  }

  private get isOnAir(): boolean {
    return this.burst !== undefined || this.multicasting !== undefined;
  }

  /** Gets the channel for frames that nobody answers. Undefined while they must wait. */
  private tryToAccess(urgency: Urgency, reportedAtMs?: number): Access | undefined {
    const { channel, link, transmitter, turns, occupancy } = this.parts;
    transmitter.unsent.advance();
    this.wait.advance();
    const isUrgent = urgency === "urgent";
    const mustWait = this.isOnAir
      ? !isUrgent || link.emcon
      : this.wait.isWaiting || occupancy.owed.length > 0 || transmitter.isLate;
    if (mustWait || (!isUrgent && this.answerer.overdue.size > 0)) return undefined;
    if (!transmitter.allows(Math.min(channel.maxFrameBytes, 3 * LIMITS.minMtu))) {
      this.parts.duty?.awaitAirtime();
      return undefined;
    }
    // In front of a burst that has the channel already, the frames need no key-up and meet no contender.
    if (this.isOnAir) return "leading";
    const access = turns.isReserved && this.planner.choose() ? "leading" : "alone";
    const hasTurn =
      access === "leading"
        ? turns.tryAfterQuiet(0)
        : reportedAtMs === undefined
          ? this.tryAlone(urgency)
          : turns.tryToReport(reportedAtMs);
    return hasTurn ? access : undefined;
  }

  private tryAlone(urgency: Urgency): boolean {
    const { timers, channel, directory, linkRouter, turns } = this.parts;
    const frameMs = channel.airMs(channel.maxFrameBytes);
    const unheard = timers.nowMs < this.upAtMs + NEWLY_UP.ms ? Math.min(directory.size, NEWLY_UP.crowd) : 0;
    const crowd = Math.max(linkRouter.crowd + 1, unheard);
    if (urgency === "urgent") return turns.tryToAnnounce(0, frameMs);
    if (urgency === "prompt") return turns.tryToAnnounce(Math.min(crowd, PROMPT_SLOTS), undefined);
    if (urgency === "normal")
      return turns.tryToAnnounce(crowd * (turns.isContended && this.planner.choose() ? crowd : 1), frameMs);
    // The wait is long enough to hear the first frame of any station that began after the last exchange.
    const idleMs =
      channel.leadMs + (channel.carrierSense ? frameMs : 0) + (2 + this.patience * (crowd + 1)) * channel.slotMs;
    const isIdle = turns.tryAfterQuiet(idleMs + (turns.isContended ? crowd * channel.slotMs : 0));
    return isIdle && this.planner.choose()?.lead.failures !== 0;
  }

  /** The airtime of a frame, with its head as long as it gets in a burst of multicast or beacons. */
  private airMsOf(frame: Outgoing): number {
    return this.parts.channel.airMs(sealedBytes({ ...frame, remainingMs: 10_000 }));
  }

  /** The airtime that follows frames which nobody answers. */
  private followingMs(access: Access): number {
    const { channel } = this.parts;
    return access === "leading" ? 2 * channel.airMs(channel.maxFrameBytes) : 0;
  }

  /** The first frames that fit in the duty cycle and in `limitMs`. Each says how long the rest will take. */
  private fitting(frames: Outgoing[], followingMs: number, limitMs = Infinity): Outgoing[] {
    const { transmitter } = this.parts;
    const allowanceMs = Math.min(transmitter.allowanceMs, limitMs);
    let totalMs = 0;
    const endsMs = frames.map((frame) => (totalMs += this.airMsOf(frame))).filter((endMs) => endMs <= allowanceMs);
    return endsMs.map((endMs, at) => ({ ...frames[at]!, remainingMs: endsMs.at(-1)! - endMs + followingMs }));
  }

  private beginMulticast(): void {
    const { timers, multicast, transmitter, turns } = this.parts;
    const { next } = multicast;
    if (next && timers.nowMs < next.dueAtMs) return timers.wakeAt(next.dueAtMs);
    if (!next || this.planner.choose(next.precedence)) return;
    // The pause that multicast's share leaves can be shorter than the wait for a turn.
    const isBacklog = next.reportedAtMs === undefined && (next.isHeldUp || next.dueAtMs < transmitter.endAtMs);
    const overtakes = isBacklog && this.planner.choose(next.precedence + 1);
    if (overtakes && this.overtakings >= MAX_OVERTAKINGS) return;
    const isPatient = next.precedence === BLANK_FRAME.precedence && next.reportedAtMs === undefined;
    const hasGap = !isPatient || turns.tryToFindGap(next.dueAtMs);
    if (!hasGap) return;
    // Several relays may have the same parcel, and would collide in slot 0.
    const isUrgent = next.precedence === 0 || (next.isOwn && turns.outranks(next.precedence));
    // Multicast that falls due on a quiet channel has had its random wait. What was held up must draw a slot.
    const isFresh = (next.dueAtMs >= turns.quietAtMs || turns.isAwaitingGap) && !next.isHeldUp && !turns.isContended;
    const drawn = next.precedence < BLANK_FRAME.precedence ? "prompt" : "normal";
    const access = this.tryToAccess(
      isUrgent || isFresh ? "urgent" : drawn,
      next.isHeldUp ? undefined : next.reportedAtMs,
    );
    this.multicasting = access && { access, framesLeft: this.maxMulticastFrames, precedence: 0 };
    if (access && overtakes) this.overtakings++;
    this.feedMulticast();
  }

  private feedMulticast(): void {
    const { timers, channel, multicast, transmitter, occupancy } = this.parts;
    while (this.multicasting && timers.nowMs >= transmitter.roomAtMs) {
      const { access, framesLeft, precedence } = this.multicasting;
      const demand = this.planner.choose();
      const displaces = (multicast.next?.precedence ?? Infinity) < precedence;
      const lowest = Math.min(demand?.precedence ?? Infinity, displaces ? precedence : Infinity);
      const prepared = multicast.prepare(channel, framesLeft, lowest, displaces);
      const [frame, following] = this.fitting(prepared, this.followingMs(access));
      if (frame) {
        transmitter.transmit([frame]);
        multicast.sent(channel, frame, true);
        if (access === "alone") occupancy.occupyUntil(transmitter.endAtMs);
      }
      this.multicasting = following && { access, framesLeft: framesLeft - 1, precedence: following.precedence };
      if (following) continue;
      multicast.share.rest(channel);
      if (prepared.length === 0 && demand) this.burst = this.planner.open(demand, false);
      else if (prepared.length > 0 && !frame) this.parts.duty?.awaitAirtime();
      else if (multicast.next) timers.wakeAt(transmitter.endAtMs);
    }
  }

  private beginBurst(): void {
    const burst = (this.burst = this.planner.tryToBegin());
    const leaders = burst ? takeLeaders(this.parts, burst) : [];
    if (!burst || leaders.length === 0) return;
    // A station that hears only these frames must keep quiet for the answer too.
    this.parts.transmitter.transmit(this.fitting(leaders, burst.plannedMs + this.parts.channel.exchangeMs));
    burst.lentMs += sum(leaders.map((frame) => this.airMsOf(frame)));
  }

  private feedBurst(): void {
    const { timers, channel, transmitter } = this.parts;
    while (this.burst && timers.nowMs >= transmitter.roomAtMs) {
      const urgent = this.burst.hasBegun ? this.planner.choose(this.burst.precedence) : undefined;
      const burst = (this.burst = (urgent && this.planner.open(urgent, false)) ?? this.burst);
      const isLent = this.lendFrame(burst);
      if (isLent) continue;
      const frame = burst.takeFrame(Math.min(transmitter.allowanceMs, transmitter.keyUpLeftMs));
      if (frame) {
        transmitter.transmit([frame]);
        this.parts.multicast.share.occupied(frame.precedence, this.airMsOf(frame));
      } else timers.wakeAt(timers.nowMs + channel.gatherMs);
      if (frame && !burst.isEnded) continue;
      this.wait.begin(burst, !frame);
      this.overtakings = 0;
      this.burst = undefined;
    }
  }

  /** Gives the burst's next frame to more urgent multicast, or to flash whose pause is over. Returns whether it did. */
  private lendFrame(burst: Burst): boolean {
    const { channel, multicast, transmitter } = this.parts;
    const { next } = multicast;
    if (!next || burst.reserveMs > 0) return false;
    const displaces = next.precedence < burst.precedence;
    if (!displaces && next.precedence > 0) return false;
    // The burst keeps room for a last frame, which asks for the answers.
    const roomMs = Math.min(burst.leftMs, transmitter.keyUpLeftMs) - channel.airMs(channel.maxFrameBytes);
    const prepared = multicast.prepare(channel, this.maxMulticastFrames, next.precedence, displaces);
    const [frame] = this.fitting(prepared.slice(0, 1), this.followingMs("leading"), burst.hasBegun ? roomMs : Infinity);
    if (!frame) return false;
    transmitter.transmit([frame]);
    burst.lentMs += this.airMsOf(frame);
    multicast.sent(channel, frame, !displaces);
    multicast.share.rest(channel);
    return true;
  }
}

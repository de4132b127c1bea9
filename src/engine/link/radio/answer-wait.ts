import { burstAirMs } from "../../../../protocol/airtime.js";
import { LIMITS } from "../../../../protocol/api/limits.js";
import { isAnswer } from "../../../../protocol/frame.js";
import type { Neighbour } from "../../neighbours/index.js";
import type { Hearing } from "../sender.js";
import type { Burst } from "./burst.js";
import { isShortBurst, Exchange } from "./exchange.js";
import { CLEAN_LOSS, lateVerdictMs } from "./late-verdict.js";
import type { RadioParts } from "./radio-parts.js";
import { RetryPause } from "./retry-pause.js";

/** On a channel that loses nothing, an answer is given this many more waits for a clear channel. */
const PATIENT_ACCESSES = 6;
/** The shares of the channel for all absent stations: for questions, and for blind data. They shrink to those over a minute. */
const ABSENT = { questions: 0.003, blind: 0.004, shrinkMs: 60_000, maxIdlePauseMs: 300_000 };
/** For this long, failures on a crowded channel are taken for collisions. */
const MAX_EXCUSED_MS = 180_000;

/** Waits for the answers to our last burst, and backs off from the stations that give none. */
export class AnswerWait {
  /** How much later than estimated the answers have been coming. Modems delay, and bit rates are nominal. */
  slackMs = 0;
  /** Our last burst, from its end until the next one begins. */
  last: { burst: Burst; exchange: Exchange; isOver: boolean; dueAtMs: number } | undefined;
  /** How many bursts of data in a row each station has not answered, whatever became of the questions between them. */
  readonly burstsLost = new WeakMap<Neighbour, number>();
  readonly retryPause: RetryPause;
  /** The radio has yet to say that the last burst has left, so no answer is due. */
  private isUnsent = false;

  constructor(private readonly parts: RadioParts) {
    this.retryPause = new RetryPause(parts);
  }

  get isWaiting(): boolean {
    return this.last?.isOver === false;
  }

  /** A burst that broke off had promised more, so nobody will answer it soon. */
  begin(burst: Burst, isBrokenOff: boolean): void {
    const { channel, directory, transmitter, turns } = this.parts;
    const asked = isBrokenOff ? [] : burst.asked;
    // The margin is for the two ends' reckonings of the airtime, which differ by rounding.
    const isShort = isShortBurst(channel, 0.9 * burst.airMs);
    const exchange = new Exchange(channel, directory.self, { ...burst, asked, isShort }, transmitter.endAtMs);
    turns.follow(exchange);
    this.last = { burst, exchange, isOver: false, dueAtMs: exchange.endAtMs };
    this.isUnsent = transmitter.unsent.isAwaited;
  }

  /** The radio has reported a frame. */
  sent(): void {
    const { transmitter } = this.parts;
    if (this.last && this.isUnsent) this.last.exchange.burstEndMs = transmitter.endAtMs;
    this.isUnsent &&= transmitter.unsent.isAwaited;
  }

  /** Forgets the last burst, so that no later answer is taken for an answer to it. */
  cancel(): void {
    this.last = undefined;
  }

  heard(hearing: Hearing): void {
    const { channel, directory, writer, transmitter, occupancy } = this.parts;
    const { frame, atMs, echo } = hearing;
    const { last } = this;
    const isOurs =
      last && isAnswer(frame) && frame.told[0] === directory.self && (echo ?? Infinity) >= last.burst.firstFrame;
    const isFirst = last?.exchange.answered.size === 0;
    const endsAtMs = occupancy.heard(hearing, isOurs ? last.exchange : undefined);
    if (isOurs) {
      if (isFirst) this.retryPause.answered();
      transmitter.answered(atMs, echo === writer.nextFrame - 1);
      if (last.isOver) this.slackMs = Math.min(this.slackMs + Math.max(atMs - last.dueAtMs, 0), channel.burstMs);
      else this.slackMs *= 0.99;
    } else {
      const delayMs = transmitter.deferTo(atMs, endsAtMs);
      last?.exchange.postpone(delayMs);
    }
  }

  /** Ends the wait if no more answers can come. */
  advance(): void {
    const { last } = this;
    if (!last || last.isOver) return;
    const { timers, channel, link, linkRouter, flights, transmitter, turns, occupancy } = this.parts;
    const { exchange, burst } = last;
    const { isComplete, order, answered } = exchange;
    // Until something is heard or the radio says, it is not known how long that waited for the channel.
    const ownWaitMs = answered.size > 0 || channel.saysSent ? 0 : channel.accessMs;
    const isClean = burst.lead.failures === 0 && burst.lead.loss.share < CLEAN_LOSS;
    const patienceMs = isClean
      ? PATIENT_ACCESSES * channel.accessMs + lateVerdictMs(this.parts, exchange, burst.lead.station)
      : 0;
    last.dueAtMs = exchange.endAtMs + (isComplete ? 0 : this.slackMs + ownWaitMs + patienceMs);
    // The gap after the answers must also be a gap for a station that cannot hear them.
    const needsGap = exchange.more && exchange.reserveMs === 0 && order.length > 1 && turns.othersMayWant(exchange);
    const mayBeHidden = needsGap && !(isComplete && linkRouter.allHear(order));
    occupancy.occupyUntil(Math.max(last.dueAtMs, mayBeHidden ? exchange.latestEndAtMs : -Infinity));
    if (timers.nowMs < last.dueAtMs) return timers.wakeAt(last.dueAtMs);
    if (!isComplete && (turns.isCarrierBusy || (this.isUnsent && transmitter.unsent.isAwaited))) return;
    last.isOver = true;
    // A station with more to send competes for a place in the queue of slots, which a pause would make it miss.
    const isUnanswered = order.length > 0 && answered.size === 0;
    if (isUnanswered && !exchange.more && !burst.lead.seemsAbsent) this.retryPause.unanswered(burst.lead.station);
    for (const neighbour of order.map((station) => link.ensureNeighbour(station))) {
      const hasAnswered = answered.has(neighbour.station);
      if (burst.kind === "data" && burst.hasSentData)
        this.burstsLost.set(neighbour, hasAnswered ? 0 : (this.burstsLost.get(neighbour) ?? 0) + 1);
      if (hasAnswered) flights.review(neighbour, burst.firstFrame);
      else this.backOff(neighbour, burst);
    }
  }

  private backOff(neighbour: Neighbour, burst: Burst): void {
    const { timers, random, channel, writer, link, flights, turns } = this.parts;
    const { nowMs } = timers;
    const mayHaveCollided = link.isCrowded(nowMs) && nowMs < neighbour.failingSinceMs + MAX_EXCUSED_MS;
    neighbour.unanswered(nowMs, turns.isContended || mayHaveCollided, link.isOvercrowded(nowMs));
    neighbour.tried(burst.lead.calledAtMs);
    writer.counters.unanswered++;
    flights.discount(neighbour.station);
    if (!neighbour.seemsAbsent) return;
    const { burstMs, turnMs, verdictWaitMs, slotMs } = channel;
    const others = [...link.neighbours.values()].filter((other) => other !== neighbour);
    // All absent stations share one allowance.
    const absent = 1 + others.filter((other) => other.seemsAbsent && other.askAtMs + burstMs > nowMs).length;
    const absentMs = nowMs - neighbour.failingSinceMs;
    const parts = (absent * Math.min(absentMs / ABSENT.shrinkMs, 1) ** 2) / channel.spareShare;
    const idlePauseMs = Math.min(absentMs / 20, ABSENT.maxIdlePauseMs);
    // While there is other traffic, the wait for an answer costs as much as airtime does.
    const isBusy =
      turns.isContended || others.some((other) => !other.seemsAbsent && other.calledAtMs + 2 * burstMs > nowMs);
    const waitMs = isBusy ? turnMs + verdictWaitMs + 2 * slotMs : 0;
    const drawRetry = (framesMs: number, share: number): number =>
      nowMs +
      Math.max((burstAirMs(channel, framesMs) + waitMs) * (parts / share), idlePauseMs) * (1 + random.fraction() / 4);
    const blindAtMs =
      burst.kind === "blind" && burst.lead === neighbour ? drawRetry(burst.airMs, ABSENT.blind) : undefined;
    const questionMs = burst.kind === "question" ? burst.airMs : channel.airMs(LIMITS.minMtu);
    neighbour.pause(drawRetry(questionMs, ABSENT.questions), blindAtMs);
  }
}

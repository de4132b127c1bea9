import { ANSWER_BYTES } from "../../../../protocol/airtime.js";
import { PRECEDENCE_RANKS, sum } from "../../base/index.js";
import type { Neighbour } from "../../neighbours/index.js";
import type { AnswerWait } from "./answer-wait.js";
import { Burst, type BurstOrder } from "./burst.js";
import type { RadioParts } from "./radio-parts.js";

/** On a contended channel, a burst longer than this many exchanges first reserves the channel with a short question. */
const RESERVE_ABOVE_EXCHANGES = 4;
const SHORT_EXCHANGES = 3;

/** A next hop that has legs at this precedence, or for which one could be drawn. */
export type Demand = Pick<BurstOrder, "lead" | "precedence">;

/** Decides which station a radio calls next, when, and with what kind of burst. */
export class BurstPlanner {
  private gatheringSinceMs: number | undefined;
  /** The last burst was cut short for a parcel that went ahead of a backlog. */
  private wasCutShort = false;

  constructor(
    private readonly parts: RadioParts,
    private readonly wait: AnswerWait,
  ) {}

  /** The most urgent demand that is due and outranks `above`. Among equals, the one that has waited longest. */
  choose(above = Infinity): Demand | undefined {
    if (this.parts.supply.isIdle) return undefined;
    const reserver = this.parts.turns.isReserved ? this.wait.last?.burst.lead : undefined;
    for (const precedence of PRECEDENCE_RANKS.slice(0, above)) {
      const due = this.leads(precedence).filter((lead) => this.dueAtMs(lead, precedence) <= this.parts.timers.nowMs);
      if (reserver && due.includes(reserver)) return { lead: reserver, precedence };
      const ahead =
        due.length > 1 && !this.wasCutShort ? due.find((lead) => this.hasAhead(lead, precedence)) : undefined;
      if (ahead) return { lead: ahead, precedence };
      if (due.length > 0) return { lead: due.reduce((a, b) => (b.calledAtMs < a.calledAtMs ? b : a)), precedence };
    }
    return undefined;
  }

  /** Opens a burst if one is due and it is our turn. If not, this arranges a step for when it may be. */
  tryToBegin(): Burst | undefined {
    const { timers, channel, supply, link, flights, sizing, transmitter, turns } = this.parts;
    const demand = this.choose();
    for (const rank of supply.isIdle ? [] : PRECEDENCE_RANKS.slice(0, (demand?.precedence ?? Infinity) + 1)) {
      const times = this.leads(rank).map((lead) => this.dueAtMs(lead, rank));
      timers.wakeAt(Math.min(...times.filter((atMs) => atMs > timers.nowMs)));
    }
    link.isResting = false;
    if (!demand) {
      this.gatheringSinceMs = undefined;
      turns.grant(undefined);
      return undefined;
    }
    const { lead, precedence } = demand;
    const hasLegs = flights.legs(lead.station, precedence).length > 0;
    if (!hasLegs) {
      this.gatheringSinceMs ??= timers.nowMs;
      const gatheredAtMs = Math.min(supply.lastWorkAtMs + channel.gatherMs, this.gatheringSinceMs + channel.exchangeMs);
      if (timers.nowMs < gatheredAtMs) return this.waitUntil(gatheredAtMs);
    }
    const launched = flights.launchAll(lead.station, precedence);
    const quotaMs = sum(
      launched.map((flight) => sum(flight.quotaFor([lead.station])) * channel.airMs(flight.itemBytes)),
    );
    const airMs = hasLegs && supply.canDraw(lead.station, precedence, sizing.terms) ? channel.burstMs : quotaMs;
    link.isResting = !transmitter.allows(channel.maxFrameBytes);
    if (link.isResting) this.parts.duty?.awaitAirtime();
    const hasTurn = link.isResting
      ? false
      : turns.tryToBegin({
          precedence,
          failures: lead.isSilent ? 0 : lead.failures,
          airMs,
          isOnward: this.isOnward(demand),
        });
    if (!hasTurn) return undefined;
    this.gatheringSinceMs = undefined;
    return this.open(demand, true);
  }

  /** Opens a burst to follow our answer in the same key-up, if the next demand is a short reply or parcels to pass on. */
  tryToFollowAnswer(asker: number): Burst | undefined {
    const { supply, flights, sizing } = this.parts;
    const demand = this.choose();
    if (!demand || this.wait.isWaiting) return undefined;
    const { precedence } = demand;
    const isReply = demand.lead.station === asker && supply.hasNewReply(asker, precedence, sizing.terms);
    // Only a sealed parcel shows how long the reply is.
    if (isReply) flights.draw(asker, precedence, sizing.terms);
    return (isReply ? this.isShort(demand) : this.isOnward(demand)) ? this.open(demand, false) : undefined;
  }

  /** Makes a burst for a station that has the channel. Undefined if there turns out to be nothing to send. */
  open({ lead: { station }, precedence }: Demand, mayReserve: boolean): Burst | undefined {
    const { timers, channel, link, supply, sizing, transmitter, turns } = this.parts;
    const { exchangeMs, burstMs } = channel;
    const lead = link.ensureNeighbour(station);
    const kind = this.kindFor(lead, precedence);
    const lost = this.wait.burstsLost.get(lead) ?? 0;
    // One lost answer is normal. When whole bursts keep being lost, shorter ones waste less.
    const dataMs = Math.max(burstMs / 2 ** Math.max(lost - 1, 0), RESERVE_ABOVE_EXCHANGES * exchangeMs);
    const hasAhead = kind === "data" && supply.drawAhead(station, precedence, sizing.terms);
    // Its receipt comes only after the burst. Every other burst is still whole, so that the backlog goes on.
    this.wasCutShort = hasAhead && !this.wasCutShort;
    const isShort = kind === "blind" || this.wasCutShort;
    const limitMs = Math.min(isShort ? SHORT_EXCHANGES * exchangeMs : dataMs, burstMs);
    const burst = new Burst(this.parts, { lead, precedence, kind, limitMs, followsLoss: lost > 0 });
    const airMs = burst.prepare();
    lead.called(timers.nowMs);
    if (airMs === 0) return this.waitUntil(timers.nowMs + channel.gatherMs);
    if (mayReserve && turns.isContended && !turns.isReserved && burst.asked.length > 0 && kind !== "blind") {
      const wantedMs = kind === "question" ? burst.planDataMs() : airMs;
      const reserveMs = Math.min(wantedMs, transmitter.allowanceMs - exchangeMs);
      // A question may carry a small parcel itself, which leaves nothing to reserve for.
      const exchangesMs = exchangeMs * burst.asked.length;
      const minMs = kind === "question" ? airMs + exchangesMs : RESERVE_ABOVE_EXCHANGES * exchangesMs;
      if (reserveMs > minMs) [burst.kind, burst.reserveMs] = ["question", reserveMs];
    }
    this.wait.cancel();
    return burst;
  }

  private waitUntil(atMs: number): undefined {
    this.parts.timers.wakeAt(atMs);
  }

  private leads(precedence: number): Neighbour[] {
    const { supply, links, link } = this.parts;
    return [...supply.hops(precedence)].filter((hop) => links.tries(link, hop)).map((hop) => link.about(hop));
  }

  private dueAtMs(lead: Neighbour, precedence: number): number {
    if (lead.isSilent || this.hasNewFlash(lead, precedence)) return -Infinity;
    return Math.max(lead.askAtMs, this.wait.retryPause.endsAtMs(lead, precedence));
  }

  /** Whether a parcel has just come to be relayed, and little waits for its next hop. */
  private isOnward(demand: Demand): boolean {
    const legs = this.parts.flights.legs(demand.lead.station, demand.precedence);
    return legs.some(({ parcel }) => parcel.isRelayed && !parcel.wasTried) && this.isShort(demand);
  }

  /** Whether all that waits for the next hop is no longer than an answer. */
  private isShort({ lead: { station }, precedence }: Demand): boolean {
    const { supply, flights, sizing } = this.parts;
    const waitingBytes = sum(flights.legs(station, precedence).map(({ bytes }) => bytes.length));
    return waitingBytes <= ANSWER_BYTES && !supply.canDraw(station, precedence, sizing.terms);
  }

  /** Whether a few messages would go ahead of another application's backlogs, to a station that answers. */
  private hasAhead({ station, failures }: Neighbour, precedence: number): boolean {
    return failures === 0 && this.parts.supply.canDrawAhead(station, precedence);
  }

  /** A flash message is tried at once, however long its station has been away. */
  private hasNewFlash({ station }: Neighbour, precedence: number): boolean {
    return precedence === 0 && this.parts.supply.canDraw(station, precedence, this.parts.sizing.terms);
  }

  private kindFor(lead: Neighbour, precedence: number): BurstOrder["kind"] {
    const { timers, link, turns } = this.parts;
    const isAlone = !turns.isContended && !link.isCrowded(timers.nowMs);
    const isOneLostAnswer = lead.failures === 1 && lead.answeredAtMs !== undefined && isAlone;
    if (lead.failures === 0 || lead.isSilent || isOneLostAnswer) return "data";
    const isBlindDue = lead.seemsAbsent && lead.blindAtMs <= timers.nowMs;
    return isBlindDue || this.hasNewFlash(lead, precedence) ? "blind" : "question";
  }
}

import { ANSWER_BYTES } from "../../../../protocol/airtime.js";
import { LIMITS } from "../../../../protocol/api/limits.js";
import { frameOverhead, itemBytes, type Frame, type Item } from "../../../../protocol/frame.js";
import { sum } from "../../base/index.js";
import { BLANK_FRAME } from "../frame-writer.js";
import type { BurstPlanner } from "./burst-planner.js";
import type { Burst } from "./burst.js";
import type { Exchange } from "./exchange.js";
import { lateVerdictMs } from "./late-verdict.js";
import type { RadioParts } from "./radio-parts.js";

/** The bytes that an answer keeps free for `want`, `loss` and `reserve`. */
const FLAGS_BYTES = 14;

/** Sends this station's answers on a radio: acknowledgements, and any receipts that fit beside them as riders. */
export class RadioAnswerer {
  /** The answers that the duty cycle had no room for in their turn, by asker. They go before anything of our own. */
  readonly overdue = new Map<number, Exchange>();
  /** Riders are not acknowledged. They are kept until the asker's next burst shows whether it heard them. */
  private readonly riders = new Map<number, Uint8Array[]>();

  constructor(
    private readonly parts: RadioParts,
    private readonly planner: BurstPlanner,
  ) {}

  askedBy(station: number, frame: Frame): void {
    if (!frame.repeat) this.riders.delete(station);
  }

  /** Sends the answers whose turn has come. Returns a burst that is to follow in the same key-up. */
  answerInTurn(): Burst | undefined {
    const { timers, transmitter, turns, occupancy } = this.parts;
    let onward: Burst | undefined;
    for (const exchange of occupancy.owed) {
      const dueAtMs = this.mayQueue(exchange) ? timers.nowMs : Math.max(this.dueAtMs(exchange), occupancy.clearAtMs);
      if (timers.nowMs < dueAtMs) timers.wakeAt(dueAtMs);
      if (timers.nowMs < dueAtMs || turns.isCarrierBusy) continue;
      if (transmitter.allows(LIMITS.minMtu)) {
        const isLast = occupancy.owed.length === 1 && exchange.order.length === 1 && !exchange.more;
        onward = isLast ? this.planner.tryToFollowAnswer(exchange.asker) : undefined;
        this.answer(exchange, onward?.plannedMs);
      } else {
        this.overdue.set(exchange.asker, exchange);
        this.parts.duty?.awaitAirtime();
      }
      occupancy.answered(exchange, Math.max(transmitter.endAtMs, timers.nowMs));
    }
    return onward;
  }

  /** Sends an overdue answer when the duty cycle and the channel allow. */
  answerLate(exchange: Exchange): void {
    const { timers, channel, link, linkRouter, transmitter, turns, occupancy } = this.parts;
    link.isResting = !transmitter.allows(LIMITS.minMtu);
    if (link.isResting) return this.parts.duty?.awaitAirtime();
    const hasTurn = turns.tryToAnnounce(linkRouter.crowd + 1, channel.airMs(LIMITS.minMtu));
    if (!hasTurn) return;
    exchange.reserveMs = 0;
    this.answer(exchange);
    occupancy.occupyUntil(transmitter.endAtMs);
    timers.wakeAt(transmitter.endAtMs);
  }

  /** A radio with carrier sense can be given the answer while the one before is on air, and then loses no time. */
  private mayQueue({ order, answered }: Exchange): boolean {
    const { channel, directory } = this.parts;
    return channel.carrierSense && answered.has(order[order.indexOf(directory.self) - 1] ?? 0);
  }

  /** The first station in turn waits a moment for the application's verdict, which saves a key-up at each end. */
  private dueAtMs(exchange: Exchange): number {
    const { channel, directory, link, multicast, supply } = this.parts;
    const rank = exchange.order.indexOf(directory.self);
    const turnAtMs = exchange.turnAtMs(rank, (station) => link.neighbours.get(station)?.heardAtMs !== undefined);
    const handedAtMs = rank === 0 ? supply.handedAtMs(exchange.asker) : undefined;
    if (handedAtMs === undefined) return turnAtMs;
    const hasMoreUrgent =
      this.planner.choose(exchange.precedence) !== undefined ||
      (multicast.next?.precedence ?? Infinity) < exchange.precedence;
    const lateMs = hasMoreUrgent ? 0 : lateVerdictMs(this.parts, exchange, exchange.asker);
    return Math.max(turnAtMs, Math.min(handedAtMs, turnAtMs) + channel.verdictWaitMs + lateMs);
  }

  private answer({ asker, order, precedence, reserveMs }: Exchange, followingMs = 0): void {
    const { channel, answers, sizing, transmitter } = this.parts;
    this.overdue.delete(asker);
    const overheadBytes = frameOverhead([], [asker], channel.turnMs);
    const eachBytes = channel.maxFrameBytes - overheadBytes;
    const limitMs = Math.min(transmitter.allowanceMs, channel.burstMs);
    // A rider may need a frame of its own. If the duty cycle would stop that frame, the receipt must go by custody.
    const affordableBytes = channel.bytesIn(limitMs) - overheadBytes - 2 * channel.framingBytes;
    const roomBytes = Math.min(ANSWER_BYTES, affordableBytes) - overheadBytes - FLAGS_BYTES;
    const once = answers.takeAnswer(asker, eachBytes, (usedBytes) => {
      const items = this.drawRiders(asker, roomBytes - usedBytes, eachBytes);
      // The riders are drawn first, so that `want` speaks only of what stays behind.
      const wanted = followingMs > 0 ? undefined : this.wanted(precedence);
      if (wanted !== undefined) items.push({ kind: "want", precedence: wanted });
      // Each further round for a group costs many turns, so its asker should learn of loss before any beacon tells it.
      const { count, isYoung } = this.parts.link.loss;
      if (count && isYoung && order.length > 1) items.push({ kind: "loss", ...count });
      if (reserveMs > 0) items.push({ kind: "reserve", ms: reserveMs });
      return items;
    });
    const sizeOf = (items: Item[]): number => overheadBytes + sum(items.map(itemBytes));
    const airMsOf = (frames: Item[][]): number => sum(frames.map((items) => channel.airMs(sizeOf(items))));
    const bytes = sum(once.map(sizeOf));
    // If no other station answers, a longer answer delays nobody.
    const fitting = Math.floor(Math.min(order.length === 1 ? Infinity : ANSWER_BYTES / bytes, limitMs / airMsOf(once)));
    const copies = Math.min(sizing.copies(asker, bytes, order.length), Math.max(fitting, 1));
    const frames = Array.from({ length: copies }, () => once).flat();
    const head = { ...BLANK_FRAME, precedence, told: [asker] };
    transmitter.transmit(
      frames.map((items, at) => ({
        ...head,
        remainingMs: airMsOf(frames.slice(at + 1)) + followingMs,
        repeat: at >= once.length,
        items,
      })),
    );
  }

  /** The precedence of what we have to send. Multicast asks for a gap only if it is more urgent than the exchange. */
  private wanted(exchangePrecedence: number): number | undefined {
    const { next } = this.parts.multicast;
    const isDue = next && next.precedence < exchangePrecedence && next.dueAtMs <= this.parts.timers.nowMs;
    const multicast = isDue ? next.precedence : undefined;
    return this.planner.choose(multicast)?.precedence ?? multicast;
  }

  private drawRiders(station: number, roomBytes: number, eachBytes: number): Item[] {
    const sizeOf = (parcels: Uint8Array[]): number => sum(parcels.map((parcel) => parcel.length + 2));
    const riders = this.riders.get(station) ?? [];
    while (sizeOf(riders) > roomBytes && riders.length > 0) riders.shift();
    riders.push(...this.parts.supply.drawReceipts(station, roomBytes - sizeOf(riders), eachBytes - 2));
    this.riders.set(station, riders);
    return riders.map((parcel) => ({ kind: "rider", parcel }));
  }
}

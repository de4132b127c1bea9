import { ANSWER_BYTES, frameAirMs } from "../../../../protocol/airtime.js";
import { frameOverhead, itemBytes, type Frame, type Item } from "../../../../protocol/frame.js";
import type { Timing } from "../../neighbours/index.js";
import { sum } from "../flight.js";
import { BLANK_FRAME } from "../frame-writer.js";
import type { SenderParts } from "../sender.js";
import type { Exchange } from "./exchange.js";
import type { RadioFrameSizing } from "./radio-frame-sizing.js";

/** Kept free in an answer for `want` and `reserve`. */
const FLAGS_BYTES = 8;

/** Makes this station's answers on a radio: acknowledgements, and any receipts that fit beside them. */
export class RadioAnswerer {
  /** Riders are not acknowledged. They are kept until the asker's next burst shows whether it heard them. */
  private readonly riders = new Map<number, Uint8Array[]>();

  constructor(
    private readonly parts: SenderParts,
    private readonly timing: Timing,
    private readonly sizing: RadioFrameSizing,
  ) {}

  askedBy(station: number, frame: Frame): void {
    if (!frame.repeat) this.riders.delete(station);
  }

  /** The first station in turn waits a moment for a verdict, which saves a key-up at each end. */
  dueAtMs(exchange: Exchange): number {
    const rank = exchange.order.indexOf(this.parts.directory.self);
    const turnAtMs = exchange.turnAtMs(
      rank,
      (station) => this.parts.link.neighbours.get(station)?.heardAtMs !== undefined,
    );
    const handedAtMs = rank === 0 ? this.parts.supply.handedAtMs(exchange.asker) : undefined;
    return handedAtMs === undefined
      ? turnAtMs
      : Math.max(turnAtMs, Math.min(handedAtMs, turnAtMs) + this.timing.verdictWaitMs);
  }

  /** `want` is asked once the riders are drawn, so that it speaks only of what stays behind. */
  compose(exchange: Exchange, allowanceMs: number, want: () => number | undefined): Frame[] {
    const { answers, traits } = this.parts;
    const { asker, precedence, reserveMs } = exchange;
    const overheadBytes = frameOverhead([], [asker], this.timing.turnMs);
    const limitMs = Math.min(allowanceMs, this.timing.burstMs);
    // A rider may need a frame of its own. If that is never sent, the receipt must go by custody instead.
    const affordableBytes =
      (limitMs * traits.bitRate) / traits.bitsPerByte / 1000 - overheadBytes - 2 * traits.framingBytes;
    const roomBytes = Math.min(ANSWER_BYTES, affordableBytes) - overheadBytes - FLAGS_BYTES;
    const once = answers.take(asker, this.sizing.largestFrameBytes - overheadBytes, (usedBytes, eachBytes) => {
      const items: Item[] = this.drawRiders(asker, roomBytes - usedBytes, eachBytes);
      const wanted = want();
      if (wanted !== undefined) items.push({ kind: "want", precedence: wanted });
      if (reserveMs > 0) items.push({ kind: "reserve", ms: reserveMs });
      return items;
    });
    const sizeOf = (items: Item[]): number => overheadBytes + sum(items.map(itemBytes));
    const bytes = sum(once.map(sizeOf));
    const onceMs = sum(once.map((items) => frameAirMs(traits, sizeOf(items))));
    // Alone in the turn, a longer answer delays nobody.
    const fitting = Math.max(
      Math.floor(Math.min(exchange.order.length === 1 ? Infinity : ANSWER_BYTES / bytes, limitMs / onceMs)),
      1,
    );
    const frames = Array.from(
      { length: Math.min(this.sizing.copies(asker, bytes, exchange.order.length), fitting) },
      () => once,
    ).flat();
    return frames.map((items, at) => {
      const remainingMs = sum(frames.slice(at + 1).map((later) => frameAirMs(traits, sizeOf(later))));
      return { ...BLANK_FRAME, precedence, remainingMs, told: [asker], items };
    });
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

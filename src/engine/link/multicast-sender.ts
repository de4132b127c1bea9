import type { Frame } from "../../../protocol/frame.js";
import { blockSizes, symbolCount } from "../../../protocol/slicing.js";
import { PRECEDENCE_RANKS } from "../base/index.js";
import type { Channel } from "../neighbours/index.js";
import { Assemblies } from "./assemblies.js";
import { BLANK_FRAME, BROADCAST_OVERHEAD_BYTES } from "./frame-writer.js";
import type { PortParts, ReceivedParcel } from "./parts.js";
import { framesToSend } from "./redundancy.js";
import { Slicer, type Slice } from "./slicer.js";
import type { NextMulticast } from "./supply.js";

const RISK = 0.08;
/** A parcel this long is likely to meet a hidden station's beacon, however clean the channel has been. */
const LONG = { slices: 32, loss: 0.01 };
const MAX_ASSEMBLIES = 16;
const IP_CONTENT_BYTES = 16 * 1024;
/** Another station counts as a sender of multicast for at least this long after it was last heard sending. */
const SENDER_KEPT_MS = 30_000;

/** One frame's part of a parcel. */
type Piece = Slice & { bornAtMs: number; isOwn: boolean };

/** Sends and collects multicast parcels on one link. Together, all senders use about half of a radio channel. */
export class MulticastSender {
  /** By precedence. A burst makes only multicast that is no more urgent than itself pause. */
  private readonly queues = PRECEDENCE_RANKS.map(() => ({ pieces: [] as Piece[], spentMs: 0, restUntilMs: -Infinity }));
  private burstAtMs: number | undefined;
  private pauseMs = 0;
  private readonly assemblies = new Assemblies(MAX_ASSEMBLIES);
  /** When each other sender was last heard. */
  private readonly senders = new Map<number, number>();

  constructor(private readonly parts: Pick<PortParts, "timers" | "link" | "multicastSupply">) {}

  /** The most urgent multicast. It is due when both its own wait and the pause after the last burst are over. */
  get next(): NextMulticast | undefined {
    const uncut = this.parts.multicastSupply.next(this.parts.link);
    for (const [precedence, { pieces, restUntilMs }] of this.queues.entries()) {
      if (pieces[0]) return { precedence, dueAtMs: restUntilMs, isOwn: pieces[0].isOwn };
      if (uncut?.precedence === precedence) return { ...uncut, dueAtMs: Math.max(uncut.dueAtMs, restUntilMs) };
    }
    return undefined;
  }

  /** Returns the parcels that the frame completes. */
  heard(station: number, { items }: Frame): ReceivedParcel[] {
    return items.flatMap((item) => {
      if (item.kind !== "cast") return [];
      this.senders.set(station, this.parts.timers.nowMs);
      const bytes = item.bytes.length === item.size ? item.bytes : this.assemblies.add(station, item);
      return bytes ? { bytes, ageSeconds: item.ageSeconds } : [];
    });
  }

  /**
   * Draws parcels, and returns the frames that could go now, down to the precedence `lowest`. Each frame stays queued
   * until it is `sent`. Multicast that `displaces` less urgent frames of our own need not pause or wait.
   */
  prepare(channel: Channel, maxFrames: number, lowest: number, displaces = false): Frame[] {
    const { timers, link, multicastSupply: supply } = this.parts;
    const roomBytes = channel.maxFrameBytes - BROADCAST_OVERHEAD_BYTES;
    const frames: Frame[] = [];
    for (const [precedence, { pieces, restUntilMs }] of this.queues.slice(0, lowest + 1).entries()) {
      const mayGo = (dueAtMs: number): boolean => displaces || timers.nowMs >= Math.max(dueAtMs, restUntilMs);
      if (pieces.length > 0 && !mayGo(-Infinity)) break;
      const wanted = maxFrames - frames.length;
      let next = supply.next(link);
      while (pieces.length < wanted && next?.precedence === precedence && mayGo(next.dueAtMs)) {
        // Events that would not fit in this burst are not drawn, so that newer ones can still replace them.
        const { parcel, bornAtMs } = supply.draw(
          link,
          channel.isShared ? (wanted - pieces.length) * roomBytes : IP_CONTENT_BYTES,
        );
        const slicer = new Slicer(parcel, "multicast", roomBytes);
        const count = channel.isShared ? framesFor(slicer, link.loss.share) : slicer.cut.sources;
        for (let index = 0; index < count; index++)
          pieces.push({ ...slicer.slice(slicer.isWhole ? 0 : index), bornAtMs, isOwn: next.isOwn });
        next = supply.next(link);
      }
      for (const { id, size, index, bytes, bornAtMs } of pieces.slice(0, wanted)) {
        const ageSeconds = Math.floor((timers.nowMs - bornAtMs) / 1000);
        frames.push({ ...BLANK_FRAME, precedence, items: [{ kind: "cast", id, size, index, bytes, ageSeconds }] });
      }
      if (next?.precedence === precedence) break;
    }
    return frames;
  }

  /** Removes the first prepared frame from its queue. If the frame `counts`, it makes the next pause longer. */
  sent(channel: Channel, { precedence }: Frame, counts: boolean): void {
    const queue = this.queues[precedence]!;
    const { bytes } = queue.pieces.shift()!;
    if (!counts) return;
    this.burstAtMs ??= this.parts.timers.nowMs;
    queue.spentMs += channel.airMs(bytes.length + BROADCAST_OVERHEAD_BYTES);
  }

  /** Ends a burst. On a radio, the pause after it grows with the number of other senders. */
  rest({ isShared, keyUpMs, blockMs }: Channel): void {
    const { burstAtMs, senders } = this;
    if (burstAtMs === undefined) return;
    this.burstAtMs = undefined;
    for (const [station, atMs] of senders)
      if (atMs + Math.max(SENDER_KEPT_MS, 2 * this.pauseMs) < this.parts.timers.nowMs) senders.delete(station);
    let framesMs = 0;
    for (const [precedence, queue] of this.queues.entries()) {
      framesMs += queue.spentMs;
      queue.spentMs = 0;
      if (framesMs === 0) continue;
      const airMs = framesMs + (keyUpMs + blockMs);
      this.pauseMs = isShared ? airMs * (1 + 2 * senders.size) : 0;
      queue.restUntilMs = Math.max(queue.restUntilMs, burstAtMs + airMs + this.pauseMs / (precedence === 0 ? 2 : 1));
    }
  }
}

/** How many frames a radio sends of a parcel that nobody will ask to have repaired. */
function framesFor({ cut }: Slicer, linkLoss: number): number {
  const { sources, blocks } = cut;
  const loss = Math.max(linkLoss, sources >= LONG.slices ? LONG.loss : 0);
  if (loss === 0) return sources;
  return Math.min(blocks * framesToSend(blockSizes(cut)[0]!, loss, RISK / blocks), 2 * sources, symbolCount(cut));
}

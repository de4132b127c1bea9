import { PRECEDENCE_RANKS, type Timers } from "../base/index.js";
import type { Channel, LinkView } from "../neighbours/index.js";

/** Multicast may fill a radio channel up to this share of all airtime. Without carrier sense, it collapses sooner. */
const SPARE_UP_TO = { sensed: 0.8, unsensed: 0.5 };
/** Unused airtime is saved, and overuse is remembered, for this share of the longest burst. */
const MEMORY_BURSTS = 1 / 2;
/** Another station counts as a sender of multicast for at least this long after it was last heard sending. */
const SENDER_KEPT_MS = 30_000;

/**
 * Decides how soon multicast may use a link again. On a radio it takes any spare airtime. However full the channel is,
 * its senders together keep half of it, and a relay's part of that grows with the stations that it speaks for.
 */
export class MulticastShare {
  /** By precedence. Only frames that are at least as urgent count against each. */
  private readonly ranks = PRECEDENCE_RANKS.map(() => ({ spentMs: 0, restUntilMs: -Infinity, spareAtMs: -Infinity }));
  private burst: { atMs: number; origins: number } | undefined;
  private pauseMs = 0;
  /** When each other sender was last heard. */
  private readonly senders = new Map<number, number>();

  constructor(
    private readonly timers: Timers,
    private readonly link: LinkView,
  ) {}

  get isInBurst(): boolean {
    return this.burst !== undefined;
  }

  /** A regular report that is held up loses its place in the schedule, so only lasting overuse holds one up. */
  allowedAtMs(precedence: number, isReport = false): number {
    const { restUntilMs, spareAtMs } = this.ranks[precedence]!;
    const graceMs = isReport ? MEMORY_BURSTS * (this.link.channel?.burstMs ?? 0) : 0;
    return Math.min(restUntilMs, spareAtMs - graceMs);
  }

  heardSender(station: number): void {
    this.senders.set(station, this.timers.nowMs);
  }

  /** Notes airtime on a radio, whoever used it and for whatever. */
  occupied({ carrierSense, burstMs }: Channel, precedence: number, airMs: number): void {
    const { nowMs } = this.timers;
    const costMs = airMs / SPARE_UP_TO[carrierSense ? "sensed" : "unsensed"];
    this.link.load.add(nowMs, airMs);
    const memoryMs = MEMORY_BURSTS * burstMs;
    for (const rank of this.ranks.slice(precedence))
      rank.spareAtMs = Math.min(Math.max(rank.spareAtMs, nowMs - memoryMs) + costMs, nowMs + 2 * memoryMs);
  }

  /** Notes a frame of the present burst, which carries the traffic of this many stations. */
  spend(precedence: number, airMs: number, origins: number): void {
    this.burst ??= { atMs: this.timers.nowMs, origins };
    this.burst.origins = Math.max(this.burst.origins, origins);
    this.ranks[precedence]!.spentMs += airMs;
  }

  /** Ends a burst. */
  rest(channel: Channel): void {
    const { burst, senders } = this;
    if (!burst) return;
    this.burst = undefined;
    const { isShared, keyUpMs, blockMs } = channel;
    for (const [station, atMs] of senders)
      if (atMs + Math.max(SENDER_KEPT_MS, 2 * this.pauseMs) < this.timers.nowMs) senders.delete(station);
    let airMs = 0;
    for (const [precedence, rank] of this.ranks.entries()) {
      const addedMs = rank.spentMs + (airMs === 0 && rank.spentMs > 0 ? keyUpMs + blockMs : 0);
      rank.spentMs = 0;
      airMs += addedMs;
      if (airMs === 0) continue;
      this.pauseMs = isShared ? airMs * (1 + (2 * senders.size) / burst.origins) : 0;
      // A station that has used less than its part has saved up for a full frame.
      const savedMs = isShared ? (2 * senders.size * channel.airMs(channel.maxFrameBytes)) / burst.origins : 0;
      const costMs = airMs + this.pauseMs / (precedence === 0 ? 2 : 1);
      rank.restUntilMs = Math.max(Math.min(rank.restUntilMs, burst.atMs), burst.atMs - savedMs) + costMs;
      if (isShared) this.occupied(channel, precedence, addedMs);
      else rank.spareAtMs = Infinity;
    }
  }
}

import type { Context } from "../context.js";
import type { Claim } from "../custody/custody.js";
import { HOLDING, SENT_TOMBSTONES, type OutStream, type OutStreams, type SlotState } from "./out-streams.js";
import type { Paths, Transit } from "./transit.js";

const UNCONFIRMED: readonly SlotState[] = ["sent", "cancelSent", "expireSent", "holdSent"];
const PROBE_PLACES = 1024;
const FIRST_WAIT = { roundTrips: 8, leastMs: 1000 };
/** A stored message waits for an application, which may be a person. */
const STORED_WAITS = 20;
const BEYOND_REACH_WAITS = 24;
const LONGEST_WAIT = { roundTrips: 200, leastMs: 15 * 60_000 };

interface Watch {
  /** The place that will be asked about if it is still in this state. */
  seq: number | undefined;
  state: SlotState | undefined;
  atMs: number;
  probes: number;
}

/**
 * Asks a recipient about places that no link is trying to send and that are still unanswered, with backoff.
 * That recovers a lost receipt without the body, and a lost body when the answer is `unknown`.
 */
export class Prober {
  private readonly watches = new Map<OutStream, Watch>();
  /** No watch is due before this. */
  private nextAtMs = Infinity;

  constructor(
    private readonly context: Context,
    private readonly streams: OutStreams,
    private readonly transit: Transit,
    private readonly paths: Paths,
  ) {
    for (const stream of streams.open.values()) this.review(stream);
  }

  /** A parcel has left custody. The wait for its receipt starts now. */
  released(claims: readonly Claim[]): void {
    for (const { stream: key, kind } of claims) {
      const stream = this.streams.open.get(key);
      const watch = stream && this.watches.get(stream);
      if (watch && (kind !== "body" || watch.state === "stored"))
        this.watch(stream, kind === "body" ? 0 : watch.probes, watch.seq);
      else if (stream) this.review(stream);
    }
  }

  /** Call when a stream's places have changed. */
  review(stream: OutStream): void {
    const watch = this.watches.get(stream);
    const unchanged = watch?.seq === undefined ? stream.full : stream.ranges.at(watch.seq) === watch.state;
    if (!watch || !unchanged || stream.ranges.length === 0) this.watch(stream, 0);
  }

  hurry(stream: OutStream, waitMs = 0): void {
    this.watch(stream, 0);
    const watch = this.watches.get(stream);
    if (watch) this.nextAtMs = Math.min(this.nextAtMs, (watch.atMs = this.context.nowMs + waitMs));
  }

  /** The station is back. It gets a moment to send what it owes before it is asked. */
  returned(station: number): void {
    for (const stream of this.watches.keys())
      if (stream.record.station === station) this.hurry(stream, this.firstWaitMs(station));
  }

  tick(): void {
    const { nowMs } = this.context;
    if (nowMs >= this.nextAtMs) {
      for (const [stream, watch] of [...this.watches]) if (watch.atMs <= nowMs) this.fire(stream, watch);
      this.nextAtMs = [...this.watches.values()].reduce((earliest, { atMs }) => Math.min(earliest, atMs), Infinity);
    }
  }

  get wakeAtMs(): number {
    return this.nextAtMs;
  }

  private firstWaitMs(station: number): number {
    return Math.max(FIRST_WAIT.roundTrips * this.paths.roundTripMs(station), FIRST_WAIT.leastMs);
  }

  private watch(stream: OutStream, probes: number, from = 0): void {
    const { station } = stream.record;
    const seq = this.suspect(stream, from) ?? this.suspect(stream, 0);
    if (stream.ranges.length === 0 || (seq === undefined && !stream.full)) return void this.watches.delete(stream);
    const state = seq === undefined ? undefined : stream.ranges.at(seq);
    // With no route, probes would only pile up at a relay. A new route hurries them.
    const patience = this.paths.isBeyondReach(station) ? BEYOND_REACH_WAITS : 1;
    const longestMs =
      patience * Math.max(LONGEST_WAIT.roundTrips * this.paths.roundTripMs(station), LONGEST_WAIT.leastMs);
    const waitMs = Math.min(
      this.firstWaitMs(station) * (state === "stored" ? STORED_WAITS : 1) * patience * 2 ** probes,
      longestMs,
    );
    const atMs = this.context.nowMs + waitMs * (1 - this.context.random.fraction() / 4);
    this.watches.set(stream, { seq, state, atMs, probes });
    this.nextAtMs = Math.min(this.nextAtMs, atMs);
  }

  private suspect(stream: OutStream, from: number): number | undefined {
    const { ranges, record } = stream;
    const claims = this.transit.carriers(stream).map(({ claim }) => claim);
    for (let range = ranges.find(UNCONFIRMED, from); range;) {
      const seq = range.first;
      const claim = claims.find(({ first, count, kind }) => kind !== "probe" && seq >= first && seq < first + count);
      if (!claim) return seq;
      range = ranges.find(UNCONFIRMED, claim.first + claim.count);
    }
    const stored = ranges.find(["stored"], record.ordered ? 0 : from)?.first;
    // Nothing can happen to a message behind a hold.
    const held = record.ordered && (ranges.find(HOLDING)?.first ?? Infinity) < (stored ?? 0);
    return held ? undefined : stored;
  }

  private fire(stream: OutStream, { seq, state, probes }: Watch): void {
    if (seq !== undefined && stream.ranges.at(seq) !== state) return this.watch(stream, 0);
    const claims = this.transit.carriers(stream).map(({ claim }) => claim);
    stream.trial = stream.full;
    // In order, the head matters most. Otherwise the probes work their way round the backlog.
    const first =
      stream.record.ordered && seq !== undefined && seq - stream.floor < PROBE_PLACES / 2 ? stream.floor : seq;
    if (first !== undefined && seq !== undefined && !claims.some(({ kind }) => kind === "probe")) {
      const carried = claims.filter((claim) => claim.first > seq).map((claim) => claim.first - 1);
      const ranges = stream.ranges.within(first, Math.min(first + PROBE_PLACES - 1, ...carried));
      const last = ranges.findLast((range) => range.state === "sent" || range.state === "stored")?.last;
      if (last !== undefined) stream.probe = { first, count: last - first + 1 };
      for (const range of ranges) {
        const tombstone = SENT_TOMBSTONES[range.state as keyof typeof SENT_TOMBSTONES] as SlotState | undefined;
        if (tombstone) this.streams.set(stream, range.first, range.last, tombstone);
      }
    }
    this.streams.refresh(stream);
    this.watch(stream, probes + 1, stream.record.ordered ? 0 : (seq ?? 0) + PROBE_PLACES);
    // A tombstone that is due again is no suspect until it has been sent, but its backoff must last.
    if (!this.watches.has(stream)) this.watches.set(stream, { seq, state, atMs: Infinity, probes: probes + 1 });
  }
}

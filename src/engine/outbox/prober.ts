import { Pacer, type Random, type Timers } from "../base/index.js";
import type { CargoItem } from "../custody/index.js";
import type { Paths } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import { HOLDING, SENT_TOMBSTONES, type OutState, type OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";
import type { Transit } from "./transit.js";

const UNCONFIRMED: readonly OutState[] = ["sent", "cancelSent", "expireSent", "holdSent"];
const PROBE_PLACES = 1024;
const FIRST_WAIT = { roundTrips: 8, minMs: 1000 };
/** A stored message waits for an application, which may be a person. */
const STORED_WAITS = 20;
const BEYOND_REACH_WAITS = 24;
const LONGEST_WAIT = { roundTrips: 200, minMs: 15 * 60_000 };

/** A stream that has been probed this often without news is idle. Stored messages seldom bring any. */
const IDLE_AFTER_PROBES = { stored: 2, other: 4 };
/**
 * After a burst for each recipient, all probes of idle streams together take one round trip in so many. That is divided
 * among the recipients, or among the net's senders if they are more, since each of them may be probing too.
 */
const IDLE_PACE = { burst: 16, roundTrips: 400, maxSenders: 32 };

interface Watch {
  station: number;
  /** The place that will be asked about if it is still in this state. */
  seq: number | undefined;
  state: OutState | undefined;
  atMs: number;
  probes: number;
}

const isIdle = ({ state, probes }: Watch): boolean =>
  probes >= IDLE_AFTER_PROBES[state === "stored" ? "stored" : "other"];

/**
 * Asks a recipient about places that no link is trying to send and that are still unanswered, with backoff.
 * That recovers a lost receipt without the body, and a lost body when the answer is `unknown`.
 */
export class Prober {
  private readonly watches = new Map<OutStream, Watch>();
  /** By recipient. Refused streams have their own turns, so that room is soon noticed however many others wait. */
  private readonly pacers = new Map<number, Record<"refused" | "other", Pacer>>();
  /** Streams whose latest probe has had no answer yet. */
  private readonly asked = new WeakSet<OutStream>();
  /** Each stream's first place while it is stored, and when new traffic next asks after it. */
  private readonly heads = new WeakMap<OutStream, { seq: number; atMs: number }>();
  /** No watch is due before this. */
  private nextAtMs = Infinity;

  constructor(
    private readonly timers: Timers,
    private readonly random: Random,
    private readonly directory: Directory,
    private readonly streams: OutStreams,
    private readonly transit: Transit,
    private readonly paths: Paths,
  ) {
    for (const stream of streams.open.values()) this.resume(stream);
  }

  /** A parcel has left custody. The wait for its receipt starts now. */
  released(cargo: readonly CargoItem[]): void {
    for (const { stream: key, kind, station } of cargo) {
      const stream = this.streams.open.get(key);
      const watch = stream && this.watches.get(stream);
      if (watch && (kind !== "body" || watch.state === "stored"))
        this.watch(stream, kind === "body" ? 0 : watch.probes, watch.seq);
      else if (stream) this.review(stream);
      if (stream && kind === "body") this.askAfterHead(stream, station);
    }
  }

  /** Call when a stream's places have changed. */
  review(stream: OutStream): void {
    const watch = this.watches.get(stream);
    const unchanged = watch?.seq === undefined ? stream.full : stream.ranges.at(watch.seq) === watch.state;
    // Where one probe has found news, others may.
    const { station } = stream.record;
    const wasAsked = this.asked.delete(stream);
    if (wasAsked && station !== undefined && (!unchanged || stream.bodyDue)) this.unpace(station);
    if (!watch || !unchanged || stream.ranges.length === 0) this.watch(stream, 0);
    const next = stream.ranges.length === 0 && stream.record.ordered ? this.streams.firstInLane(stream) : undefined;
    if (next?.record.station !== undefined && !this.watches.has(next))
      this.hurry(next, this.firstWaitMs(next.record.station));
  }

  hurry(stream: OutStream, waitMs = 0): void {
    this.watch(stream, 0);
    this.bringForward(stream, waitMs);
  }

  /** The station is back. It gets a moment to send what it owes before it is asked. */
  returned(station: number): void {
    for (const stream of [...this.watches.keys()].filter(({ record }) => record.station === station)) {
      this.resume(stream);
      this.bringForward(stream, this.firstWaitMs(station));
    }
  }

  /** The station has lost its store, so it is asked once about all that it had. */
  recheck(station: number): void {
    this.unpace(station);
    this.returned(station);
    for (const stream of this.streams.open.values())
      if (stream.record.station === station && this.streams.firstInLane(stream) !== stream)
        this.transit.askAboutStored(stream);
  }

  advance(): void {
    const { nowMs } = this.timers;
    if (nowMs < this.nextAtMs) return;
    const idle = new Set([...this.watches.values()].filter(isIdle).map(({ station }) => station));
    const due = [...this.watches].filter(([, { atMs }]) => atMs <= nowMs).sort(([, a], [, b]) => a.atMs - b.atMs);
    let nextAtMs = Infinity;
    for (const [stream, watch] of due) {
      const turnAtMs = isIdle(watch) ? this.takeTurn(watch.station, stream.full, idle.size) : nowMs;
      if (turnAtMs <= nowMs) this.fire(stream, watch);
      else nextAtMs = Math.min(nextAtMs, turnAtMs);
    }
    for (const { atMs } of this.watches.values()) if (atMs > nowMs) nextAtMs = Math.min(nextAtMs, atMs);
    this.nextAtMs = nextAtMs;
  }

  get wakeAtMs(): number {
    return this.nextAtMs;
  }

  /** A restart, here or there, does not make stored messages news again. */
  private resume(stream: OutStream): void {
    this.watch(stream, 0);
    const watch = this.watches.get(stream);
    if (watch && (watch.state === "stored" || stream.full))
      watch.probes = IDLE_AFTER_PROBES[stream.full ? "other" : "stored"];
  }

  /** Each new body starts the stream's watch again, so under steady traffic that never comes due. */
  private askAfterHead(stream: OutStream, station: number): void {
    const range = stream.ranges.nth(0);
    const [head, { nowMs }] = [this.heads.get(stream), this.timers];
    if (range?.state !== "stored" || (head?.seq === range.first && nowMs < head.atMs)) return;
    const { first, last } = range;
    if (head?.seq === first) {
      stream.probe ??= { first, count: Math.min(last - first + 1, PROBE_PLACES) };
      this.streams.refresh(stream);
    }
    this.heads.set(stream, { seq: first, atMs: nowMs + STORED_WAITS * this.firstWaitMs(station) });
  }

  private bringForward(stream: OutStream, waitMs: number): void {
    const watch = this.watches.get(stream);
    if (watch) this.nextAtMs = Math.min(this.nextAtMs, (watch.atMs = this.timers.nowMs + waitMs));
  }

  /** Returns when the station's next turn is. If that has come, it is taken. */
  private takeTurn(station: number, full: boolean, idleStations: number): number {
    const pacers = this.pacers.get(station) ?? {
      refused: new Pacer(IDLE_PACE.burst),
      other: new Pacer(IDLE_PACE.burst),
    };
    this.pacers.set(station, pacers);
    const pacer = full ? pacers.refused : pacers.other;
    const sharers = Math.max(idleStations, Math.min(this.directory.size - 1, IDLE_PACE.maxSenders));
    return pacer.take(this.timers.nowMs, IDLE_PACE.roundTrips * this.paths.roundTripMs(station) * sharers);
  }

  private unpace(station: number): void {
    if (this.pacers.delete(station)) this.nextAtMs = this.timers.nowMs;
  }

  private firstWaitMs(station: number): number {
    return Math.max(FIRST_WAIT.roundTrips * this.paths.roundTripMs(station), FIRST_WAIT.minMs);
  }

  private watch(stream: OutStream, probes: number, from = 0): void {
    const { station } = stream.record;
    const seq = this.suspect(stream, from) ?? this.suspect(stream, 0);
    if (
      station === undefined ||
      stream.ranges.length === 0 ||
      (seq === undefined && !(stream.full && this.isFirst(stream)))
    )
      return void this.watches.delete(stream);
    const state = seq === undefined ? undefined : stream.ranges.at(seq);
    // With no route, probes would only pile up at a relay. A new route hurries them.
    const patience = this.paths.isBeyondReach(station) ? BEYOND_REACH_WAITS : 1;
    const longestMs =
      patience * Math.max(LONGEST_WAIT.roundTrips * this.paths.roundTripMs(station), LONGEST_WAIT.minMs);
    const waitMs = Math.min(
      this.firstWaitMs(station) * (state === "stored" ? STORED_WAITS : 1) * patience * 2 ** probes,
      longestMs,
    );
    const atMs = this.timers.nowMs + waitMs * (1 - this.random.fraction() / 4);
    this.watches.set(stream, { station, seq, state, atMs, probes });
    this.nextAtMs = Math.min(this.nextAtMs, atMs);
  }

  /** Nothing is handed over behind an earlier stream, so only the first in a lane is asked about what it has stored. */
  private isFirst(stream: OutStream): boolean {
    return this.streams.firstInLane(stream) === stream;
  }

  private suspect(stream: OutStream, from: number): number | undefined {
    const { ranges, record } = stream;
    const cargo = this.transit.carriers(stream).map(({ item }) => item);
    for (let range = ranges.find(UNCONFIRMED, from); range;) {
      const seq = range.first;
      const item = cargo.find(({ first, count, kind }) => kind !== "probe" && seq >= first && seq < first + count);
      if (!item) return seq;
      range = ranges.find(UNCONFIRMED, item.first + item.count);
    }
    if (!this.isFirst(stream)) return undefined;
    const stored = ranges.find(["stored"], record.ordered ? 0 : from)?.first;
    // Nothing can happen to a message behind a hold.
    const held = record.ordered && (ranges.find(HOLDING)?.first ?? Infinity) < (stored ?? 0);
    return held ? undefined : stored;
  }

  private fire(stream: OutStream, { station, seq, state, probes }: Watch): void {
    if (seq !== undefined && stream.ranges.at(seq) !== state) return this.watch(stream, 0);
    const cargo = this.transit.carriers(stream).map(({ item }) => item);
    this.asked.add(stream);
    stream.asksForRoom = stream.full && cargo.every(({ kind }) => kind === "tombstone");
    // In order, the head matters most. Otherwise the probes work their way round the backlog.
    const first =
      stream.record.ordered && seq !== undefined && seq - stream.floor < PROBE_PLACES / 2 ? stream.floor : seq;
    if (first !== undefined && seq !== undefined && !cargo.some(({ kind }) => kind === "probe")) {
      const carried = cargo.filter((item) => item.first > seq).map((item) => item.first - 1);
      const ranges = stream.ranges.within(first, Math.min(first + PROBE_PLACES - 1, ...carried));
      const last = ranges.findLast((range) => range.state === "sent" || range.state === "stored")?.last;
      if (last !== undefined) stream.probe = { first, count: last - first + 1 };
      for (const range of ranges) {
        const tombstone = SENT_TOMBSTONES[range.state];
        if (tombstone) this.streams.set(stream, range.first, range.last, tombstone);
      }
    }
    this.streams.refresh(stream);
    this.watch(stream, probes + 1, stream.record.ordered ? 0 : (seq ?? 0) + PROBE_PLACES);
    // A tombstone that is due again is no suspect until it has been sent, but its backoff must last.
    if (!this.watches.has(stream))
      this.watches.set(stream, { station, seq, state, atMs: Infinity, probes: probes + 1 });
  }
}

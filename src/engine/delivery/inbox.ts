import {
  partCount,
  type Batch,
  type Entry,
  type Notice,
  type Place,
  type StreamHead,
} from "../../../protocol/records.js";
import type { Context } from "../context.js";
import type { Arrival } from "./arrival.js";
import { idOf, roomFor, type Arrivals } from "./arrivals.js";
import type { Handover } from "./handover.js";
import { isFinal, isInHand, type InStream, type InStreams, type Skip } from "./in-streams.js";
import type { KnownIds } from "./known-ids.js";
import type { Outcomes } from "./outcomes.js";
import type { StoreRoom } from "./room.js";
import { footprint, INBOX_SHARES, RECEIVED_BODY_SHARE, SHARES } from "./space.js";

/** A stream that holds less than this share of the store is admitted past the quotas, so a stuck topic slows no other. */
const SHORT_STREAM_SHARE = 1 / 256;
const NOTES_A_PASS = 1024;
const MOST_RUNS_KEPT = 2048;
const TOMBSTONES = { cancel: "cancelled", expire: "expired" } as const;

/** Takes in what senders send: messages, tombstones and probes. Taking any of it twice changes nothing. */
export class Inbox {
  constructor(
    private readonly context: Context,
    private readonly streams: InStreams,
    private readonly arrivals: Arrivals,
    private readonly ids: KnownIds,
    private readonly outcomes: Outcomes,
    private readonly handover: Handover,
    private readonly store: StoreRoom,
    private readonly configuredBytes: () => number,
  ) {}

  takeBatch(from: number, precedence: number, batch: Batch, place: Place, travelledMs: number): void {
    const stream = this.meet(from, precedence, batch.stream, place);
    if (stream) batch.entries.forEach((entry, at) => this.takeEntry(stream, place.seq + at, entry, travelledMs));
  }

  takeNotice(from: number, precedence: number, { stream: head, place, count, action, attempt }: Notice): void {
    const stream = this.meet(from, precedence, head, place);
    if (!stream) return;
    const last = action === "hold" ? place.seq : Math.min(place.seq + count - 1, 2 ** 47);
    // A tombstone that is put off is sent again.
    const growing = action !== "probe" && place.seq > stream.head && stream.ranges.at(place.seq) === undefined;
    if (growing && !this.mayGrow(from)) return;
    if (action === "hold") this.lapse(stream, place.seq, attempt);
    else if (action !== "probe") this.withdraw(stream, place.seq, last, TOMBSTONES[action]);
    this.streams.owe(stream, place.seq, last);
  }

  /** Whether a stream that was refused has room again, with some to spare. */
  hasRoom(stream: InStream): boolean {
    const share = this.shareFor(
      stream,
      2 * stream.refusedBytes + (this.store.maxBytes * SHORT_STREAM_SHARE) / 2,
      false,
    );
    return share !== undefined && 2 * stream.refusedBytes <= this.store.leftIn(share);
  }

  /** What a sender's streams leave behind is kept for good, so one sender must not be able to fill the store with it. */
  private mayGrow(from: number): boolean {
    const withinQuota = this.streams.bytesFrom(from) < this.store.maxBytes * INBOX_SHARES.station;
    return withinQuota && this.store.make(footprint(400), SHARES.streamRecord);
  }

  /** Finds or makes the stream, and takes the sender's word for what it has settled. */
  private meet(from: number, precedence: number, head: StreamHead, { floor, after }: Place): InStream | undefined {
    let stream = this.streams.find(from, head);
    if (!stream && this.mayGrow(from)) stream = this.streams.create(from, precedence, head);
    if (!stream) return undefined;
    const { record } = stream;
    if (record.after !== null) {
      record.after = after ?? null;
      this.streams.changed(stream);
    }
    if (floor > record.floor) {
      // Only a store that was wiped or restored can be behind the sender's floor.
      if (floor > stream.head) this.withdraw(stream, stream.head, floor - 1, "forgotten");
      this.dropNotes(stream, record.floor, floor);
      record.floor = floor;
      this.compact(stream);
      this.streams.changed(stream);
    }
    return stream;
  }

  /** Only a restored sender asks about places below its floor. When they are many runs, the oldest are forgotten. */
  private compact(stream: InStream): void {
    const { ranges, record } = stream;
    const kept = Math.min(Math.max(Math.floor(this.store.maxBytes / 16_384), 32), MOST_RUNS_KEPT);
    const last = Math.min(ranges.nth(ranges.length - kept)?.last ?? 0, record.floor - 1, stream.head - 1);
    if (ranges.length < 2 * kept || last < 1) return;
    for (const seq of this.arrivals.detailed(stream, 1, Infinity))
      if (seq <= last) this.arrivals.setDetail(stream, seq, undefined);
    this.streams.set(stream, 1, last, "forgotten");
  }

  private dropNotes(stream: InStream, first: number, end: number): void {
    for (
      let from = first, seqs;
      (seqs = this.arrivals.detailed(stream, from, Math.min(end - from, NOTES_A_PASS))).length > 0;
    ) {
      for (const seq of seqs.filter((candidate) => candidate < end && isFinal(stream.ranges.at(candidate)))) {
        this.arrivals.setDetail(stream, seq, { attempt: 0, revision: this.arrivals.detail(stream, seq)!.revision });
      }
      from = seqs.at(-1)! + 1;
      if (from >= end) return;
    }
  }

  private takeEntry(stream: InStream, seq: number, entry: Entry, travelledMs: number): void {
    const state = stream.ranges.at(seq);
    const attempt = state === undefined ? -1 : (this.arrivals.detail(stream, seq)?.attempt ?? 0);
    const old = state === undefined || isFinal(state) ? undefined : this.arrivals.at(stream, seq);
    if (old && (old.run !== entry.run || old.number !== entry.number)) return this.streams.owe(stream, seq, seq);
    const fresh = entry.attempt > attempt && !isFinal(state) && !isInHand(state);
    const arrival = fresh ? this.admit(stream, seq, entry, old, travelledMs) : old;
    const fits =
      arrival?.revision === entry.revision && arrival.attempt === entry.attempt && arrival.size === entry.size;
    if (fits && arrival.missing?.includes(entry.part)) {
      this.arrivals.addPart(stream, seq, arrival, entry);
      arrival.bornAtMs = Math.min(arrival.bornAtMs, this.context.poweredMs - entry.ageSeconds * 1000 - travelledMs);
      if (arrival.missing.length > 0) return;
    } else if (!fresh || !arrival) return this.streams.owe(stream, seq, seq);
    this.streams.set(stream, seq, seq, "waiting");
    this.streams.owe(stream, seq, seq, !this.handover.isConsumed(stream.channel));
  }

  /** Undefined if it was not stored: there is no room, or it has passed before. */
  private admit(
    stream: InStream,
    seq: number,
    entry: Entry,
    old: Arrival | undefined,
    travelledMs: number,
  ): Arrival | undefined {
    const id = idOf(stream, entry);
    const known = this.ids.get(id);
    if (known?.verdict === "pass") return void this.outcomes.passedBefore(stream, seq, known.revision ?? 0);
    if (entry.size > RECEIVED_BODY_SHARE * this.configuredBytes()) {
      const { attempt, revision } = entry;
      return void this.outcomes.hold(stream, seq, "rejected", {
        attempt,
        revision,
        text: "it is larger than the store there can take",
      });
    }
    const bytes = roomFor(entry);
    const isHead = stream.record.ordered ? seq === stream.head : stream.record.arrivals === 0 || old !== undefined;
    const share = this.shareFor(stream, bytes, isHead);
    if (share === undefined || !this.store.make(bytes, share))
      return void (stream.refusedBytes = Math.max(stream.refusedBytes, bytes));
    const { run, number, subject, format, size, holdOnExpiry, remember, attempt, revision, ttlMs } = entry;
    const sealedAtMs = this.context.poweredMs - travelledMs;
    const parts = partCount(size);
    const seen =
      entry.seen ||
      seq <= (stream.record.seenThrough ?? 0) ||
      old?.seen === true ||
      known?.seen === true ||
      (!known && this.ids.mayHaveLost(sealedAtMs - entry.ageSeconds * 1000, remember)) ||
      stream.ranges.at(seq) === "seen";
    const arrival: Arrival = {
      run,
      number,
      subject,
      format,
      size,
      bornAtMs: sealedAtMs - entry.ageSeconds * 1000,
      holdOnExpiry,
      remember,
      seen,
      attempt,
      revision,
    };
    if (ttlMs !== undefined) arrival.deadlineMs = sealedAtMs + ttlMs + 1;
    if (parts === 1) arrival.bytes = entry.bytes;
    else arrival.missing = Array.from({ length: parts }, (_, part) => part);
    if (entry.mark) arrival.mark = entry.mark;
    if (old?.failed) arrival.failed = true;
    if (old) this.arrivals.remove(stream, seq, old);
    this.arrivals.add(stream, seq, arrival);
    this.arrivals.setDetail(stream, seq, { attempt, revision });
    if (parts > 1) this.streams.set(stream, seq, seq, "partial");
    if (!known || known.verdict) this.ids.put(id, { stream: stream.key, seq });
    return arrival;
  }

  /** How full the store may be for this stream to add so much. Undefined if a quota forbids it. */
  private shareFor({ record }: InStream, bytes: number, isHead: boolean): number | undefined {
    const { maxBytes } = this.store;
    if (isHead) return SHARES.streamHead;
    const short = record.bytes + bytes <= maxBytes * SHORT_STREAM_SHARE;
    const extra = short || record.precedence === 0 ? INBOX_SHARES.favoured : 0;
    if (this.arrivals.bytes + bytes > maxBytes * (INBOX_SHARES.total + extra)) return undefined;
    if (this.arrivals.bytesFrom(record.from) + bytes > maxBytes * (INBOX_SHARES.station + extra)) return undefined;
    return extra > 0 ? SHARES.shortStream : SHARES.receive;
  }

  private withdraw(stream: InStream, first: number, last: number, why: Skip): void {
    let next = first;
    for (const range of stream.ranges.within(first, last)) {
      if (range.first > next) this.streams.set(stream, next, range.first - 1, why);
      next = range.last + 1;
      for (let seq = range.first; !isFinal(range.state) && seq <= range.last; seq++) {
        // The sender needs no verdict on what it has already settled.
        if (range.state === "offered" || (range.state === "orphaned" && why !== "forgotten"))
          this.handover.withdraw(stream, seq, why);
        else this.outcomes.skip(stream, seq, why);
      }
    }
    if (next <= last) this.streams.set(stream, next, last, why);
  }

  private lapse(stream: InStream, seq: number, attempt: number): void {
    const state = stream.ranges.at(seq);
    const present = this.arrivals.detail(stream, seq)?.attempt ?? 0;
    const holding = state === "rejected" || state === "lapsed";
    if (isFinal(state) || attempt < present || (holding && attempt === present)) return;
    if (!isInHand(state)) return this.outcomes.withdraw(stream, seq, "lapsed", attempt);
    // It is the named attempt that lapses, and the one in hand may be another copy of the sender's store's.
    this.arrivals.update(stream, seq, Object.assign(this.arrivals.at(stream, seq)!, { attempt }));
    this.handover.withdraw(stream, seq, "lapsed");
  }
}

import {
  partCount,
  type Batch,
  type Entry,
  type Notice,
  type StreamHead,
  type StreamPosition,
} from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import type { StoreRoom } from "../outbox/index.js";
import { RECEIVED_BODY_SHARE } from "../storage/index.js";
import type { Handover } from "./handover.js";
import { isFinal, isInHand, type InStream, type InStreams, type Skip } from "./in-streams.js";
import type { InboxMessage } from "./inbox-message.js";
import { idOf, roomFor, type InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";
import type { InboxRoom } from "./room.js";
import type { Settling } from "./settling.js";

const NOTES_A_PASS = 1024;
const MAX_RUNS_KEPT = 2048;
const TOMBSTONES = { cancel: "cancelled", expire: "expired" } as const;

/** Takes in what senders send: messages, tombstones and probes. Taking any of it twice changes nothing. */
export class Receiving {
  constructor(
    private readonly context: Context,
    private readonly streams: InStreams,
    private readonly arrivals: InboxMessages,
    private readonly ids: KnownIds,
    private readonly settling: Settling,
    private readonly handover: Handover,
    private readonly room: InboxRoom,
    private readonly store: StoreRoom,
  ) {}

  takeBatch(from: number, precedence: number, batch: Batch, place: StreamPosition, travelledMs: number): void {
    const stream = this.meet(from, precedence, batch.stream, place);
    this.dropOldBodies(stream, place.seq, place.seq + batch.entries.length - 1);
    batch.entries.forEach((entry, at) => this.takeEntry(stream, place.seq + at, entry, travelledMs));
  }

  takeNotice(from: number, precedence: number, { stream: head, place, count, action, attempt }: Notice): void {
    const stream = this.meet(from, precedence, head, place);
    const last = action === "hold" ? place.seq : Math.min(place.seq + count - 1, 2 ** 47);
    if (action === "probe") this.dropOldBodies(stream, place.seq, last);
    const growing = action !== "probe" && place.seq > stream.head && stream.ranges.at(place.seq) === undefined;
    if (growing && !this.room.makeForTombstone(stream)) return;
    if (action === "hold") this.lapse(stream, place.seq, attempt);
    else if (action !== "probe") this.withdraw(stream, place.seq, last, TOMBSTONES[action]);
    else if (attempt > 0) this.room.recheck(stream, place.seq, roomFor({ size: attempt - 1 }));
    this.streams.owe(stream, place.seq, last);
  }

  /**
   * A new box that speaks of its predecessor's places has them from a backup. The old box may have been captured and
   * have changed them, so their bodies are dropped, and those that the new box then sends need no operator.
   */
  private dropOldBodies(stream: InStream, first: number, last: number): void {
    const { record, ranges } = stream;
    const from = Math.max(stream.head, (record.approved ?? 0) + 1);
    if (!record.replaced || first > from) return;
    const through = Math.min(last, (ranges.find(["offered"], from)?.first ?? Infinity) - 1);
    if (through < from) return;
    for (const range of ranges.within(from, through).filter(({ state }) => !isFinal(state)))
      for (let seq = range.first; seq <= range.last; seq++) this.settling.empty(stream, seq);
    record.approved = through;
    this.streams.changed(stream);
  }

  /** Finds or makes the stream, and takes the sender's word for what it has settled. */
  private meet(from: number, precedence: number, head: StreamHead, { floor, after }: StreamPosition): InStream {
    const stream = this.streams.find(from, head) ?? this.streams.create(from, precedence, head);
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
    const kept = Math.min(Math.max(Math.floor(this.store.maxBytes / 16_384), 32), MAX_RUNS_KEPT);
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
    old: InboxMessage | undefined,
    travelledMs: number,
  ): InboxMessage | undefined {
    const id = idOf(stream, entry);
    const known = this.ids.get(id);
    if (known?.verdict === "pass") return void this.settling.passedBefore(stream, seq, known.revision ?? 0);
    if (entry.size > RECEIVED_BODY_SHARE * this.store.configuredBytes()) {
      const { attempt, revision } = entry;
      return void this.settling.hold(stream, seq, "rejected", {
        attempt,
        revision,
        text: "it is larger than the store there can take",
      });
    }
    if (!this.room.make(stream, seq, roomFor(entry))) return undefined;
    const { record } = stream;
    if (record.highest !== undefined) record.highest = Math.max(record.highest, entry.number);
    if (entry.run === record.run) this.ids.arrived(id);
    const { run, number, subject, format, size, holdOnExpiry, remember, attempt, revision, ttlMs } = entry;
    const sealedAtMs = this.context.poweredMs - travelledMs;
    const parts = partCount(size);
    const seen =
      entry.seen ||
      seq <= (stream.record.seenThrough ?? 0) ||
      old?.seen === true ||
      known?.seen === true ||
      (!known && this.ids.mayHaveLost(id, sealedAtMs - entry.ageSeconds * 1000, remember)) ||
      stream.ranges.at(seq) === "seen";
    const arrival: InboxMessage = {
      run,
      number,
      subject,
      format,
      size,
      bornAtMs: sealedAtMs - entry.ageSeconds * 1000,
      holdOnExpiry,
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

  private withdraw(stream: InStream, first: number, last: number, why: Skip): void {
    let next = first;
    for (const range of stream.ranges.within(first, last)) {
      if (range.first > next) this.streams.set(stream, next, range.first - 1, why);
      next = range.last + 1;
      for (let seq = range.first; !isFinal(range.state) && seq <= range.last; seq++) {
        // The sender needs no verdict on what it has already settled.
        if (range.state === "offered" || (range.state === "orphaned" && why !== "forgotten"))
          this.handover.withdraw(stream, seq, why);
        else this.settling.skip(stream, seq, why);
      }
    }
    if (next <= last) this.streams.set(stream, next, last, why);
  }

  private lapse(stream: InStream, seq: number, attempt: number): void {
    const state = stream.ranges.at(seq);
    const present = this.arrivals.detail(stream, seq)?.attempt ?? 0;
    const holding = state === "rejected" || state === "lapsed";
    if (isFinal(state) || attempt < present || (holding && attempt === present)) return;
    if (!isInHand(state)) return this.settling.withdraw(stream, seq, "lapsed", attempt);
    // It is the named attempt that lapses, and the one in hand may be another copy of the sender's store's.
    this.arrivals.update(stream, seq, Object.assign(this.arrivals.at(stream, seq)!, { attempt }));
    this.handover.withdraw(stream, seq, "lapsed");
  }
}

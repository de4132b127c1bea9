import {
  partCount,
  type Batch,
  type Entry,
  type Notice,
  type StreamHead,
  type StreamPosition,
} from "../../../protocol/records.js";
import { decodeTopic } from "../../../protocol/topic.js";
import { numbersIn } from "../base/index.js";
import { RECEIVED_BODY_SHARE, type Storage } from "../storage/index.js";
import { LAST_PLACE } from "../streams/index.js";
import type { Handover } from "./handover.js";
import { isFinal, isHolding, isInHand, type InStream, type Skip } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessage } from "./inbox-message.js";
import { idOf, roomFor, type InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";
import type { InboxRoom } from "./room.js";
import type { Settling } from "./settling.js";

const NOTES_A_PASS = 1024;
const MAX_RANGES_KEPT = 2048;
const TOMBSTONES = { cancel: "cancelled", expire: "expired" } as const;

/** Takes in what senders send: messages, tombstones and probes. Taking any of it twice changes nothing. */
export class Receiving {
  constructor(
    private readonly storage: Storage,
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly ids: KnownIds,
    private readonly settling: Settling,
    private readonly handover: Handover,
    private readonly room: InboxRoom,
  ) {}

  takeBatch(from: number, precedence: number, batch: Batch, place: StreamPosition, travelledMs: number): void {
    const stream = this.openStream(from, precedence, batch.stream, place);
    this.dropOldBodies(stream, place.seq, place.seq + batch.entries.length - 1);
    batch.entries.forEach((entry, at) => this.takeEntry(stream, place.seq + at, entry, travelledMs));
  }

  takeNotice(from: number, precedence: number, { stream: head, place, count, action, attempt }: Notice): void {
    const stream = this.openStream(from, precedence, head, place);
    const last = action === "hold" ? place.seq : Math.min(place.seq + count - 1, LAST_PLACE);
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
    const through = Math.min(last, (ranges.find(["handed"], from)?.first ?? Infinity) - 1);
    if (through < from) return;
    for (const seq of numbersIn(stream.unsettled(from, through))) this.settling.empty(stream, seq);
    record.approved = through;
    this.streams.changed(stream);
  }

  /** Finds or makes the stream, and takes the sender's word for what it has settled. */
  private openStream(from: number, precedence: number, head: StreamHead, { floor, after }: StreamPosition): InStream {
    const stream =
      this.streams.find(from, head) ??
      this.streams.create(from, precedence, { ...head, topic: decodeTopic(head.topic) });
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
    const kept = Math.min(Math.max(Math.floor(this.storage.budget.maxBytes / 16_384), 32), MAX_RANGES_KEPT);
    const last = Math.min(ranges.nth(ranges.length - kept)?.last ?? 0, record.floor - 1, stream.head - 1);
    if (ranges.length < 2 * kept || last < 1) return;
    for (const seq of this.messages.detailed(stream, 1, Infinity))
      if (seq <= last) this.messages.setDetail(stream, seq, undefined);
    this.streams.set(stream, 1, last, "forgotten");
  }

  private dropNotes(stream: InStream, first: number, end: number): void {
    for (
      let from = first, seqs;
      (seqs = this.messages.detailed(stream, from, Math.min(end - from, NOTES_A_PASS))).length > 0;
    ) {
      for (const seq of seqs.filter((candidate) => candidate < end && isFinal(stream.ranges.at(candidate)))) {
        this.messages.setDetail(stream, seq, { attempt: 0, revision: this.messages.detail(stream, seq)!.revision });
      }
      from = seqs.at(-1)! + 1;
      if (from >= end) return;
    }
  }

  private takeEntry(stream: InStream, seq: number, entry: Entry, travelledMs: number): void {
    const state = stream.ranges.at(seq);
    const attempt = state === undefined ? -1 : (this.messages.detail(stream, seq)?.attempt ?? 0);
    const old = state === undefined || isFinal(state) ? undefined : this.messages.at(stream, seq);
    if (old && (old.run !== entry.run || old.number !== entry.number)) return this.streams.owe(stream, seq, seq);
    const fresh = entry.attempt > attempt && !isFinal(state) && !isInHand(state);
    const message = fresh ? this.storeEntry(stream, seq, entry, old, travelledMs) : old;
    const fits =
      message?.revision === entry.revision && message.attempt === entry.attempt && message.size === entry.size;
    if (fits && message.missing?.includes(entry.part)) {
      this.messages.addPart(stream, seq, message, entry);
      message.bornAtMs = Math.min(
        message.bornAtMs,
        this.storage.timers.poweredMs - entry.ageSeconds * 1000 - travelledMs,
      );
      if (message.missing.length > 0) return;
    } else if (!fresh || !message) return this.streams.owe(stream, seq, seq);
    this.streams.set(stream, seq, seq, "waiting");
    this.streams.owe(stream, seq, seq, !this.handover.isConsumed(stream.consumerKey));
  }

  /** Undefined if it was not stored: there is no room, or it has passed before. */
  private storeEntry(
    stream: InStream,
    seq: number,
    entry: Entry,
    old: InboxMessage | undefined,
    travelledMs: number,
  ): InboxMessage | undefined {
    const id = idOf(stream, entry);
    const known = this.ids.get(id);
    if (known?.verdict === "pass") return void this.settling.passedBefore(stream, seq, known.revision ?? 0);
    if (entry.size > RECEIVED_BODY_SHARE * this.storage.budget.configuredBytes) {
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
    const sealedAtMs = this.storage.timers.poweredMs - travelledMs;
    const parts = partCount(size);
    const seen =
      entry.seen ||
      seq <= (stream.record.seenThrough ?? 0) ||
      old?.seen === true ||
      known?.seen === true ||
      (!known && this.ids.mayHaveLost(id, sealedAtMs - entry.ageSeconds * 1000, remember)) ||
      stream.ranges.at(seq) === "seen";
    const message: InboxMessage = {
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
    if (ttlMs !== undefined) message.deadlineMs = sealedAtMs + ttlMs + 1;
    if (parts === 1) message.bytes = entry.bytes;
    else message.missing = Array.from({ length: parts }, (_, part) => part);
    if (entry.eventSeq) message.eventSeq = entry.eventSeq;
    if (old?.failed) message.failed = true;
    if (old) this.messages.remove(stream, seq, old);
    this.messages.add(stream, seq, message);
    this.messages.setDetail(stream, seq, { attempt, revision });
    if (parts > 1) this.streams.set(stream, seq, seq, "partial");
    if (!known || known.verdict) this.ids.put(id, { stream: stream.key, seq });
    return message;
  }

  private withdraw(stream: InStream, first: number, last: number, why: Skip): void {
    let next = first;
    for (const range of stream.ranges.within(first, last)) {
      if (range.first > next) this.streams.set(stream, next, range.first - 1, why);
      next = range.last + 1;
      for (let seq = range.first; !isFinal(range.state) && seq <= range.last; seq++) {
        // The sender needs no verdict on what it has already settled.
        if (range.state === "handed" || (range.state === "orphaned" && why !== "forgotten"))
          this.handover.withdraw(stream, seq, why);
        else this.settling.skip(stream, seq, why);
      }
    }
    if (next <= last) this.streams.set(stream, next, last, why);
  }

  private lapse(stream: InStream, seq: number, attempt: number): void {
    const state = stream.ranges.at(seq);
    const present = this.messages.detail(stream, seq)?.attempt ?? 0;

    if (isFinal(state) || attempt < present || (isHolding(state) && attempt === present)) return;
    if (!isInHand(state)) return this.settling.withdraw(stream, seq, "lapsed", attempt);
    // It is the named attempt that lapses, and the one in hand may be another copy of the sender's store's.
    this.messages.update(stream, seq, Object.assign(this.messages.need(stream, seq), { attempt }));
    this.handover.withdraw(stream, seq, "lapsed");
  }
}

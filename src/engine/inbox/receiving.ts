import {
  partCount,
  type Batch,
  type Entry,
  type Notice,
  type StreamHeader,
  type StreamPosition,
} from "../../../protocol/records.js";
import { decodeTopic } from "../../../protocol/topic.js";
import { numbersIn } from "../base/index.js";
import type { Storage } from "../storage/index.js";
import { formatId, LAST_PLACE } from "../streams/index.js";
import type { Handover } from "./handover.js";
import { isFinal, isHolding, isInHand, type InStream, type Skip } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessage } from "./inbox-message.js";
import { idOf, roomFor, type InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";
import type { ListenerStreams } from "./listener-streams.js";
import type { InboxRoom } from "./room.js";
import type { Settling } from "./settling.js";

/** A body larger than this share of the store is rejected, since waiting would not make room for it. */
const RECEIVED_BODY_SHARE = 0.6;
const TOO_LARGE = "it is larger than the store there can take";
const MAX_RANGES_KEPT = 2048;
const TOMBSTONES = { cancel: "cancelled", expire: "expired" } as const;

/** Takes in messages, tombstones and probes. Taking any of them twice changes nothing. */
export class Receiving {
  constructor(
    private readonly storage: Storage,
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly ids: KnownIds,
    private readonly settling: Settling,
    private readonly handover: Handover,
    private readonly room: InboxRoom,
    private readonly listenerStreams: ListenerStreams,
  ) {}

  takeBatch(from: number, precedence: number, batch: Batch, place: StreamPosition, travelledMs: number): void {
    const stream = this.openStream(from, precedence, batch.stream, place);
    this.dropOldBodies(stream, place.seq, place.seq + batch.entries.length - 1);
    batch.entries.forEach((entry, at) => this.takeEntry(stream, place.seq + at, entry, travelledMs));
  }

  takeNotice(from: number, precedence: number, { stream: header, place, count, action, attempt }: Notice): void {
    const stream = this.openStream(from, precedence, header, place);
    const last = action === "hold" ? place.seq : Math.min(place.seq + count - 1, LAST_PLACE);
    if (action === "probe") this.dropOldBodies(stream, place.seq, last);
    const addsRange = action !== "probe" && place.seq > stream.head && stream.ranges.at(place.seq) === undefined;
    const hasRoom = !addsRange || this.room.makeForTombstone(stream);
    if (!hasRoom) return;
    if (action === "hold") this.lapse(stream, place.seq, attempt);
    else if (action !== "probe") this.withdraw(stream, place.seq, last, TOMBSTONES[action]);
    else if (attempt > 0) this.room.recheck(stream, place.seq, roomFor({ size: attempt - 1 }));
    this.streams.owe(stream, place.seq, last);
  }

  /**
   * Drops the bodies at places that a new box sends again from its predecessor's backup. The old box may have been
   * captured and have changed them. The bodies that the new box sends need no operator.
   */
  private dropOldBodies(stream: InStream, first: number, last: number): void {
    const { record, ranges } = stream;
    const from = Math.max(stream.head, (record.approved ?? 0) + 1);
    if (!record.replaced || first > from) return;
    const through = Math.min(last, (ranges.find(["handed"], from)?.first ?? Infinity) - 1);
    if (through < from) return;
    for (const seq of numbersIn(stream.unsettled(from, through))) this.settling.empty(stream, seq);
    record.approved = through;
    this.streams.markChanged(stream);
  }

  /** Finds or makes the stream, and applies the sender's floor. */
  private openStream(
    from: number,
    precedence: number,
    header: StreamHeader,
    { floor, after }: StreamPosition,
  ): InStream {
    this.listenerStreams.confirm(from, header);
    const stream =
      this.streams.find(from, header) ??
      this.streams.create(from, header, { topic: decodeTopic(header.topic), precedence, ordered: header.ordered });
    const { record } = stream;
    if (record.after !== null) {
      record.after = after ?? null;
      this.streams.markChanged(stream);
    }
    if (floor > record.floor) {
      // Only a store that was wiped or restored can be behind the sender's floor.
      if (floor > stream.head) this.withdraw(stream, stream.head, floor - 1, "forgotten");
      this.dropNotes(stream, record.floor, floor);
      record.floor = floor;
      this.compact(stream);
      this.streams.markChanged(stream);
    }
    return stream;
  }

  /** Forgets the oldest ranges below the floor when there are many. Only a restored sender asks about them. */
  private compact(stream: InStream): void {
    const { ranges, record } = stream;
    const kept = Math.min(Math.max(Math.floor(this.storage.budget.maxBytes / 16_384), 32), MAX_RANGES_KEPT);
    const last = Math.min(ranges.nth(ranges.length - kept)?.last ?? 0, record.floor - 1, stream.head - 1);
    if (ranges.length < 2 * kept || last < 1) return;
    this.messages.dropDetails(stream, last);
    this.streams.set(stream, 1, last, "forgotten");
  }

  /** Keeps only the revision in the details of settled places, once the sender's floor has passed them. */
  private dropNotes(stream: InStream, first: number, end: number): void {
    for (const seq of this.messages.detailed(stream, first, end - first)) {
      if (seq >= end || !isFinal(stream.ranges.at(seq))) continue;
      this.messages.setDetail(stream, seq, { attempt: 0, revision: this.messages.detail(stream, seq)!.revision });
    }
  }

  private takeEntry(stream: InStream, seq: number, entry: Entry, travelledMs: number): void {
    const state = stream.ranges.at(seq);
    const attempt = state === undefined ? -1 : (this.messages.detail(stream, seq)?.attempt ?? 0);
    const old = state === undefined || isFinal(state) ? undefined : this.messages.at(stream, seq);
    if (old && (old.run !== entry.run || old.number !== entry.number)) return this.streams.owe(stream, seq, seq);
    const isNewAttempt = entry.attempt > attempt && !isFinal(state) && !isInHand(state);
    const isAdmitted = isNewAttempt && this.admit(stream, seq, entry);
    if (isNewAttempt && !isAdmitted) return this.streams.owe(stream, seq, seq);
    const message = isNewAttempt ? this.store(stream, seq, entry, travelledMs) : old;
    const isSameBody =
      message?.revision === entry.revision && message.attempt === entry.attempt && message.size === entry.size;
    if (isSameBody && message.missing?.includes(entry.part)) {
      this.messages.addPart(stream, seq, message, entry);
      const bornAtMs = this.storage.timers.poweredMs - entry.ageSeconds * 1000 - travelledMs;
      message.bornAtMs = Math.min(message.bornAtMs, bornAtMs);
      if (message.missing.length > 0) return;
    } else if (!isNewAttempt) return this.streams.owe(stream, seq, seq);
    this.settling.recorder.received(stream, seq, message!);
    this.streams.set(stream, seq, seq, "waiting");
    this.streams.owe(stream, seq, seq, !this.handover.isConsumed(stream.consumerKey));
  }

  /** Makes room for a message, and returns whether it did. A message that has passed or can never fit is settled. */
  private admit(stream: InStream, seq: number, entry: Entry): boolean {
    const { attempt, revision, size } = entry;
    const known = this.ids.get(idOf(stream, entry));
    if (known?.verdict === "pass") this.settling.passedBefore(stream, seq, known.revision ?? 0);
    else if (size > RECEIVED_BODY_SHARE * this.storage.budget.configuredBytes)
      this.settling.hold(stream, seq, "rejected", { attempt, revision, text: TOO_LARGE });
    else return this.room.make(stream, seq, roomFor(entry));
    return false;
  }

  private store(stream: InStream, seq: number, entry: Entry, travelledMs: number): InboxMessage {
    const old = this.messages.at(stream, seq);
    const id = idOf(stream, entry);
    const known = this.ids.get(id);
    const { record } = stream;
    if (record.highest !== undefined) record.highest = Math.max(record.highest, entry.number);
    if (entry.run === record.run) this.ids.noteArrival(id);
    const { run, number, subject, format, size, holdOnExpiry, remember, attempt, revision, ttlMs } = entry;
    const sealedAtMs = this.storage.timers.poweredMs - travelledMs;
    const parts = partCount(size);
    const bornAtMs = sealedAtMs - entry.ageSeconds * 1000;
    const wasSeenHere = seq <= (record.seenThrough ?? 0) || this.messages.wasSeen(stream, seq);
    const seen =
      entry.seen || wasSeenHere || (known ? known.seen === true : this.ids.mayHaveLost(id, bornAtMs, remember));
    const message: InboxMessage = {
      run,
      number,
      subject,
      format,
      size,
      bornAtMs,
      holdOnExpiry,
      seen,
      attempt,
      revision,
      bytes: parts === 1 ? entry.bytes : undefined,
    };
    if (ttlMs !== undefined) message.deadlineMs = sealedAtMs + ttlMs + 1;
    if (parts > 1) message.missing = Array.from({ length: parts }, (_, part) => part);
    if (entry.headers) message.headers = entry.headers;
    if (entry.replyTo) message.replyTo = formatId(entry.replyTo);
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
    for (const seq of numbersIn(stream.unsettled(first, last))) {
      const state = stream.ranges.at(seq);
      // An orphaned place that the sender has already settled needs no verdict.
      const needsVerdict = state === "handed" || (state === "orphaned" && why !== "forgotten");
      if (needsVerdict) this.handover.withdraw(stream, seq, why);
      else this.settling.skip(stream, seq, why);
    }
    for (const [from, to] of stream.ranges.gapsWithin(first, last)) this.streams.set(stream, from, to, why);
  }

  private lapse(stream: InStream, seq: number, attempt: number): void {
    const state = stream.ranges.at(seq);
    const present = this.messages.detail(stream, seq)?.attempt ?? 0;
    if (isFinal(state) || attempt < present || (isHolding(state) && attempt === present)) return;
    if (!isInHand(state)) return this.settling.withdraw(stream, seq, "lapsed", attempt);
    // The attempt in the notice is the one that lapses. The one in hand may be from another copy of the sender's store.
    this.messages.update(stream, seq, Object.assign(this.messages.need(stream, seq), { attempt }));
    this.handover.withdraw(stream, seq, "lapsed");
  }
}

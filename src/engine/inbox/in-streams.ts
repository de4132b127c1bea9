import type { StreamId } from "../../../protocol/records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { withInterval, WorkQueue } from "../base/index.js";
import { footprint, nameKey, type Storage, type Table } from "../storage/index.js";
import { RangeMap, STREAM_KEY_LENGTH, streamKey, type Lane, type StoredRange } from "../streams/index.js";
import { consumerKey, InStream, REPLIES, type InState, type InStreamRecord } from "./in-stream.js";
import { INBOX_TABLES } from "./tables.js";
import type { InboxUsage } from "./usage.js";

const MAX_IDLE = 1024;
const MAX_OWED_INTERVALS = 64;
const RANGE_BYTES = 72;
/** A receipt that only says `have` waits this long, because a verdict may replace it. */
const HAVE_WAIT_MS = 100;
const NEW_STREAM = { floor: 1, highest: 0, arrivals: 0, details: 0, bytes: 0, charged: 0 };

/** The recipient's streams. `FinishedStreams` evicts those with nothing waiting. */
export class InStreams {
  /** Streams that owe a receipt. */
  readonly owing = new WorkQueue<InStream>();
  /** The keys of the consumers for which something may have become ready. */
  readonly toServe = new Set<string>();
  /** The places of replies whose states have been set, for `Replies.takeChanges`. */
  readonly changedReplies: { stream: InStream; seq: number }[] = [];
  lastWorkAtMs = -Infinity;

  readonly records: Table<InStreamRecord>;
  private readonly openKeys: Table<true>;
  private readonly rangeTable: Table<StoredRange<InState>>;
  private readonly listenerIndex: Table<true>;
  /** The latest streams that were refused room. Some may have been evicted since. */
  private readonly refused = new BoundedMap<string, InStream>(MAX_IDLE);
  private removed: string[] = [];
  private readonly open = new Map<string, InStream>();
  /** The streams whose key is in `openKeys`. */
  private readonly listed = new Set<InStream>();
  /** A cache of streams with nothing waiting. A stream stays in `loaded` for its step, so it is never loaded twice. */
  private readonly idle = new BoundedMap<string, InStream>(MAX_IDLE);
  private readonly loaded = new Map<string, InStream>();
  private readonly byConsumer = new Map<string, Set<InStream>>();
  private readonly unsaved = new Set<InStream>();
  private readonly delayedReceipts = new Map<InStream, number>();
  /** The streams whose delayed receipts wait for a broadcast to ride on, whatever verdicts come meanwhile. */
  private readonly riding = new Set<InStream>();

  constructor(
    private readonly storage: Storage,
    readonly usage: InboxUsage,
  ) {
    this.records = storage.open(INBOX_TABLES.inStreams);
    this.openKeys = storage.open(INBOX_TABLES.openInStreams);
    this.rangeTable = storage.open(INBOX_TABLES.inRanges);
    this.listenerIndex = storage.open(INBOX_TABLES.listenerStreams);
    for (const key of this.openKeys.keys()) {
      const stream = this.load(key)!;
      this.listed.add(stream);
      this.activate(stream);
      usage.count(stream);
      this.orphan(stream);
      if (stream.record.owed.length > 0) this.queueReceipt(stream);
    }
  }

  get all(): Iterable<InStream> {
    return this.open.values();
  }

  /** Follows a change of the grants. */
  recount(): void {
    for (const stream of this.all) this.usage.recount(stream);
  }

  forConsumer(consumerKey: string): Set<InStream> {
    return this.byConsumer.get(consumerKey) ?? new Set();
  }

  load(key: string): InStream | undefined {
    const known = this.open.get(key) ?? this.loaded.get(key) ?? this.idle.get(key);
    const record = known ? undefined : this.records.get(key);
    if (!record) return known;
    const stream = new InStream(key, record, new RangeMap(this.rangeTable.entries(key)));
    this.loaded.set(key, stream);
    return stream;
  }

  /** The listener's streams that have something waiting or owe a receipt. */
  openTo(listener: string): InStream[] {
    return [...this.forConsumer(consumerKey("event", listener))];
  }

  /** All of a listener's streams, open or not. */
  toListener(listener: string): InStream[] {
    return this.listenerIndex.keys(nameKey(listener)).map((key) => this.load(key.slice(-STREAM_KEY_LENGTH))!);
  }

  find(from: number, id: StreamId): InStream | undefined {
    return this.load(streamKey(from, id));
  }

  /** Finds a stream that `waiter` follows. Another consumer's stream does not count, since a hand-off can invent it. */
  findEarlier(waiter: InStream, from: number, id: StreamId): InStream | undefined {
    const earlier = this.find(from, id);
    return earlier?.consumerKey === waiter.consumerKey ? earlier : undefined;
  }

  create(from: number, { run, number }: StreamId, { topic, precedence, ordered }: Lane): InStream {
    const key = streamKey(from, { run, number });
    const heardAtMs = this.storage.timers.poweredMs;
    const record = { from, precedence, run, number, topic, ordered, heardAtMs, owed: [], ...NEW_STREAM };
    const stream = new InStream(key, record, new RangeMap());
    this.markChanged(stream);
    if (topic.kind === "event") this.listenerIndex.put(nameKey(topic.listener) + key, true);
    return stream;
  }

  /** Removes a stream that has no messages or details. */
  remove(stream: InStream): void {
    const { key, record, ranges } = stream;
    ranges.set(1, Infinity, undefined);
    ranges.save(this.rangeTable, key);
    if (record.topic.kind === "event") this.listenerIndex.delete(nameKey(record.topic.listener) + key);
    this.storage.counters.usedBytes -= record.charged;
    this.owing.remove(record.from, record.precedence, stream);
    this.deactivate(stream);
    for (const collection of [this.unsaved, this.delayedReceipts, this.riding]) collection.delete(stream);
    this.loaded.delete(key);
    this.idle.delete(key);
    this.records.delete(key);
    this.removed.push(key);
  }

  set(stream: InStream, first: number, last: number, state: InState | undefined): void {
    stream.ranges.set(first, last, state);
    if (stream.consumerKey === REPLIES && first === last) this.changedReplies.push({ stream, seq: first });
    this.markChanged(stream);
  }

  /** Counts the stream's room again, and has it saved and served in this step. */
  markChanged(stream: InStream): void {
    this.charge(stream);
    this.usage.count(stream);
    this.toServe.add(stream.consumerKey);
    if (this.unsaved.has(stream)) return;
    this.unsaved.add(stream);
    this.activate(stream);
  }

  stopFollowing(stream: InStream): void {
    stream.record.after = null;
    this.markChanged(stream);
  }

  refuse(stream: InStream, bytes: number): void {
    stream.record.refusedBytes = Math.max(stream.record.refusedBytes ?? 0, bytes);
    this.refused.set(stream.key, stream);
  }

  /** Tells the senders of refused streams to try again, because their topic has gained a consumer. */
  inviteRetries(consumerKey: string): void {
    for (const { key, record } of [...this.refused.values()].filter((stream) => stream.consumerKey === consumerKey)) {
      this.refused.delete(key);
      if (!record.refusedBytes || record.arrivals > 0) continue;
      const stream = this.load(key) ?? this.create(record.from, record, record);
      stream.record.refusedBytes = 0;
      this.owe(stream, stream.head, stream.head);
    }
  }

  /** Makes what a departed consumer had in hand ready to be handed over again. */
  orphan(stream: InStream): void {
    for (const { first, last } of stream.ranges.findAll(["handed"], stream.head))
      this.set(stream, first, last, "orphaned");
  }

  /** Notes that the sender is owed a receipt for these places. The receipt gives their state when it is written. */
  owe(stream: InStream, first: number, last: number, isUrgent = true): void {
    const { record } = stream;
    const debts = record.unconfirmed ?? record;
    // Arrivals lengthen the last interval, and verdicts the first.
    const at = first >= (debts.owed.at(-1)?.[0] ?? 0) ? debts.owed.length - 1 : 0;
    const [near, next] = [debts.owed[at], debts.owed[at + 1]];
    const lengthens = near && first >= near[0] && first <= near[1] + 1 && last + 1 < (next?.[0] ?? Infinity);
    if (lengthens) near[1] = Math.max(near[1], last);
    else debts.owed = withInterval(debts.owed, [first, last], MAX_OWED_INTERVALS);
    this.markChanged(stream);
    if (record.unconfirmed) return;
    if (isUrgent && !this.riding.has(stream)) this.queueReceipt(stream);
    else if (!this.delayedReceipts.has(stream))
      this.delayedReceipts.set(stream, this.storage.timers.nowMs + HAVE_WAIT_MS);
  }

  /** Queues the delayed receipts that are due, and with `station` all of that station's. */
  queueDelayedReceipts(station?: number): void {
    const { timers } = this.storage;
    for (const [stream, atMs] of this.delayedReceipts) {
      if (stream.record.from === station || timers.nowMs >= atMs) this.queueReceipt(stream);
      else timers.wakeAt(atMs);
    }
  }

  /** Holds back the stream's receipt until `queueRiding`, or at most until this time. */
  letRide(from: number, id: StreamId, untilMs: number): void {
    const stream = this.find(from, id);
    if (!stream || this.riding.has(stream) || stream.record.owed.length === 0) return;
    this.owing.remove(from, stream.record.precedence, stream);
    this.delayedReceipts.set(stream, untilMs);
    this.riding.add(stream);
  }

  /** Queues the receipts for this station that wait for a ride, and returns their precedences. */
  queueRiding(station: number): number[] {
    const streams = [...this.riding].filter(({ record }) => record.from === station);
    for (const stream of streams) this.queueReceipt(stream);
    return [...new Set(streams.map(({ record }) => record.precedence))];
  }

  markReported(stream: InStream): void {
    this.markChanged(stream);
    this.delayedReceipts.delete(stream);
    this.riding.delete(stream);
    if (stream.record.owed.length === 0) this.owing.remove(stream.record.from, stream.record.precedence, stream);
  }

  /** Returns the keys of the streams that have changed or gone. */
  save(): string[] {
    if (this.removed.length + this.unsaved.size + this.loaded.size === 0) return [];
    const keys = this.removed;
    this.removed = [];
    for (const stream of this.unsaved) {
      const { key, record, ranges, isOpen } = stream;
      keys.push(key);
      ranges.save(this.rangeTable, key);
      this.records.put(key, record);
      if (isOpen && !this.listed.has(stream)) {
        this.listed.add(stream);
        this.openKeys.put(key, true);
      }
      if (!isOpen) this.deactivate(stream);
    }
    this.unsaved.clear();
    for (const [key, stream] of this.loaded) this.idle.set(key, stream);
    this.loaded.clear();
    return keys;
  }

  /** Whether a receipt for the stream is queued, or is waiting a moment for a verdict. */
  isReceiptQueued(stream: InStream): boolean {
    return this.delayedReceipts.has(stream) || this.owing.of(stream.record.from, stream.record.precedence).has(stream);
  }

  private charge({ record, ranges }: InStream): void {
    // Ranges are charged four at a time, so that a range that comes and goes costs no write.
    const rangeBytes = Math.ceil((ranges.length + 1) / 4) * 4 * RANGE_BYTES;
    const change = footprint(120 + record.topic.encoded.length) + rangeBytes - record.charged;
    if (change === 0) return;
    record.charged += change;
    this.storage.counters.usedBytes += change;
  }

  private queueReceipt(stream: InStream): void {
    this.delayedReceipts.delete(stream);
    this.riding.delete(stream);
    this.owing.add(stream.record.from, stream.record.precedence, stream);
    this.lastWorkAtMs = this.storage.timers.nowMs;
  }

  private activate(stream: InStream): void {
    const { key } = stream;
    this.loaded.delete(key);
    this.idle.delete(key);
    this.open.set(key, stream);
    this.byConsumer.set(stream.consumerKey, this.forConsumer(stream.consumerKey).add(stream));
  }

  private deactivate(stream: InStream): void {
    const { key } = stream;
    if (this.listed.has(stream)) this.openKeys.delete(key);
    this.listed.delete(stream);
    this.open.delete(key);
    this.loaded.set(key, stream);
    const others = this.forConsumer(stream.consumerKey);
    others.delete(stream);
    if (others.size === 0) this.byConsumer.delete(stream.consumerKey);
  }
}

import type { StreamHead, StreamId, StreamPosition } from "../../../protocol/records.js";
import { dropOldest, WorkQueue, type Context } from "../base/index.js";
import { footprint, type Table } from "../storage/index.js";
import { channelOf, RangeMap, streamKey } from "../streams/index.js";

/**
 * A place at the recipient. `offered`: the present consumer has it. `orphaned`: an earlier one had it, and its
 * verdict is still taken. `seen`: it was taken back. `rejected` and `lapsed` hold the stream until a resend.
 */
export type InState = "partial" | "waiting" | "seen" | "offered" | "orphaned" | "rejected" | "lapsed" | Final;
export type Final = "pass" | Skip;
export type Skip = "cancelled" | "expired" | "forgotten" | "discarded";

const FINAL: readonly (InState | undefined)[] = ["pass", "cancelled", "expired", "forgotten", "discarded"];
export const isFinal = (state: InState | undefined): state is Final => FINAL.includes(state);
export const isInHand = (state: InState | undefined): boolean => state === "offered" || state === "orphaned";

const IDLE_KEPT = 1024;
const OWED_SPANS = 64;
const RANGE_BYTES = 72;
/** A `have` waits this long for the verdict that would make it needless. */
const HAVE_WAIT_MS = 100;

interface InStreamRecord extends StreamHead {
  from: number;
  precedence: number;
  /** When it was first heard of, in powered time. */
  heardAtMs?: number;
  /** The highest floor that the sender has named. */
  floor: number;
  /** The stream that it waits for, and null once the sender has said that there is none. */
  after?: StreamPosition["after"] | null;
  /** For a listener that has moved here: it may have seen the places up to this one at its last station. */
  seenThrough?: number;
  /** The highest number among its messages. Absent in a stream from before format 3. */
  highest?: number;
  /** Its sender's box has been replaced since it began. */
  replaced?: true;
  /** If its sender was removed or replaced: the places up to here may still be handed over. */
  approved?: number;
  /** The same for single places of an unordered stream. */
  approvedPlaces?: number[];
  /** The largest message that was refused for lack of room, until there is room again. */
  refusedBytes?: number;
  /** Places that the sender has yet to be told about. */
  owed: [first: number, last: number][];
  /** How many arrivals and details it has, and the room that the arrivals take. */
  arrivals: number;
  details: number;
  bytes: number;
  /** The room that the stream itself takes. */
  charged: number;
}

export class InStream {
  /** What it adds to the inbox's quotas. */
  countedBytes = 0;
  readonly channel: string;
  private watermark = 0;

  constructor(
    readonly key: string,
    readonly record: InStreamRecord,
    readonly ranges: RangeMap<InState>,
  ) {
    this.channel = channelOf(record.topic);
  }

  /** The first place that is not settled. */
  get head(): number {
    for (let range; (range = this.ranges.from(this.watermark + 1)); this.watermark = range.last) {
      if (range.first > this.watermark + 1 || !isFinal(range.state)) break;
    }
    return this.watermark + 1;
  }

  get isOpen(): boolean {
    return this.record.arrivals > 0 || this.record.owed.length > 0;
  }
}

/** The recipient's streams. `FinishedStreams` evicts those with nothing waiting. */
export class InStreams {
  /** Streams that owe a receipt. */
  readonly agenda = new WorkQueue<InStream>();
  /** Topics on which something may have become ready to hand over. */
  readonly stirred = new Set<string>();
  lastWorkAtMs = -Infinity;
  /** The room taken by waiting messages and their streams. */
  bytes = 0;
  onCreate: (stream: InStream) => void = () => undefined;
  private readonly records: Table<InStreamRecord>;
  private readonly openKeys: Table<true>;
  private readonly rangeTable: Table<[number, InState]>;
  private readonly bytesBySender = new Map<number, number>();
  /** The latest streams that were refused room. They may have been evicted since. */
  private readonly refused = new Map<string, InStream>();
  private removed: string[] = [];
  private readonly open = new Map<string, InStream>();
  private readonly listed = new Set<InStream>();
  private readonly idle = new Map<string, InStream>();
  private readonly topics = new Map<string, Set<InStream>>();
  private readonly unsaved = new Set<InStream>();
  private readonly unhurried = new Map<InStream, number>();

  constructor(private readonly context: Context) {
    this.records = context.tables.table("inStreams");
    this.openKeys = context.tables.table("openInStreams");
    this.rangeTable = context.tables.table("inRanges");
    for (const key of this.openKeys.keys()) {
      const stream = this.load(key)!;
      this.listed.add(stream);
      this.activate(stream);
      this.count(stream);
      this.orphan(stream);
      if (stream.record.owed.length > 0) this.hurry(stream);
    }
  }

  get all(): Iterable<InStream> {
    return this.open.values();
  }

  bytesFrom(station: number): number {
    return this.bytesBySender.get(station) ?? 0;
  }

  keys(): Iterable<string> {
    return this.records.walk();
  }

  onTopic(topic: string): Set<InStream> {
    return this.topics.get(topic) ?? new Set();
  }

  load(key: string): InStream | undefined {
    const loaded = this.open.get(key) ?? this.idle.get(key);
    const record = loaded ? undefined : this.records.get(key);
    if (!record) return loaded;
    const stream = new InStream(key, record, new RangeMap(this.rangeTable, key, true));
    this.idle.set(key, stream);
    return stream;
  }

  find(from: number, id: StreamId): InStream | undefined {
    return this.load(streamKey(from, id));
  }

  create(from: number, precedence: number, { run, number, topic, ordered }: StreamHead): InStream {
    const key = streamKey(from, { run, number });
    const record = {
      from,
      precedence,
      run,
      number,
      topic,
      ordered,
      heardAtMs: this.context.poweredMs,
      floor: 1,
      highest: 0,
      owed: [],
      arrivals: 0,
      details: 0,
      bytes: 0,
      charged: 0,
    };
    const stream = new InStream(key, record, new RangeMap(this.rangeTable, key, false));
    this.changed(stream);
    this.onCreate(stream);
    return stream;
  }

  /** For a stream with no arrivals or details. */
  remove(stream: InStream): void {
    const { key, record, ranges } = stream;
    ranges.set(1, Infinity, undefined);
    ranges.save();
    this.context.counters.usedBytes -= record.charged;
    this.agenda.remove(record.from, record.precedence, stream);
    this.deactivate(stream);
    for (const kept of [this.unsaved, this.unhurried]) kept.delete(stream);
    this.idle.delete(key);
    this.records.delete(key);
    this.removed.push(key);
  }

  set(stream: InStream, first: number, last: number, state: InState | undefined): void {
    stream.ranges.set(first, last, state);
    this.changed(stream);
  }

  /** Call after changing a stream's record. */
  changed(stream: InStream): void {
    this.charge(stream);
    this.count(stream);
    this.stirred.add(stream.channel);
    if (this.unsaved.has(stream)) return;
    this.unsaved.add(stream);
    this.activate(stream);
  }

  stopFollowing(stream: InStream): void {
    stream.record.after = null;
    this.changed(stream);
  }

  refuse(stream: InStream, bytes: number): void {
    stream.record.refusedBytes = Math.max(stream.record.refusedBytes ?? 0, bytes);
    dropOldest(this.refused.set(stream.key, stream), IDLE_KEPT);
  }

  /** A topic has gained a consumer, so its refused streams' senders are told to try again. */
  invite(channel: string): void {
    for (const { key, record } of [...this.refused.values()].filter((stream) => stream.channel === channel)) {
      this.refused.delete(key);
      if (!record.refusedBytes || record.arrivals > 0) continue;
      const stream = this.load(key) ?? this.create(record.from, record.precedence, record);
      stream.record.refusedBytes = 0;
      this.owe(stream, stream.head, stream.head);
    }
  }

  /** The consumer has gone, so what it had in hand is to be handed over again. */
  orphan(stream: InStream): void {
    for (let range; (range = stream.ranges.find(["offered"], stream.head));)
      this.set(stream, range.first, range.last, "orphaned");
  }

  /** The sender is to be told the state of these places, whatever it is by then. */
  owe(stream: InStream, first: number, last: number, urgent = true): void {
    const { record } = stream;
    const latest = record.owed.at(-1);
    if (latest && first >= latest[0] && first <= latest[1] + 1) latest[1] = Math.max(latest[1], last);
    else record.owed = merged([...record.owed, [first, last]]);
    this.changed(stream);
    if (urgent) this.hurry(stream);
    else if (!this.unhurried.has(stream)) this.unhurried.set(stream, this.context.nowMs + HAVE_WAIT_MS);
  }

  /** Puts the receipts that were waiting for a verdict on the agenda: those that are due, or all of one station's. */
  stopWaiting(station?: number): void {
    for (const [stream, atMs] of this.unhurried)
      if (stream.record.from === station || this.context.reached(atMs)) this.hurry(stream);
  }

  paid(stream: InStream): void {
    this.changed(stream);
    this.unhurried.delete(stream);
    if (stream.record.owed.length === 0) this.agenda.remove(stream.record.from, stream.record.precedence, stream);
  }

  /** Returns the keys of the streams that have changed or gone. */
  save(): string[] {
    const keys = this.removed;
    this.removed = [];
    for (const stream of this.unsaved) {
      const { key, record, ranges, isOpen } = stream;
      keys.push(key);
      ranges.save();
      this.records.put(key, record);
      if (isOpen && !this.listed.has(stream)) {
        this.listed.add(stream);
        this.openKeys.put(key, true);
      }
      if (!isOpen) this.deactivate(stream);
    }
    this.unsaved.clear();
    dropOldest(this.idle, IDLE_KEPT);
    return keys;
  }

  private charge({ record, ranges }: InStream): void {
    // In steps, so that a run that comes and goes costs no write.
    const change =
      footprint(120 + record.topic.length) + Math.ceil((ranges.length + 1) / 4) * 4 * RANGE_BYTES - record.charged;
    if (change === 0) return;
    record.charged += change;
    this.context.counters.usedBytes += change;
  }

  private count(stream: InStream): void {
    const { from, arrivals, bytes, charged } = stream.record;
    const change = (arrivals > 0 ? bytes + charged : 0) - stream.countedBytes;
    if (change === 0) return;
    stream.countedBytes += change;
    this.bytes += change;
    this.bytesBySender.set(from, this.bytesFrom(from) + change);
  }

  private hurry(stream: InStream): void {
    this.unhurried.delete(stream);
    this.agenda.add(stream.record.from, stream.record.precedence, stream);
    this.lastWorkAtMs = this.context.nowMs;
  }

  private activate(stream: InStream): void {
    const { key } = stream;
    this.idle.delete(key);
    this.open.set(key, stream);
    this.topics.set(stream.channel, this.onTopic(stream.channel).add(stream));
  }

  private deactivate(stream: InStream): void {
    const { key } = stream;
    if (this.listed.delete(stream)) this.openKeys.delete(key);
    this.open.delete(key);
    this.idle.set(key, stream);
    const others = this.onTopic(stream.channel);
    if (others.delete(stream) && others.size === 0) this.topics.delete(stream.channel);
  }
}

/** In order and without overlaps. Too many become one, which only tells the sender more than it asked. */
function merged(spans: [number, number][]): [number, number][] {
  const result: [number, number][] = [];
  for (const [first, last] of spans.sort((a, b) => a[0] - b[0])) {
    const previous = result.at(-1);
    if (previous && (first <= previous[1] + 1 || spans.length > OWED_SPANS)) previous[1] = Math.max(previous[1], last);
    else result.push([first, last]);
  }
  return result;
}

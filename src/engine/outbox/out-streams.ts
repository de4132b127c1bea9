import type { StreamHead, StreamPosition } from "../../../protocol/records.js";
import { dropOldest, WorkQueue, type Context } from "../base/index.js";
import { BundledTable, EvictionQueue, footprint, type Table } from "../storage/index.js";
import { RangeMap, streamKey } from "../streams/index.js";
import { numberIn, ownerFor, type Owner, type PlaceRef, type SentMessage } from "./message.js";
import { BUNDLINGS } from "./tables.js";

/**
 * An unsettled place at the sender. `due`: its body is to be sent. `stored`: the recipient has it. `failed`: it holds
 * the stream. `blocked`: it waits until the message's earlier place is settled. The rest are tombstones, due or sent.
 */
export type OutState = "due" | "sent" | "stored" | "failed" | "blocked" | Tombstone | `${Tombstone}Sent`;
export type Tombstone = "cancel" | "expire" | "hold";

export const TOMBSTONES = ["cancel", "expire", "hold"] as const;
export const SENT_TOMBSTONES = { cancelSent: "cancel", expireSent: "expire", holdSent: "hold" } as const;
export const HOLDING: readonly OutState[] = ["failed", "hold", "holdSent"];
export const WITHDRAWN: readonly OutState[] = ["cancel", "cancelSent", "expire", "expireSent"];

/** Streams of this run whose counters are remembered. One that is forgotten is followed by a new one. */
const LANES_KEPT = 4096;
const TRIED_KEPT = 8;

interface OutStreamRecord extends StreamHead {
  station: number;
  precedence: number;
  /** Its position among the unsettled streams of its recipient, topic and precedence. */
  order: number;
  last: number;
  /** For events: every station that it has been sent to, and what is known of its source's earlier streams. */
  tried?: number[];
  stay?: number;
  follows?: Follows;
  /** The places up to here went to a station that has lost the listener without handing it over. */
  seenThrough?: number;
  /** The recipient has no room. Then only one message is sent, and only when `trial` is set. */
  full?: boolean;
  /** Who last took over a body of it, if not the recipient. */
  via?: number | "courier";
  /** For a large body that is due: the next part to send, by seq. */
  parts: Record<string, number>;
}

export type Follows = NonNullable<StreamPosition["after"]>;

/** Where a new stream to a listener goes, and what it comes after. */
export type Opening = Pick<OutStreamRecord, "station" | "stay" | "follows">;

export class OutStream {
  trial = false;
  /** A probe is to ask whether there is room for the next body. */
  asksForRoom = false;
  refused = 0;
  /** Some of it was sent with nobody answering, so `unknown` is no sign that the recipient lost anything. */
  sentBlind = false;
  probe: { first: number; count: number } | undefined;

  constructor(
    readonly key: string,
    readonly record: OutStreamRecord,
    readonly ranges: RangeMap<OutState>,
  ) {}

  get full(): boolean {
    return this.record.full === true;
  }

  get floor(): number {
    return this.ranges.from(0)?.first ?? this.record.last + 1;
  }

  /** Out of order, a message that was refused does not keep the others from being tried. */
  get nextDue(): number {
    const from = this.full && !this.record.ordered ? this.refused + 1 : 0;
    return (this.ranges.find(["due"], from) ?? this.ranges.find(["due"]))!.first;
  }

  get bodyDue(): boolean {
    return this.ranges.has("due") && (!this.full || this.trial);
  }

  get noticeDue(): boolean {
    return this.probe !== undefined || this.asksForRoom || TOMBSTONES.some((state) => this.ranges.has(state));
  }
}

const laneKey = ({ precedence, ordered, topic }: Pick<SentMessage, "precedence" | "ordered" | "topic">): string =>
  `${precedence}${Number(ordered)}${topic}`;

/** The sender's streams that have unsettled places. */
export class OutStreams {
  readonly open = new Map<string, OutStream>();
  readonly agenda = new WorkQueue<OutStream>();
  lastWorkAtMs = -Infinity;
  private readonly records: Table<OutStreamRecord>;
  private readonly rangeTable: Table<[number, OutState]>;
  private readonly slots: BundledTable<Owner>;
  private readonly lanes = new Map<string, { number: number; ends: Map<number, PlaceRef> }>();
  /** For each recipient and lane, its open streams, oldest first. */
  private readonly queues = new Map<string, OutStream[]>();
  private readonly unsaved = new Set<OutStream>();
  /** Streams of nothing but tombstones whose messages have gone. Only an absent recipient leaves many. */
  private readonly abandoned: EvictionQueue;
  private nextNumber = 0;

  constructor(private readonly context: Context) {
    this.records = context.tables.table("outStreams");
    this.rangeTable = context.tables.table("outRanges");
    this.slots = new BundledTable(context.tables, BUNDLINGS.slots);
    this.abandoned = new EvictionQueue(context, "tombstones");
    const stored = this.records.keys().map((key) => ({ key, record: this.records.need(key) }));
    for (const { key, record } of stored.sort((a, b) => a.record.order - b.record.order))
      this.refresh(this.add(key, record, true));
  }

  of(slot: PlaceRef): OutStream {
    return this.open.get(slot.stream)!;
  }

  stateOf(slot: PlaceRef): OutState | undefined {
    return this.of(slot).ranges.at(slot.seq);
  }

  messageAt(stream: OutStream, seq: number): number {
    return numberIn(this.slots.need(seq, stream.key));
  }

  /** Undefined for a tombstone whose message has been let go. */
  ownerOf(stream: OutStream, seq: number): number | undefined {
    const owner = this.slots.get(seq, stream.key);
    return owner === undefined ? undefined : numberIn(owner);
  }

  disown({ stream, seq }: PlaceRef): void {
    this.slots.delete(seq, stream);
    this.unsaved.add(this.open.get(stream)!);
  }

  /** Gives a message the next place in its stream to a station. */
  append(message: SentMessage, station: number, state: OutState, opening?: () => Opening): PlaceRef {
    const name = laneKey(message);
    const lane = this.lanes.get(name) ?? { number: this.nextNumber++, ends: new Map<number, PlaceRef>() };
    dropOldest(this.lanes.set(name, lane), LANES_KEPT);
    const id = { run: this.context.run, number: lane.number };
    const end = lane.ends.get(station);
    const slot = { stream: end?.stream ?? streamKey(station, id), seq: (end?.seq ?? 0) + 1 };
    const { stream: key, seq } = slot;
    lane.ends.set(station, slot);
    let stream = this.open.get(key);
    if (!stream) {
      const { topic, precedence, ordered } = message;
      const order = (this.queues.get(key.slice(0, 3) + name)?.at(-1)?.record.order ?? 0) + 1;
      stream = this.add(
        key,
        { ...id, station, topic, precedence, ordered, order, last: seq, parts: {}, ...opening?.() },
        false,
      );
    }
    stream.record.last = seq;
    this.slots.put(seq, ownerFor(message, stream.record.run), key);
    this.set(stream, seq, seq, state);
    if (state === "due") this.tryOnce(stream, seq);
    return slot;
  }

  /** A body that becomes due starts from `part`. */
  set(stream: OutStream, first: number, last: number, state: OutState | undefined, part = 0): void {
    const { parts } = stream.record;
    for (const seq in parts) if (Number(seq) >= first && Number(seq) <= last) delete parts[seq];
    if (part > 0) parts[first] = part;
    stream.ranges.set(first, last, state);
    if (state === "due") this.lastWorkAtMs = this.context.nowMs;
    this.unsaved.add(stream);
    this.refresh(stream);
  }

  /** The next message on the topic starts a new stream. */
  endLanes(topic: string): void {
    for (const name of this.lanes.keys()) if (name.slice(2) === topic) this.lanes.delete(name);
  }

  /** A listener's stream follows it to another station. */
  retarget(stream: OutStream, station: number): void {
    const { record } = stream;
    this.agenda.remove(record.station, record.precedence, stream);
    record.tried = [...new Set([...(record.tried ?? []), record.station])].slice(-TRIED_KEPT);
    Object.assign(record, { station, via: undefined });
    this.touch(stream);
  }

  /** Call after changing a stream's record. */
  touch(stream: OutStream): void {
    this.unsaved.add(stream);
    this.refresh(stream);
  }

  /** An application has made this place due. If it is next, it is tried though the recipient had no room for another. */
  tryOnce(stream: OutStream, seq: number): void {
    if (!stream.full || (stream.record.ordered && stream.ranges.find(["due"])?.first !== seq)) return;
    stream.refused = seq - 1;
    stream.trial = true;
    this.refresh(stream);
  }

  setFull(stream: OutStream, full: boolean): void {
    if (stream.full === full) return;
    stream.record.full = full;
    this.touch(stream);
  }

  setVia(stream: OutStream, via: OutStreamRecord["via"]): void {
    if (stream.record.via === via) return;
    stream.record.via = via;
    this.unsaved.add(stream);
  }

  settle(stream: OutStream, seq: number): void {
    this.slots.delete(seq, stream.key);
    this.set(stream, seq, seq, undefined);
  }

  /** Call after changing anything that decides whether the stream has something to send. */
  refresh(stream: OutStream): void {
    const { station, precedence } = stream.record;
    if (stream.ranges.length > 0 && (stream.bodyDue || stream.noticeDue)) this.agenda.add(station, precedence, stream);
    else this.agenda.remove(station, precedence, stream);
  }

  /** The oldest unsettled stream of this one's recipient, topic and precedence, if they are ordered. */
  firstInLane(stream: OutStream): OutStream | undefined {
    return stream.record.ordered ? this.queueOf(stream).find(({ ranges }) => ranges.length > 0) : stream;
  }

  /** The stream and the unsettled ones that it waits for, oldest first. */
  chain(stream: OutStream): OutStream[] {
    const queue = this.queueOf(stream);
    if (!stream.record.ordered || queue.length === 1) return [stream];
    return queue.slice(0, queue.indexOf(stream) + 1).filter((other) => other === stream || other.ranges.length > 0);
  }

  place(stream: OutStream, seq: number): StreamPosition {
    const { follows, stay, ordered } = stream.record;
    const before = this.chain(stream).at(-2)?.record;
    if (ordered && follows && before?.stay !== stay) return { seq, floor: stream.floor, after: follows };
    return { seq, floor: stream.floor, after: before && { run: before.run, number: before.number, last: before.last } };
  }

  /** Returns the streams that it has given up. */
  trim(storeBytes: number): OutStream[] {
    for (const stream of this.unsaved) this.requeue(stream);
    const dropped: OutStream[] = [];
    this.abandoned.trim(storeBytes, (key) => {
      const stream = this.open.get(key);
      if (!stream || !this.isAbandoned(stream)) return true;
      this.set(stream, 1, stream.record.last, undefined);
      dropped.push(stream);
      return true;
    });
    return dropped;
  }

  requeue(stream: OutStream): void {
    const { key, record, ranges } = stream;
    if (!this.isAbandoned(stream)) this.abandoned.remove(key);
    else if (!this.abandoned.has(key))
      this.abandoned.add(key, footprint(200 + record.topic.length) + 72 * ranges.length);
  }

  save(): void {
    for (const stream of this.unsaved) {
      const { key, record, ranges } = stream;
      ranges.save();
      if (ranges.length > 0) this.records.put(key, record);
      else this.close(stream);
    }
    this.unsaved.clear();
  }

  private isAbandoned({ key, ranges }: OutStream): boolean {
    const first = ranges.nth(0);
    if (!first || !WITHDRAWN.includes(first.state)) return false;
    const [owned] = this.slots.after(0, key);
    return owned?.scope !== key && ranges.within(1, Infinity).every(({ state }) => WITHDRAWN.includes(state));
  }

  private add(key: string, record: OutStreamRecord, exists: boolean): OutStream {
    const stream = new OutStream(key, record, new RangeMap(this.rangeTable, key, exists));
    this.open.set(key, stream);
    this.queues.set(key.slice(0, 3) + laneKey(record), [...this.queueOf(stream), stream]);
    return stream;
  }

  private close(stream: OutStream): void {
    const { key, record } = stream;
    const rest = this.queueOf(stream).filter((other) => other !== stream);
    if (rest.length > 0) this.queues.set(key.slice(0, 3) + laneKey(record), rest);
    else this.queues.delete(key.slice(0, 3) + laneKey(record));
    this.open.delete(key);
    this.records.delete(key);
  }

  private queueOf({ key, record }: OutStream): OutStream[] {
    return this.queues.get(key.slice(0, 3) + laneKey(record)) ?? [];
  }
}

import type { StreamPosition } from "../../../protocol/records.js";
import type { Topic } from "../../../protocol/topic.js";
import { BoundedMap, WorkQueue, type Context, type Work } from "../base/index.js";
import { EvictionQueue, footprint, type NumberedTable, type Storage, type Table } from "../storage/index.js";
import { fixedStation, RangeMap, streamKey, type Address, type Place, type StoredRange } from "../streams/index.js";
import { numberIn, ownerFor, type Owner, type SentMessage } from "./message.js";
import { laneKey, OutStream, WITHDRAWN, type OutState, type OutStreamRecord } from "./out-stream.js";
import { OUTBOX_TABLES } from "./tables.js";

/** Streams of this run whose counters are remembered. One that is forgotten is followed by a new one. */
const LANES_KEPT = 4096;
const TRIED_KEPT = 8;

/** The sender's streams that have unsettled places. */
export class OutStreams {
  readonly open = new Map<string, OutStream>();
  readonly due = new WorkQueue<OutStream>();
  lastWorkAtMs = -Infinity;
  private readonly records: Table<OutStreamRecord>;
  private readonly rangeTable: Table<StoredRange<OutState>>;
  private readonly owners: NumberedTable<Owner>;
  /** For each lane of this run: its number, and the last place that was given out to each recipient. */
  private readonly lanes = new BoundedMap<string, { number: number; ends: Map<number | undefined, Place> }>(LANES_KEPT);
  /** New streams to listeners, which have yet to be given a station. */
  readonly undirected: OutStream[] = [];
  /** For each recipient and lane, its open streams, oldest first. */
  private readonly streamsByLane = new Map<string, OutStream[]>();
  private readonly unsaved = new Set<OutStream>();
  /** Streams of nothing but tombstones whose messages have gone. Only an absent recipient leaves many. */
  private readonly abandoned: EvictionQueue;
  private nextNumber = 0;

  constructor(
    private readonly context: Context,
    storage: Storage,
  ) {
    this.records = storage.open(OUTBOX_TABLES.outStreams);
    this.rangeTable = storage.open(OUTBOX_TABLES.outRanges);
    this.owners = storage.openNumbered(OUTBOX_TABLES.owners);
    this.abandoned = new EvictionQueue(storage, "tombstones");
    for (const [key, record] of this.records.entries().sort(([, a], [, b]) => a.order - b.order))
      this.refresh(this.add(new OutStream(key, record, new RangeMap(this.rangeTable.entries(key)))));
  }

  of(place: Place): OutStream {
    return this.open.get(place.stream)!;
  }

  stateOf(place: Place): OutState | undefined {
    return this.of(place).ranges.at(place.seq);
  }

  messageAt(stream: OutStream, seq: number): number {
    return numberIn(this.owners.need(seq, stream.key));
  }

  /** Undefined for a tombstone whose message has been let go. */
  ownerOf(stream: OutStream, seq: number): number | undefined {
    const owner = this.owners.get(seq, stream.key);
    return owner === undefined ? undefined : numberIn(owner);
  }

  disown({ stream, seq }: Place): void {
    this.owners.delete(seq, stream);
    this.unsaved.add(this.open.get(stream)!);
  }

  /** Gives a message the next place in its stream to a recipient. */
  append(message: SentMessage, to: Address, state: OutState): Place {
    const name = laneKey(message);
    const lane = this.lanes.get(name) ?? { number: this.nextNumber++, ends: new Map<number | undefined, Place>() };
    if (!this.lanes.has(name)) this.lanes.set(name, lane);
    const id = { run: this.context.run, number: lane.number };
    const station = fixedStation(to);
    const end = lane.ends.get(station);
    const place = { stream: end?.stream ?? streamKey(station, id), seq: (end?.seq ?? 0) + 1 };
    const { stream: key, seq } = place;
    lane.ends.set(station, place);
    let stream = this.open.get(key);
    if (!stream) {
      const { topic, precedence, ordered } = message;
      stream = new OutStream(
        key,
        { ...id, station, topic, precedence, ordered, order: 0, last: seq, parts: {} },
        new RangeMap(),
      );
      stream.record.order = (this.inLaneOf(stream).at(-1)?.record.order ?? 0) + 1;
      this.add(stream);
      if (to.kind === "listener") this.undirected.push(stream);
    }
    stream.record.last = seq;
    this.owners.put(seq, ownerFor(message, stream.record.run), key);
    this.set(stream, seq, seq, state);
    if (state === "due") this.tryOnce(stream, seq);
    return place;
  }

  /** A body that becomes due starts from `part`. */
  set(stream: OutStream, first: number, last: number, state: OutState | undefined, part = 0): void {
    const { parts } = stream.record;
    for (const seq in parts) if (Number(seq) >= first && Number(seq) <= last) delete parts[seq];
    if (part > 0) parts[first] = part;
    stream.ranges.set(first, last, state);
    if (state === "due") this.lastWorkAtMs = this.context.timers.nowMs;
    this.touch(stream);
  }

  /** The next message on the topic starts a new stream. */
  endLanes(topic: Topic): void {
    for (const name of this.lanes.keys()) if (name.slice(2) === topic.encoded) this.lanes.delete(name);
  }

  /** A listener's stream follows it to another station. */
  retarget(stream: OutStream, station: number): void {
    const { record } = stream;
    if (record.station !== undefined) {
      this.due.remove(record.station, record.precedence, stream);
      record.tried = [...new Set([...(record.tried ?? []), record.station])].slice(-TRIED_KEPT);
    }
    Object.assign(record, { station, via: undefined });
    this.touch(stream);
  }

  private touch(stream: OutStream): void {
    this.unsaved.add(stream);
    this.refresh(stream);
  }

  /** An application has made this place due. If it is next, it is tried though the recipient had no room for another. */
  tryOnce(stream: OutStream, seq: number): void {
    if (!stream.full || (stream.record.ordered && stream.ranges.find(["due"])?.first !== seq)) return;
    stream.refused = seq - 1;
    stream.mayTryOne = true;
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
    this.owners.delete(seq, stream.key);
    this.set(stream, seq, seq, undefined);
  }

  /** Puts the stream in `due` or takes it out. `check` finds a change that was made without this. */
  refresh(stream: OutStream): void {
    const { station, precedence } = stream.record;
    if (station === undefined) return;
    if (stream.isDue) this.due.add(station, precedence, stream);
    else this.due.remove(station, precedence, stream);
  }

  /** The oldest unsettled stream of this one's recipient, topic and precedence, if they are ordered. */
  firstInLane(stream: OutStream): OutStream | undefined {
    return stream.record.ordered ? this.inLaneOf(stream).find(({ ranges }) => ranges.length > 0) : stream;
  }

  /** The stream and the unsettled ones that it waits for, oldest first. */
  chain(stream: OutStream): OutStream[] {
    const queue = this.inLaneOf(stream);
    if (!stream.record.ordered || queue.length === 1) return [stream];
    return queue.slice(0, queue.indexOf(stream) + 1).filter((other) => other === stream || other.ranges.length > 0);
  }

  positionOf(stream: OutStream, seq: number): StreamPosition {
    const { follows, stay, ordered } = stream.record;
    const before = this.chain(stream).at(-2)?.record;
    if (ordered && follows && before?.stay !== stay) return { seq, floor: stream.floor, after: follows };
    return { seq, floor: stream.floor, after: before && { run: before.run, number: before.number, last: before.last } };
  }

  /** Returns the streams that it has given up. */
  trim(): OutStream[] {
    for (const stream of this.unsaved) this.requeue(stream);
    const dropped: OutStream[] = [];
    this.abandoned.trim((key) => {
      const stream = this.open.get(key);
      if (!stream || !this.isAbandoned(stream)) return true;
      this.set(stream, 1, stream.record.last, undefined);
      dropped.push(stream);
      return true;
    });
    return dropped;
  }

  *queueAll(): Work {
    for (const stream of [...this.open.values()]) yield this.requeue(stream);
  }

  private requeue(stream: OutStream): void {
    const { key, record, ranges } = stream;
    if (!this.isAbandoned(stream)) this.abandoned.remove(key);
    else if (!this.abandoned.has(key))
      this.abandoned.add(key, footprint(200 + record.topic.encoded.length) + 72 * ranges.length);
  }

  save(): void {
    for (const stream of this.unsaved) {
      const { key, record, ranges } = stream;
      ranges.save(this.rangeTable, key);
      if (ranges.length > 0) this.records.put(key, record);
      else this.close(stream);
    }
    this.unsaved.clear();
  }

  private isAbandoned({ key, ranges }: OutStream): boolean {
    const first = ranges.nth(0);
    if (!first || !WITHDRAWN.includes(first.state)) return false;
    const [owned] = this.owners.after(0, key);
    return owned?.scope !== key && ranges.within(1, Infinity).every(({ state }) => WITHDRAWN.includes(state));
  }

  private add(stream: OutStream): OutStream {
    this.open.set(stream.key, stream);
    this.streamsByLane.set(stream.recipientLane, [...this.inLaneOf(stream), stream]);
    return stream;
  }

  private close(stream: OutStream): void {
    const rest = this.inLaneOf(stream).filter((other) => other !== stream);
    if (rest.length > 0) this.streamsByLane.set(stream.recipientLane, rest);
    else this.streamsByLane.delete(stream.recipientLane);
    this.open.delete(stream.key);
    this.records.delete(stream.key);
  }

  private inLaneOf(stream: OutStream): OutStream[] {
    return this.streamsByLane.get(stream.recipientLane) ?? [];
  }
}

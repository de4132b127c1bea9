import { PRECEDENCES } from "../../../protocol/api/types.js";
import type { StreamPosition } from "../../../protocol/records.js";
import type { Topic } from "../../../protocol/topic.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { ensureIn, WorkQueue, type Context, type Work } from "../base/index.js";
import { EvictionQueue, footprint, type NumberedTable, type Storage, type Table } from "../storage/index.js";
import { fixedStation, RangeMap, streamKey, type Address, type Place, type StoredRange } from "../streams/index.js";
import { EventStreams, isEventStream } from "./event-streams.js";
import { ownerFor, type OwnedLane, type Owner, type RecipientState, type SentMessage } from "./message.js";
import {
  laneKey,
  OutStream,
  recipientLaneKey,
  streamLane,
  wireTopic,
  WITHDRAWN,
  type OutState,
  type OutStreamRecord,
} from "./out-stream.js";
import { OUTBOX_TABLES } from "./tables.js";

/** How many lanes are remembered. A lane that was forgotten goes on in a new stream. */
const MAX_LANES = 4096;
const MAX_TRIED = 8;
/** A body this large gains too little from sharing a parcel for a radio to wait for more. */
const MIN_UNGATHERED_BYTES = 4096;

/** The sender's streams that have unsettled places. */
export class OutStreams {
  readonly open = new Map<string, OutStream>();
  readonly events = new EventStreams();
  readonly due = new WorkQueue<OutStream>();
  /** The flash and immediate streams with a message that has not been confirmed. */
  readonly urgent = new WorkQueue<OutStream>();
  /** The same at every precedence, for each application that has had a stream in this run. */
  readonly sending = new Map<string | undefined, WorkQueue<OutStream>>();
  lastWorkAtMs = -Infinity;
  private readonly records: Table<OutStreamRecord>;
  private readonly rangeTable: Table<StoredRange<OutState>>;
  readonly owners: NumberedTable<Owner>;
  /** For each lane of this run: its number, and the last place that was given out to each recipient. */
  private readonly lanes = new BoundedMap<string, { number: number; ends: Map<number | undefined, Place> }>(MAX_LANES);
  /** New streams to listeners, which have yet to be given a station. */
  readonly undirected: OutStream[] = [];
  /** For each recipient and lane, its open streams, oldest first. */
  private readonly streamsByLane = new Map<string, OutStream[]>();
  private readonly unsaved = new Set<OutStream>();
  /** Streams of nothing but tombstones whose messages were evicted. Only an absent recipient leaves many. */
  private readonly abandoned: EvictionQueue;
  private nextNumber = 0;

  constructor(
    private readonly context: Context,
    storage: Storage,
  ) {
    this.records = storage.open(OUTBOX_TABLES.outStreams);
    this.rangeTable = storage.open(OUTBOX_TABLES.outRanges);
    this.owners = storage.openNumbered(OUTBOX_TABLES.owners);
    this.abandoned = new EvictionQueue(storage, "abandonedStreams");
    for (const [key, record] of this.records.entries().sort(([, a], [, b]) => a.order - b.order))
      this.refresh(this.add(new OutStream(key, record, new RangeMap(this.rangeTable.entries(key)))));
  }

  of(place: Place): OutStream {
    return this.open.get(place.stream)!;
  }

  stateOf(place: Place): OutState | undefined {
    return this.of(place).ranges.at(place.seq);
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
      const record = {
        station,
        order: 0,
        last: seq,
        parts: {},
        via: undefined,
        attention: undefined,
        ...id,
        ...streamLane(message),
      };
      stream = this.add(new OutStream(key, record, new RangeMap()));
      record.order = (this.inLaneOf(stream).at(-2)?.record.order ?? 0) + 1;
      if (to.kind === "listener") this.undirected.push(stream);
    }
    stream.record.last = seq;
    this.owners.put(seq, ownerFor(message, stream.record.run), key);
    const { lastWorkAtMs } = this;
    this.set(stream, seq, seq, state);
    if (message.versions.every(({ size }) => size >= MIN_UNGATHERED_BYTES)) this.lastWorkAtMs = lastWorkAtMs;
    if (state === "due") this.tryOnce(stream, seq);
    return place;
  }

  /** Sets the state of some places. A body that becomes due is sent from `part` on. */
  set(stream: OutStream, first: number, last: number, state: OutState | undefined, part = 0): void {
    const { parts } = stream.record;
    for (const seq in parts) if (Number(seq) >= first && Number(seq) <= last) delete parts[seq];
    if (part > 0) parts[first] = part;
    stream.ranges.set(first, last, state);
    if (state === "due") this.lastWorkAtMs = this.context.timers.nowMs;
    this.touch(stream);
  }

  /** Makes the next message on the topic start a new stream. */
  endLanes(topic: Topic): void {
    const application = topic.kind === "application" ? topic.sender : undefined;
    for (const precedence of PRECEDENCES.keys())
      for (const ordered of [true, false]) this.lanes.delete(laneKey({ topic, precedence, ordered, application }));
  }

  /**
   * Gives the streams of wilco.sock to the heirs of their topics, whose next streams then follow them. A stream can
   * follow only one, so where an heir has unsettled streams of its own, those of wilco.sock stay as they are.
   */
  passOn(heirTo: (lane: OwnedLane) => string | undefined): void {
    for (const [lane, streams] of [...this.streamsByLane]) {
      // Inherited streams pass on again, unless their first heir has put its own behind them.
      const namesNoSender = streams.every(({ record: { topic } }) => topic.kind === "application" && !topic.sender);
      for (const stream of streams.filter(({ record }) => namesNoSender || record.application === undefined)) {
        const { key, record } = stream;
        const application = heirTo(record);
        const next = recipientLaneKey(key, { ...record, application });
        const isTaken = next !== lane && (this.streamsByLane.get(next) ?? streams) !== streams;
        if (application === undefined || isTaken) continue;
        if (record.station !== undefined) this.sendingFor(stream).remove(record.station, record.precedence, stream);
        record.application = application;
        stream.recipientLane = next;
        this.touch(stream);
        this.streamsByLane.delete(lane);
        this.streamsByLane.set(next, streams);
        if (next !== lane) for (const topic of [record.topic, wireTopic(record)]) this.endLanes(topic);
      }
    }
  }

  /** Sends a listener's stream to another station from now on. */
  retarget(stream: OutStream, station: number): void {
    const { record } = stream;
    if (record.station !== undefined) {
      for (const queue of [this.due, this.urgent, this.sendingFor(stream)])
        queue.remove(record.station, record.precedence, stream);
      record.tried = [...new Set([...(record.tried ?? []), record.station])].slice(-MAX_TRIED);
    }
    Object.assign(record, { station, via: undefined, attention: undefined });
    this.touch(stream);
  }

  private touch(stream: OutStream): void {
    this.unsaved.add(stream);
    this.refresh(stream);
  }

  /** Lets a place that an application has made due be tried once, if it is next in a stream that was refused. */
  tryOnce(stream: OutStream, seq: number): void {
    if (!stream.isFull || (stream.record.ordered && stream.ranges.find(["due"])?.first !== seq)) return;
    stream.refusedSeq = seq - 1;
    stream.mayTryOne = true;
    this.refresh(stream);
  }

  setFull(stream: OutStream, full: boolean): void {
    if (stream.isFull === full) return;
    stream.record.full = full;
    this.touch(stream);
  }

  setAttention(stream: OutStream, attention: OutStreamRecord["attention"]): void {
    if (stream.record.attention === attention) return;
    stream.record.attention = attention;
    this.unsaved.add(stream);
  }

  setVia(stream: OutStream, via: OutStreamRecord["via"]): void {
    if (stream.record.via === via) return;
    stream.record.via = via;
    this.unsaved.add(stream);
  }

  /** Removes a place from its stream, and from its message's recipient if it has one. */
  settle(stream: OutStream, seq: number, recipient: RecipientState | undefined): void {
    if (recipient)
      recipient.places = recipient.places.filter((place) => place.stream !== stream.key || place.seq !== seq);
    this.owners.delete(seq, stream.key);
    this.set(stream, seq, seq, undefined);
  }

  /** Puts the stream in `due` or takes it out. `Outbox.check` finds a change that was made without this. */
  refresh(stream: OutStream): void {
    const { station, precedence } = stream.record;
    if (station === undefined) return;
    if (stream.isDue) this.due.add(station, precedence, stream);
    else this.due.remove(station, precedence, stream);
    if (stream.isUrgent) this.urgent.add(station, precedence, stream);
    else this.urgent.remove(station, precedence, stream);
    this.sendingFor(stream)[stream.isSending ? "add" : "remove"](station, precedence, stream);
  }

  /** The oldest unsettled stream of this stream's recipient and lane. An unordered stream is always first. */
  firstInLane(stream: OutStream): OutStream | undefined {
    return stream.record.ordered ? this.inLaneOf(stream).find(({ ranges }) => ranges.length > 0) : stream;
  }

  /** Returns the unsettled streams that this stream waits for, oldest first, and then the stream itself. */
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

  /** Evicts abandoned streams that no longer fit their share of the store, and returns them. */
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
    if (this.unsaved.size === 0) return;
    for (const stream of this.unsaved) {
      const { key, record, ranges } = stream;
      ranges.save(this.rangeTable, key);
      if (ranges.length > 0) this.records.put(key, record);
      else this.close(stream);
    }
    this.unsaved.clear();
  }

  private sendingFor({ record }: OutStream): WorkQueue<OutStream> {
    return ensureIn(this.sending, record.application, () => new WorkQueue());
  }

  private isAbandoned({ key, ranges }: OutStream): boolean {
    const first = ranges.nth(0);
    if (!first || !WITHDRAWN.includes(first.state)) return false;
    const [owned] = this.owners.after(0, key);
    return owned?.scope !== key && ranges.within(1, Infinity).every(({ state }) => WITHDRAWN.includes(state));
  }

  private add(stream: OutStream): OutStream {
    this.open.set(stream.key, stream);
    if (isEventStream(stream)) this.events.add(stream);
    this.streamsByLane.set(stream.recipientLane, [...this.inLaneOf(stream), stream]);
    return stream;
  }

  private close(stream: OutStream): void {
    const rest = this.inLaneOf(stream).filter((other) => other !== stream);
    if (rest.length > 0) this.streamsByLane.set(stream.recipientLane, rest);
    else this.streamsByLane.delete(stream.recipientLane);
    this.open.delete(stream.key);
    if (isEventStream(stream)) this.events.delete(stream);
    this.records.delete(stream.key);
  }

  private inLaneOf(stream: OutStream): OutStream[] {
    return this.streamsByLane.get(stream.recipientLane) ?? [];
  }
}

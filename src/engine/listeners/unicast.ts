import { COMMAND_TTL_MS } from "../../../protocol/api/listener-limits.js";
import type { Location } from "../../../protocol/event-records.js";
import type { SourceLane } from "../../../protocol/hand-off.js";
import { decodeTopic } from "../../../protocol/topic.js";
import type { ParcelDraft } from "../custody/index.js";
import type { EventOutbox, EventProgress, EventStream, NewEvent } from "../outbox/index.js";
import { EvictableTable, footprint, nameKey, type Storage } from "../storage/index.js";
import type { Instances } from "./instances.js";
import { followsByMoves, takeoversOf, type Locations } from "./locations.js";
import type { Residents } from "./residents.js";
import type { Seeker } from "./seeker.js";
import { LISTENER_TABLES, type SourceCount } from "./tables.js";

const countKey = (source: string, listener: string): string => nameKey(source) + encodeURIComponent(listener);
const roomFor = (key: string, { follows }: SourceCount): number => footprint(60 + 3 * key.length + 80 * follows.length);

/** Sends events to a listener wherever it is. Each is a certified message, in a stream that follows the listener. */
export class Unicasts {
  readonly counts: EvictableTable<SourceCount>;

  constructor(
    storage: Storage,
    private readonly self: number,
    private readonly outbox: EventOutbox,
    private readonly locations: Locations,
    private readonly seeker: Seeker,
    private readonly instances: Instances,
  ) {
    this.counts = new EvictableTable(storage, LISTENER_TABLES.sourceCounts, "sourceCounts", roomFor);
    // A rebuilt stream has lost its station.
    for (const stream of outbox.open.filter(({ record }) => record.station === undefined))
      outbox.direct(stream, locations.of(stream.record.topic.listener)?.station, {});
  }

  emit(params: NewEvent, listener: string): string {
    const sent = this.countOf(params.source, listener);
    const defaultTtlMs = this.locations.of(listener)?.instance && COMMAND_TTL_MS;
    const { id, eventSeq } = this.outbox.sendEvent({ ...params, defaultTtlMs }, listener, sent.count + 1);
    this.follow(this.outbox.takeProgress());
    if (eventSeq > sent.count) this.counts.put(countKey(params.source, listener), { ...sent, count: eventSeq });
    this.locations.keep(listener);
    this.seeker.watch(listener);
    this.instances.emitted(listener, params.application);
    return id;
  }

  /** Gives the outbox's new streams their station, and notes the events that have passed. */
  follow({ opened, passed }: EventProgress): void {
    for (const stream of opened) this.direct(stream);
    for (const stream of passed) this.passed(stream);
  }

  /** Adds the listener's registration and known moves to each batch of events, so that the recipient can mark repeats. */
  stamp({ records }: ParcelDraft): void {
    for (const record of records.filter((each) => each.kind === "batch")) {
      const topic = decodeTopic(record.stream.topic);
      if (topic.kind !== "event") continue;
      const { registration, moves } = this.locations.successionOf(topic.listener);
      // Events for an earlier instance go under another registration, so that the present one refuses them.
      const isHeld = record.entries.some(({ number }) => this.instances.holdBack(topic.listener, number));
      Object.assign(record.entries[0]!, { registration: isHeld ? (registration ^ 1) >>> 0 : registration, moves });
    }
  }

  /** Acts on a later claim. `isLost`: the listener was here, and has gone with no hand-off. */
  relocated(listener: string, before: Location | undefined, location: Location, isLost = false): void {
    this.seeker.relocated(listener, location.phase === "vacant");
    // After a takeover the new station knows nothing of what was handed over, or of the streams that came before.
    const isTakenOver = isLost || (before !== undefined && !followsByMoves(before, location));
    for (const stream of this.outbox.streamsTo(listener)) this.outbox.redirect(stream, location.station, isTakenOver);
  }

  /** Marks the listener's unsettled events as possible repeats. */
  markSeen(listener: string): void {
    for (const stream of this.outbox.streamsTo(listener)) this.outbox.markSeen(stream);
  }

  /** Returns what a source that leaves takes along. Its unsettled events stay here, and go on being sent. */
  depart(source: string): SourceLane[] {
    return this.counts.entries(nameKey(source)).map(([key, sent]) => {
      const listener = decodeURIComponent(key.slice(nameKey(source).length));
      const location = this.locations.of(listener);
      const takeovers = location && takeoversOf(location);
      const follows = new Map(sent.follows.map((before) => [before.precedence, before]));
      for (const { record } of this.outbox
        .streamsTo(listener, source)
        .sort((a, b) => a.record.order - b.record.order)) {
        const { run, number, last, precedence } = record;
        if (!record.ordered || record.stay !== sent.stay) continue;
        follows.set(precedence, { run, number, last, precedence, from: this.self, takeovers });
      }
      this.outbox.endStream(listener, source);
      return { listener, count: sent.count, follows: [...follows.values()] };
    });
  }

  arrive(source: string, lanes: readonly SourceLane[]): void {
    for (const { listener, count, follows } of lanes) {
      const sent = this.countOf(source, listener);
      this.counts.put(countKey(source, listener), { count: Math.max(count, sent.count), follows, stay: sent.stay + 1 });
      this.outbox.endStream(listener, source);
    }
  }

  /** A source whose count is evicted counts from 1 again, so it starts a new stream. */
  trim(residents: Residents): void {
    this.counts.trim((key) => {
      const [source = "", listener = ""] = key.split("/").map(decodeURIComponent);
      const followsOthers = this.countOf(source, listener).follows.length > 0 && residents.owns(source);
      if (followsOthers || this.outbox.streamsTo(listener, source).length > 0) return false;
      this.outbox.endStream(listener, source);
      return true;
    });
  }

  /** A new stream follows what its source sent from its last station, unless the listener has been taken over since. */
  private direct(stream: EventStream): void {
    const { topic, precedence } = stream.record;
    const location = this.locations.of(topic.listener);
    const { stay, follows } = this.countOf(topic.source, topic.listener);
    const before = follows.find((candidate) => candidate.precedence === precedence);
    const isTakenOver = location && takeoversOf(location) > (before?.takeovers ?? Infinity);
    const after = before && { run: before.run, number: before.number, last: before.last, from: before.from };
    this.outbox.direct(stream, location?.station, { stay, follows: isTakenOver ? undefined : after });
  }

  /** A pass in order shows that what the source sent from elsewhere is settled. */
  private passed({ record }: EventStream): void {
    const { listener, source } = record.topic;
    this.seeker.passed(listener);
    const sent = this.countOf(source, listener);
    const follows = sent.follows.filter(({ precedence }) => precedence !== record.precedence);
    if (record.ordered && record.stay === sent.stay && follows.length < sent.follows.length)
      this.counts.put(countKey(source, listener), { ...sent, follows });
  }

  private countOf(source: string, listener: string): SourceCount {
    return this.counts.get(countKey(source, listener)) ?? { count: 0, follows: [], stay: 0 };
  }
}

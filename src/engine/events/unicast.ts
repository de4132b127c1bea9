import type { Params } from "../../../protocol/api/calls.js";
import { eventTopic, readEventTopic, type Location } from "../../../protocol/event-records.js";
import type { SourceLane } from "../../../protocol/hand-off.js";
import type { Context } from "../context.js";
import type { Flood } from "../custody/flood.js";
import type { Addressing, Delivery } from "../delivery/delivery.js";
import type { Follows, OutStream } from "../delivery/out-streams.js";
import type { Table } from "../tables.js";
import { jittered } from "./jitter.js";
import { lineOf, takeoversOf, type Locations } from "./locations.js";

const SEEK = { firstMs: 2000, longestMs: 15 * 60_000 };

/** `stay` counts the source's arrivals here, since a stream from an earlier stay is not the one just before. */
type Lane = Omit<SourceLane, "listener"> & { stay: number };

const sourceKey = (source: string): string => `${encodeURIComponent(source)}/`;
const laneKey = (source: string, listener: string): string => sourceKey(source) + encodeURIComponent(listener);

/** Sends events to a listener wherever it is. Each is a certified message whose stream follows the listener about. */
export class Unicasts implements Pick<Addressing, "stationOf" | "originOf" | "passed"> {
  private readonly lanes: Table<Lane>;
  /** Listeners with unsettled events, and when to ask the net about each. */
  private readonly seeks = new Map<string, { atMs: number; waitMs: number }>();

  constructor(
    private readonly context: Context,
    private readonly self: number,
    private readonly delivery: Delivery,
    private readonly locations: Locations,
    private readonly flood: Flood,
  ) {
    this.lanes = context.tables.table("sourceLanes");
    for (const { record } of delivery.outStreams.open.values()) {
      const listener = readEventTopic(record.topic)?.listener;
      if (listener !== undefined) this.await(listener);
    }
  }

  emit({ source, type, body, precedence, ordered, ttlMs, key }: Params["emit"], listener: string): string {
    const lane = this.lane(source, listener);
    const params = {
      to: [],
      topic: eventTopic(listener, source),
      subject: type,
      body,
      precedence,
      ordered,
      ttlMs,
      key,
      holdOnExpiry: false,
      retain: false,
    };
    const { id, mark } = this.delivery.post.sendEvent(params, lane.count + 1);
    if (mark > lane.count) this.lanes.put(laneKey(source, listener), { ...lane, count: mark });
    this.locations.keep(listener);
    this.await(listener);
    return id;
  }

  stationOf(listener: string): number | undefined {
    return this.locations.of(listener)?.station;
  }

  originOf(listener: string, source: string, precedence: number): { stay: number; follows?: Follows } {
    const { stay, follows } = this.lane(source, listener);
    const before = follows.find((candidate) => candidate.precedence === precedence);
    return { stay, follows: before && this.stillHolds(before, listener) ? before : undefined };
  }

  passed({ record }: OutStream): void {
    const { listener, source } = readEventTopic(record.topic)!;
    this.seeks.delete(listener);
    this.await(listener);
    const lane = this.lane(source, listener);
    // A pass in order shows that what the source sent from elsewhere is settled.
    if (
      !record.ordered ||
      record.stay !== lane.stay ||
      lane.follows.every(({ precedence }) => precedence !== record.precedence)
    )
      return;
    this.lanes.put(laneKey(source, listener), {
      ...lane,
      follows: lane.follows.filter(({ precedence }) => precedence !== record.precedence),
    });
  }

  isAwaited(listener: string): boolean {
    return this.seeks.has(listener);
  }

  /** There is a later word on where a listener is. */
  relocated(listener: string, before: Location | undefined, location: Location): void {
    // After a takeover the new station knows nothing of what was handed over, or of the streams that came before.
    const unannounced =
      before !== undefined &&
      (lineOf(before) !== lineOf(location) || (before.epoch === location.epoch && before.station !== location.station));
    for (const stream of this.streamsTo(listener)) this.delivery.post.redirect(stream, location.station, unannounced);
  }

  /** What a source that leaves takes along. Its unsettled events stay here, and go on being sent. */
  depart(source: string): SourceLane[] {
    return this.lanes.keys(sourceKey(source)).map((key) => {
      const listener = decodeURIComponent(key.slice(sourceKey(source).length));
      const lane = this.lanes.need(key);
      const location = this.locations.of(listener);
      const follows = new Map(lane.follows.map((before) => [before.precedence, before]));
      for (const { record } of this.streamsTo(listener).sort((a, b) => a.record.order - b.record.order)) {
        const { run, number, last, precedence } = record;
        if (!record.ordered || record.stay !== lane.stay || record.topic !== eventTopic(listener, source)) continue;
        follows.set(precedence, {
          run,
          number,
          last,
          precedence,
          from: this.self,
          takeovers: location && takeoversOf(location),
        });
      }
      this.delivery.outStreams.endLanes(eventTopic(listener, source));
      return { listener, count: lane.count, follows: [...follows.values()] };
    });
  }

  arrive(source: string, lanes: readonly SourceLane[]): void {
    for (const { listener, count, follows } of lanes) {
      const lane = this.lane(source, listener);
      this.lanes.put(laneKey(source, listener), { count: Math.max(count, lane.count), follows, stay: lane.stay + 1 });
      this.delivery.outStreams.endLanes(eventTopic(listener, source));
    }
  }

  /** Asks the net about listeners whose events are not getting through, since word of a move can be lost. */
  advance(): void {
    for (const [listener, seek] of this.seeks) {
      if (!this.context.reached(seek.atMs)) continue;
      const streams = this.streamsTo(listener);
      if (streams.length === 0) this.seeks.delete(listener);
      const station = this.stationOf(listener);
      if (streams.length > 0 && (station === undefined || !this.delivery.post.isReachable(station)))
        this.flood.announce({ kind: "seek", listener });
      seek.waitMs = Math.min(2 * seek.waitMs, SEEK.longestMs);
      seek.atMs = this.context.nowMs + jittered(this.context, Math.max(seek.waitMs, this.flood.roundTripMs));
      if (streams.length > 0) this.context.wake(seek.atMs);
    }
  }

  private await(listener: string): void {
    const known = this.stationOf(listener) !== undefined;
    if (!this.seeks.has(listener))
      this.seeks.set(listener, { atMs: this.context.nowMs + (known ? 4 * SEEK.firstMs : 0), waitMs: SEEK.firstMs });
  }

  private stillHolds({ takeovers }: SourceLane["follows"][number], listener: string): boolean {
    const location = this.locations.of(listener);
    return takeovers === undefined || !location || takeoversOf(location) <= takeovers;
  }

  private lane(source: string, listener: string): Lane {
    return this.lanes.get(laneKey(source, listener)) ?? { count: 0, follows: [], stay: 0 };
  }

  private streamsTo(listener: string): OutStream[] {
    const prefix = eventTopic(listener, "");
    return [...this.delivery.outStreams.open.values()].filter(
      ({ record, ranges }) => record.topic.startsWith(prefix) && ranges.length > 0,
    );
  }
}

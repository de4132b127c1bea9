import type { Params } from "../../../protocol/api/calls.js";
import { eventTopic, readEventTopic, type Location } from "../../../protocol/event-records.js";
import type { SourceLane } from "../../../protocol/hand-off.js";
import { Pacer, type Context } from "../base/index.js";
import type { Flood } from "../multicast/index.js";
import type { Addressing, Delivery, Follows, OutStream } from "../outbox/index.js";
import { EvictionQueue, footprint, type Table } from "../storage/index.js";
import { jittered } from "./jitter.js";
import { followsByMoves, takeoversOf, type Locations } from "./locations.js";

const SEEK = { firstMs: 2000, longestMs: 15 * 60_000, idleAfterMs: 16_000 };
/** After a burst, all searches for listeners that stay missing together take one round trip in so many. */
const IDLE_PACE = { burst: 16, roundTrips: 40 };

/** `stay` counts the source's arrivals here, since a stream from an earlier stay is not the one just before. */
type Lane = Omit<SourceLane, "listener"> & { stay: number };

interface Seek {
  atMs: number;
  waitMs: number;
  isIdle: boolean;
  /** The station where it was said to be does not have it. */
  isDisclaimed?: boolean;
}

const sourceKey = (source: string): string => `${encodeURIComponent(source)}/`;
const laneKey = (source: string, listener: string): string => sourceKey(source) + encodeURIComponent(listener);

/** Sends events to a listener wherever it is. Each is a certified message whose stream follows the listener about. */
export class Unicasts implements Pick<Addressing, "stationOf" | "originOf" | "passed"> {
  private readonly lanes: Table<Lane>;
  private readonly queue: EvictionQueue;
  private readonly pacer = new Pacer(IDLE_PACE.burst);
  /** Listeners with unsettled events, and when to ask the net about each. */
  private readonly seeks = new Map<string, Seek>();

  constructor(
    private readonly context: Context,
    private readonly self: number,
    private readonly delivery: Delivery,
    private readonly locations: Locations,
    private readonly flood: Flood,
  ) {
    this.lanes = context.tables.table("sourceLanes");
    this.queue = new EvictionQueue(context, "sourceLanes");
    for (const { record } of delivery.outStreams.open.values()) {
      const listener = readEventTopic(record.topic)?.listener;
      if (listener !== undefined) this.await(listener, true);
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
    if (mark > lane.count) this.store(laneKey(source, listener), { ...lane, count: mark });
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
    this.store(laneKey(source, listener), {
      ...lane,
      follows: lane.follows.filter(({ precedence }) => precedence !== record.precedence),
    });
  }

  isAwaited(listener: string): boolean {
    return this.seeks.has(listener);
  }

  isDisclaimed(listener: string): boolean {
    return this.seeks.get(listener)?.isDisclaimed === true;
  }

  setDisclaimed(listener: string, isDisclaimed: boolean): void {
    const seek = this.seeks.get(listener);
    if (!seek) return;
    if (isDisclaimed && !seek.isDisclaimed) Object.assign(seek, { atMs: this.context.nowMs, isIdle: false });
    seek.isDisclaimed = isDisclaimed;
  }

  /** There is a later word on where a listener is. `isLost`: it was here, and has gone with no hand-off. */
  relocated(listener: string, before: Location | undefined, location: Location, isLost = false): void {
    this.setDisclaimed(listener, false);
    // After a takeover the new station knows nothing of what was handed over, or of the streams that came before.
    const unannounced = isLost || (before !== undefined && !followsByMoves(before, location));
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
      this.store(laneKey(source, listener), { count: Math.max(count, lane.count), follows, stay: lane.stay + 1 });
      this.delivery.outStreams.endLanes(eventTopic(listener, source));
    }
  }

  /** Asks the net about listeners whose events are not getting through, since word of a move can be lost. */
  advance(): void {
    const { context, flood, seeks } = this;
    const due = [...seeks].filter(([, { atMs }]) => context.reached(atMs)).sort(([, a], [, b]) => a.atMs - b.atMs);
    let turnAtMs = context.nowMs;
    for (const [listener, seek] of due) {
      if (seek.isIdle && turnAtMs > context.nowMs) continue;
      if (this.streamsTo(listener).length === 0) {
        seeks.delete(listener);
        continue;
      }
      const station = this.stationOf(listener);
      if (station === undefined || seek.isDisclaimed || !this.delivery.post.isReachable(station)) {
        if (seek.isIdle) turnAtMs = this.pacer.take(context.nowMs, IDLE_PACE.roundTrips * flood.roundTripMs);
        if (seek.isIdle && !context.reached(turnAtMs)) continue;
        flood.announce({ kind: "seek", listener });
      }
      seek.waitMs = Math.min(2 * seek.waitMs, SEEK.longestMs);
      seek.isIdle ||= seek.waitMs > SEEK.idleAfterMs;
      context.wake((seek.atMs = context.nowMs + jittered(context, Math.max(seek.waitMs, flood.roundTripMs))));
    }
  }

  /** A source whose count is evicted counts from 1 again, so it starts a new stream. */
  trim(storeBytes: number, livesHere: (source: string) => boolean): void {
    this.queue.trim(storeBytes, (key) => {
      const [source = "", listener = ""] = key.split("/").map(decodeURIComponent);
      const followsOthers = (this.lanes.get(key)?.follows.length ?? 0) > 0 && livesHere(source);
      if (followsOthers || this.isAwaited(listener)) return false;
      this.delivery.outStreams.endLanes(eventTopic(listener, source));
      this.lanes.delete(key);
      return true;
    });
  }

  *queueAll(): Generator<void> {
    for (const key of this.lanes.walk()) {
      const lane = this.lanes.get(key);
      if (lane && !this.queue.has(key)) this.store(key, lane);
      yield;
    }
  }

  private store(key: string, lane: Lane): void {
    this.lanes.put(key, lane);
    this.queue.add(key, footprint(60 + 3 * key.length + 80 * lane.follows.length));
  }

  private await(listener: string, isIdle = false): void {
    if (this.seeks.has(listener)) return;
    const waitMs = this.stationOf(listener) === undefined ? 0 : 4 * SEEK.firstMs;
    this.seeks.set(listener, { atMs: this.context.nowMs + waitMs, waitMs: SEEK.firstMs, isIdle });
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

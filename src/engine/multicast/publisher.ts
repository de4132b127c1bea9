import type { Params } from "../../../protocol/api/methods.js";
import { PRECEDENCES } from "../../../protocol/api/types.js";
import { MAX_UINT } from "../../../protocol/cbor.js";
import type { CastEvent } from "../../../protocol/event-records.js";
import { runTag } from "../../../protocol/records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { ensureIn, type Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { keyOf } from "../storage/index.js";
import { isValidBody } from "../streams/index.js";
import type { Flood } from "./flood.js";
import type { QueuedEvent, Subscriptions } from "./subscriptions.js";

const MAX_REMEMBERED = 16_384;
const MAX_PAST_RUNS = 4;

/** The latest event that was handed over from one source at one station. */
interface Latest {
  tag: number;
  seq: number;
  pastTags: number[];
}

/** An event that is about to be emitted. `to` ascends, and is undefined for everyone. */
export interface Emission {
  event: CastEvent;
  precedence: number;
  to: number[] | undefined;
}

/** Emits and receives multicast events. An event that comes again, or after a later one of its source, is dropped. */
export class Publisher {
  private readonly seqs = new BoundedMap<string, number>(MAX_REMEMBERED);
  /** Each application has a memory of its own, so that another's keys cannot push its keys out. */
  private readonly idsByKey = new Map<string | undefined, BoundedMap<string, string>>();
  private readonly latest = new BoundedMap<string, Latest>(MAX_REMEMBERED);
  private readonly epochs = new BoundedMap<string, number>(MAX_REMEMBERED);
  /** A source that was evicted from `seqs` counts on from here, so that its numbers never go back. */
  private highestSeq = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly subscriptions: Subscriptions,
    private readonly flood: Flood,
  ) {}

  seqOf(source: string): number {
    return this.seqs.get(source) ?? (this.seqs.size < MAX_REMEMBERED ? 0 : this.highestSeq);
  }

  /** Continues the count of a source that has moved to this station. */
  resume(source: string, seq: number): void {
    this.seqs.set(source, Math.max(seq, this.seqOf(source)));
  }

  /** Floods an event, and returns its id. `epoch` is the source's if it is a listener that lives here, and otherwise 0. */
  emit(params: Params["emit"], epoch: number): string {
    const next = this.prepare(params, epoch);
    if (typeof next === "string") return next;
    const { event, precedence, to } = next;
    this.publish(this.queued(event, this.directory.self, runTag(this.context.run), 0), epoch);
    if (to?.length !== 0) this.flood.send(event, precedence, to);
    return this.count(event, params.key);
  }

  /** Makes a source's next event, and changes nothing. If its `key` has been used, this returns that event's id. */
  prepare(params: Params["emit"], epoch: number): Emission | string {
    const { source, type, body, stations, precedence, ttlMs, key, replaces } = params;
    const to = stations && this.directory.resolve(stations).filter((station) => station !== this.directory.self);
    const earlier =
      key === undefined ? undefined : this.idsByKey.get(this.context.grants.ownerOf(source))?.get(`${source}\0${key}`);
    const seq = this.seqOf(source) + 1;
    const event: CastEvent = {
      kind: "event",
      source,
      type,
      seq,
      epoch,
      body,
      ttlMs: ttlMs && Math.min(ttlMs, MAX_UINT),
      replaces,
    };
    return earlier ?? { event, precedence: PRECEDENCES.indexOf(precedence), to: to?.sort((a, b) => a - b) };
  }

  /** Counts a prepared event as emitted, and returns its id. */
  count(event: CastEvent, key: string | undefined): string {
    const { source, seq } = event;
    this.seqs.set(source, seq);
    this.highestSeq = Math.max(this.highestSeq, seq);
    const { id } = this.headOf(event, this.directory.self, runTag(this.context.run));
    if (key === undefined) return id;
    const { grants } = this.context;
    const owner = grants.ownerOf(source);
    const size = owner === undefined ? MAX_REMEMBERED : grants.partOf(MAX_REMEMBERED);
    ensureIn(this.idsByKey, owner, () => new BoundedMap<string, string>(size)).set(`${source}\0${key}`, id);
    return id;
  }

  heard(event: CastEvent, from: number, tag: number, ageMs: number): void {
    const key = `${from} ${event.source}`;
    const latest = this.latest.get(key);
    const isStale = latest && (latest.tag === tag ? event.seq <= latest.seq : latest.pastTags.includes(tag));
    if (isStale || !isValidBody(event.body)) return;
    const knownTags = latest ? [latest.tag, ...latest.pastTags] : [];
    const pastTags = knownTags.filter((known) => known !== tag).slice(0, MAX_PAST_RUNS);
    this.latest.set(key, { tag, seq: event.seq, pastTags });
    this.publish(this.queued(event, from, tag, ageMs), event.epoch);
  }

  /** Gives an event to its listeners, unless its source has since been heard from a later station. */
  publish(event: QueuedEvent, epoch: number): void {
    const { source } = event.head;
    if (epoch > 0 && epoch < (this.epochs.get(source) ?? 0)) return;
    if (epoch > 0) this.epochs.set(source, epoch);
    this.subscriptions.publish(event);
  }

  headOf({ source, type, seq }: CastEvent, from: number, tag: number): QueuedEvent["head"] {
    const id = `${from}-${keyOf(tag, 4)}-e${seq}-${source}`;
    return { id, source, station: this.directory.name(from), type, seq, unicast: false, redelivered: false };
  }

  private queued(event: CastEvent, from: number, tag: number, ageMs: number): QueuedEvent {
    const bornAtMs = this.context.timers.nowMs - ageMs;
    const untilMs = bornAtMs + (event.ttlMs ?? Infinity);
    return { head: this.headOf(event, from, tag), body: event.body, bornAtMs, untilMs };
  }
}

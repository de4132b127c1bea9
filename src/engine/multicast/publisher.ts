import type { Params } from "../../../protocol/api/methods.js";
import { PRECEDENCES } from "../../../protocol/api/types.js";
import type { CastEvent } from "../../../protocol/event-records.js";
import { runTag } from "../../../protocol/records.js";
import { BoundedMap, type Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { keyOf } from "../storage/index.js";
import { isWellFormed } from "../streams/index.js";
import type { Flood } from "./flood.js";
import type { Subscriptions } from "./subscriptions.js";

const MAX_REMEMBERED = 16_384;
const PAST_RUNS_KEPT = 4;

/** The latest event that was handed over from one source at one station. */
interface Latest {
  tag: number;
  seq: number;
  pastTags: number[];
}

/** Best-effort events for whoever listens. One that comes again, or after a later one of its source, is dropped. */
export class Publisher {
  private readonly seqs = new BoundedMap<string, number>(MAX_REMEMBERED);
  private readonly keyed = new BoundedMap<string, string>(MAX_REMEMBERED);
  private readonly latest = new BoundedMap<string, Latest>(MAX_REMEMBERED);
  private readonly epochs = new BoundedMap<string, number>(MAX_REMEMBERED);
  /** Where a source that has been forgotten goes on from. */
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

  /** A source has arrived, and counts on from where it was. */
  resume(source: string, seq: number): void {
    this.seqs.set(source, Math.max(seq, this.seqOf(source)));
  }

  /** `epoch` is the source's if it is a listener that lives here, and otherwise 0. */
  emit({ source, type, body, stations, precedence, ttlMs, key, replaces }: Params["emit"], epoch: number): string {
    const { self } = this.directory;
    const to = stations && this.directory.resolve(stations).filter((station) => station !== self);
    const earlier = key === undefined ? undefined : this.keyed.get(`${source}\0${key}`);
    if (earlier !== undefined) return earlier;
    const seq = this.seqOf(source) + 1;
    this.seqs.set(source, seq);
    this.highestSeq = Math.max(this.highestSeq, seq);
    const event: CastEvent = { kind: "event", source, type, seq, epoch, body, ttlMs, replaces };
    const id = this.publish(event, self, runTag(this.context.run), 0);
    if (key !== undefined) this.keyed.set(`${source}\0${key}`, id);
    if (to?.length !== 0) this.flood.send(event, PRECEDENCES.indexOf(precedence), to);
    return id;
  }

  heard(event: CastEvent, from: number, tag: number, ageMs: number): void {
    const { source, seq, epoch } = event;
    const key = `${from} ${source}`;
    const latest = this.latest.get(key);
    const stale = latest && (latest.tag === tag ? seq <= latest.seq : latest.pastTags.includes(tag));
    // A source that has moved on must not be followed by what it left behind.
    if (stale || (epoch > 0 && epoch < (this.epochs.get(source) ?? 0)) || !isWellFormed(event.body)) return;
    const pastTags =
      latest?.tag === tag ? latest.pastTags : (latest ? [latest.tag, ...latest.pastTags] : []).slice(0, PAST_RUNS_KEPT);
    this.latest.set(key, { tag, seq, pastTags });
    this.publish(event, from, tag, ageMs);
  }

  private publish(
    { source, type, seq, epoch, body, ttlMs, replaces }: CastEvent,
    from: number,
    tag: number,
    ageMs: number,
  ): string {
    if (epoch > 0) this.epochs.set(source, epoch);
    const id = `${from}-${keyOf(tag, 4)}-e${seq}-${source}`;
    const head = { id, source, station: this.directory.name(from), type, seq, unicast: false, redelivered: false };
    this.subscriptions.publish({
      head,
      body,
      replaces,
      untilMs: this.context.timers.nowMs + (ttlMs ?? Infinity) - ageMs,
    });
    return id;
  }
}

import { isEventRecord, type EventRecord } from "../../../protocol/event-records.js";
import { parcelId } from "../../../protocol/frame.js";
import { readParcelHeader, type ParcelHeader } from "../../../protocol/parcel.js";
import type { Content } from "../../../protocol/records.js";
import { timingOf } from "../channel/timing.js";
import type { Context } from "../context.js";
import type { Directory } from "../net/directory.js";
import type { LinkView } from "../routing/links.js";
import type { Router } from "../routing/router.js";
import type { Cast, CastSupply } from "../transfer/caster.js";
import type { Arrived } from "../transfer/supply.js";
import { wellFormed } from "../well-formed.js";
import type { Sealer } from "./sealer.js";
import { dropOldest } from "../drop-oldest.js";

const QUEUE = { entries: 1024, bytes: 1024 * 1024 };
/** An event with no lifetime of its own is not worth sending after this. */
const LONGEST_WAIT_MS = 10 * 60_000;
const SEEN_KEPT = 16_384;
const RECORD_BYTES = 48;

interface Queued {
  precedence: number;
  bytes: number;
  bornAtMs: number;
  untilMs: number;
  /** What it says that a later one can replace. It goes when nothing else is left of it. */
  keys: (string | undefined)[];
}

/** One of ours, sealed only when a link takes it, or another station's parcel that some neighbours have not heard. */
type Entry = Queued &
  (
    | { record: EventRecord; to: number[] | undefined }
    | { id: number; parcel: Uint8Array; lacking: Set<number>; notBeforeMs: number }
  );

function replacementKey(from: number, record: EventRecord): string | undefined {
  if (record.kind !== "event") return `${from} ${record.kind} ${record.listener}`;
  return record.replaces === undefined ? undefined : `${from} ${record.source}\0${record.replaces}`;
}

/**
 * Carries multicast to every station, or to some, with no acknowledgements and nothing on disk. A station passes a
 * parcel on only for neighbours that cannot hear those it has heard it from, and not if somebody else does so first.
 */
export class Flood implements CastSupply {
  private readonly queues = new Map<LinkView, Entry[]>();
  private readonly seen = new Set<number>();
  private serial = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly router: Router,
    private readonly sealer: Sealer,
  ) {}

  add(link: LinkView): void {
    this.queues.set(link, []);
  }

  remove(link: LinkView): void {
    this.queues.delete(link);
  }

  /** About how long a question and its answer take to cross the net. */
  get roundTripMs(): number {
    const hops = this.router.links.all.map(({ traits }) =>
      traits?.medium === "radio" ? 12 * timingOf(traits).exchangeMs : 1000,
    );
    return Math.max(1000, ...hops);
  }

  send(said: EventRecord, precedence: number, to?: number[]): void {
    const { nowMs } = this.context;
    const record = said.kind === "event" ? said : { ...said, serial: ++this.serial };
    const event = record.kind === "event" ? record : undefined;
    const bytes = RECORD_BYTES + (event?.body.bytes.length ?? 0);
    const untilMs = nowMs + Math.min(event?.ttlMs ?? Infinity, LONGEST_WAIT_MS);
    const links = this.router.links.all
      .filter(({ traits, emcon }) => traits && !emcon)
      .sort((a, b) => b.traits!.bitRate - a.traits!.bitRate);
    const reached = new Set<number>();
    for (const link of links) {
      const neighbours = [...link.usable].map(({ station }) => station).filter((station) => this.leadsTo(station, to));
      // With no usable neighbour, somebody may still be listening.
      if (
        link.usable.size > 0 &&
        neighbours.every((station) => reached.has(station)) &&
        !to?.some((station) => !this.router.wayTo(station, 0)?.live)
      )
        continue;
      for (const station of neighbours) reached.add(station);
      this.enqueue(link, {
        record,
        to: to?.toSorted((a, b) => a - b),
        precedence,
        bytes,
        bornAtMs: nowMs,
        untilMs,
        keys: [replacementKey(this.directory.self, record)],
      });
    }
  }

  /** Returns what it says, if it is new and for this station. */
  heard(
    link: LinkView,
    hop: number,
    { bytes, ageSeconds }: Arrived,
  ): { header: ParcelHeader; content: Content } | undefined {
    const { directory, router } = this;
    const id = parcelId(bytes);
    const covered = this.coveredBy(link, hop);
    if (this.seen.has(id)) return void this.overheard(id, covered);
    const header = wellFormed(() => readParcelHeader(bytes));
    if (!header || header.from === directory.self || !directory.has(header.from)) return undefined;
    const to = header.to[0] === header.from ? undefined : header.to;
    const content =
      (to?.includes(directory.self) ?? true) ? (wellFormed(() => this.sealer.open(bytes, header)) ?? null) : undefined;
    if (content === null) return undefined;
    dropOldest(this.seen.add(id), SEEN_KEPT);
    if (router.relays)
      this.passOn({ id, parcel: bytes, header, to, content }, covered.add(header.from), ageSeconds * 1000);
    return content && { header, content };
  }

  nextPrecedence(link: LinkView): number | undefined {
    return this.ready(link)[0]?.precedence;
  }

  take(link: LinkView, contentBytes: number): Cast {
    const { nowMs } = this.context;
    const [first, ...rest] = this.ready(link) as [Entry, ...Entry[]];
    const taken = [first];
    let leftBytes = contentBytes - first.bytes;
    for (const entry of "record" in first ? rest : []) {
      if (
        !("record" in entry) ||
        entry.precedence !== first.precedence ||
        String(entry.to) !== String("to" in first && first.to) ||
        (leftBytes -= entry.bytes) < 0
      )
        break;
      taken.push(entry);
    }
    this.queues.set(
      link,
      this.queues.get(link)!.filter((entry) => !taken.includes(entry)),
    );
    const { precedence } = first;
    if (!("record" in first)) return { parcel: first.parcel, precedence, bornAtMs: first.bornAtMs };
    const records = taken.flatMap((entry) => {
      if (!("record" in entry)) return [];
      return entry.record.kind === "event" && entry.record.ttlMs !== undefined
        ? { ...entry.record, ttlMs: Math.max(Math.ceil(entry.bornAtMs + entry.record.ttlMs - nowMs), 1) }
        : entry.record;
    });
    return {
      parcel: this.sealer.sealCast(first.to, precedence, records, link.traits?.medium === "radio" ? "best" : "none"),
      precedence,
      bornAtMs: nowMs,
    };
  }

  /** Most urgent first. */
  private ready(link: LinkView): Entry[] {
    const { context } = this;
    const queue = this.queues.get(link)!;
    if (queue.length === 0) return queue;
    const live = queue.filter(({ untilMs }) => untilMs > context.nowMs);
    this.queues.set(link, live);
    const waiting = live.findIndex((entry) => "notBeforeMs" in entry && !context.reached(entry.notBeforeMs));
    return live.slice(0, waiting < 0 ? undefined : waiting).sort((a, b) => a.precedence - b.precedence);
  }

  private enqueue(link: LinkView, entry: Entry): void {
    const keys = new Set(entry.keys.filter((key) => key !== undefined));
    let queue = this.queues.get(link)!;
    if (keys.size > 0)
      queue = queue.filter(
        (old) => (old.keys = old.keys.filter((key) => key === undefined || !keys.has(key))).length > 0,
      );
    queue.push(entry);
    for (
      let bytes = queue.reduce((sum, queued) => sum + queued.bytes, 0);
      queue.length > QUEUE.entries || bytes > QUEUE.bytes;
    ) {
      const least = Math.max(...queue.map(({ precedence }) => precedence));
      bytes -= queue.splice(
        queue.findIndex(({ precedence }) => precedence === least),
        1,
      )[0]!.bytes;
    }
    this.queues.set(link, queue);
  }

  private passOn(
    cast: { id: number; parcel: Uint8Array; header: ParcelHeader; to?: number[]; content?: Content },
    covered: Set<number>,
    ageMs: number,
  ): void {
    const { context } = this;
    const { id, parcel, header, to, content } = cast;
    const records = content?.records.filter(isEventRecord) ?? [];
    const lifeMs =
      records.length > 0
        ? Math.max(...records.map((record) => (record.kind === "event" ? (record.ttlMs ?? Infinity) : Infinity)))
        : Infinity;
    const bornAtMs = context.nowMs - ageMs;
    for (const link of this.router.links.all.filter(({ traits, emcon }) => traits && !emcon)) {
      const lacking = new Set(
        [...link.usable]
          .map(({ station }) => station)
          .filter((station) => !covered.has(station) && this.leadsTo(station, to)),
      );
      if (lacking.size === 0) continue;
      const { traits } = link;
      const spreadMs = traits?.medium === "radio" ? (link.usable.size - 1) * timingOf(traits).slotMs : 0;
      const keys = records.length > 0 ? records.map((record) => replacementKey(header.from, record)) : [undefined];
      const times = {
        bornAtMs,
        untilMs: bornAtMs + Math.min(lifeMs, LONGEST_WAIT_MS),
        notBeforeMs: context.nowMs + context.random.fraction() * spreadMs,
      };
      // One that replaces another takes over its wait, or a fast source would never be passed on.
      const replaced = this.queues
        .get(link)!
        .find((old) => "notBeforeMs" in old && old.keys.some((key) => key !== undefined && keys.includes(key)));
      if (replaced && "notBeforeMs" in replaced) times.notBeforeMs = replaced.notBeforeMs;
      this.enqueue(link, { id, parcel, lacking, precedence: header.precedence, bytes: parcel.length, keys, ...times });
    }
  }

  private overheard(id: number, covered: Set<number>): void {
    for (const [link, queue] of this.queues) {
      for (const entry of queue)
        if ("id" in entry && entry.id === id) for (const station of covered) entry.lacking.delete(station);
      this.queues.set(
        link,
        queue.filter((entry) => !("id" in entry) || entry.lacking.size > 0),
      );
    }
  }

  /** Those that have probably heard what this neighbour sent. One that has not said whom it hears is taken to. */
  private coveredBy(link: LinkView, hop: number): Set<number> {
    const covered = new Set([hop]);
    // The link also remembers stations that have left it or were only called on it, and they may be on another.
    for (const { station, report } of link.usable) {
      if (report?.hears?.has(hop) ?? link.traits?.medium === "radio") covered.add(station);
    }
    for (const station of link.neighbours.get(hop)?.report?.hears ?? []) covered.add(station);
    return covered;
  }

  private leadsTo(neighbour: number, to: readonly number[] | undefined): boolean {
    return (
      to === undefined ||
      to.some((station) => station !== this.directory.self && this.router.wayTo(station, 0)?.hop === neighbour)
    );
  }
}

import { PRECEDENCES } from "../../../protocol/api/types.js";
import { isEventRecord, type CastEvent, type EventRecord } from "../../../protocol/event-records.js";
import { parcelId } from "../../../protocol/frame.js";
import { readParcelHeader, type ParcelHeader } from "../../../protocol/parcel.js";
import type { Content } from "../../../protocol/records.js";
import { BoundedMap, wellFormed, type Context } from "../base/index.js";
import type { Cast, CastSupply, NextCast, ReceivedParcel } from "../link/index.js";
import type { Directory, Sealer } from "../membership/index.js";
import { timingOf, type LinkView } from "../neighbours/index.js";
import type { Router } from "../routing/index.js";
import { CastQueue, type Entry } from "./multicast-queue.js";

/** An event with no lifetime of its own is not worth sending after this. */
const LONGEST_WAIT_MS = 10 * 60_000;
const SEEN_KEPT = 16_384;
const RECORD_BYTES = 48;
const ANNOUNCEMENT_PRECEDENCE = PRECEDENCES.indexOf("priority");

function replacementKey(from: number, record: EventRecord): string | undefined {
  if (record.kind !== "event") return `${from} ${record.kind} ${record.listener}`;
  return record.replaces === undefined ? undefined : `${from} ${record.source}\0${record.replaces}`;
}

/**
 * Carries multicast to every station, or to some, with no acknowledgements and nothing on disk. A station passes a
 * parcel on only for neighbours that cannot hear those it has heard it from, and not if somebody else does so first.
 */
export class Flood implements CastSupply {
  private readonly queues = new Map<LinkView, CastQueue>();
  private readonly seen = new BoundedMap<number, true>(SEEN_KEPT);
  private serial = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly router: Router,
    private readonly sealer: Sealer,
  ) {}

  add(link: LinkView): void {
    this.queues.set(link, new CastQueue(this.context));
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

  /** Tells every station where a listener is, or asks. */
  announce(record: Exclude<EventRecord, CastEvent>): void {
    this.send({ ...record, serial: ++this.serial }, ANNOUNCEMENT_PRECEDENCE);
  }

  send(record: EventRecord, precedence: number, to?: number[]): void {
    const { nowMs } = this.context.timers;
    const event = record.kind === "event" ? record : undefined;
    const bytes = RECORD_BYTES + (event?.body.bytes.length ?? 0);
    const untilMs = nowMs + Math.min(event?.ttlMs ?? Infinity, LONGEST_WAIT_MS);
    const links = this.router.links.open.sort((a, b) => b.traits!.bitRate - a.traits!.bitRate);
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
      this.queueOf(link).add({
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
    { bytes, ageSeconds }: ReceivedParcel,
  ): { header: ParcelHeader; content: Content } | undefined {
    const { directory, router } = this;
    const id = parcelId(bytes);
    const covered = this.coveredBy(link, hop);
    if (this.seen.has(id)) {
      for (const queue of this.queues.values()) queue.overheard(id, covered);
      return undefined;
    }
    const header = wellFormed(() => readParcelHeader(bytes));
    if (!header || header.from === directory.self || !directory.has(header.from)) return undefined;
    const to = header.to[0] === header.from ? undefined : header.to;
    const content =
      (to?.includes(directory.self) ?? true) ? (wellFormed(() => this.sealer.open(bytes, header)) ?? null) : undefined;
    if (content === null) return undefined;
    this.seen.set(id, true);
    if (router.relays)
      this.passOn({ id, parcel: bytes, header, to, content }, covered.add(header.from), ageSeconds * 1000);
    return content && { header, content };
  }

  next(link: LinkView): NextCast | undefined {
    const [first] = this.queueOf(link).mostUrgent();
    if (!first) return undefined;
    const isOwn = "record" in first;
    return { precedence: first.precedence, dueAtMs: isOwn ? -Infinity : first.notBeforeMs, isOwn };
  }

  take(link: LinkView, contentBytes: number): Cast {
    const { nowMs } = this.context.timers;
    const [first, ...rest] = this.queueOf(link).mostUrgent() as [Entry, ...Entry[]];
    const taken = [first];
    let leftBytes = contentBytes - first.bytes;
    for (const entry of "record" in first ? rest : []) {
      if (
        !("record" in entry) ||
        String(entry.to) !== String("to" in first && first.to) ||
        (leftBytes -= entry.bytes) < 0
      )
        break;
      taken.push(entry);
    }
    this.queueOf(link).removeIf((entry) => taken.includes(entry));
    const { precedence } = first;
    if (!("record" in first)) return { parcel: first.parcel, bornAtMs: first.bornAtMs };
    const records = taken.flatMap((entry) => {
      if (!("record" in entry)) return [];
      return entry.record.kind === "event" && entry.record.ttlMs !== undefined
        ? { ...entry.record, ttlMs: Math.max(Math.ceil(entry.bornAtMs + entry.record.ttlMs - nowMs), 1) }
        : entry.record;
    });
    return {
      parcel: this.sealer.sealCast(first.to, precedence, records, link.traits?.medium === "radio" ? "best" : "none"),
      bornAtMs: nowMs,
    };
  }

  private queueOf(link: LinkView): CastQueue {
    return this.queues.get(link)!;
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
    const bornAtMs = context.timers.nowMs - ageMs;
    for (const link of this.router.links.open) {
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
        notBeforeMs: context.timers.nowMs + context.random.fraction() * spreadMs,
      };
      // One that replaces another takes over its wait, or a fast source would never be passed on.
      times.notBeforeMs = this.queueOf(link).turnOf(keys) ?? times.notBeforeMs;
      this.queueOf(link).add({
        id,
        parcel,
        lacking,
        precedence: header.precedence,
        bytes: parcel.length,
        keys,
        ...times,
      });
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

import assert from "node:assert";
import { PRECEDENCES } from "../../../protocol/api/types.js";
import { isEventRecord, type CastEvent, type EventRecord } from "../../../protocol/event-records.js";
import { parcelId } from "../../../protocol/frame.js";
import { readParcelHeader, unpackMulticastRecipients, type ParcelHeader } from "../../../protocol/parcel.js";
import type { Content } from "../../../protocol/records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { ensureIn, wellFormed, type Context } from "../base/index.js";
import type { MulticastSupply, NextMulticast, ReceivedParcel } from "../link/index.js";
import type { Directory, Sealer } from "../membership/index.js";
import type { LinkView } from "../neighbours/index.js";
import type { Router } from "../routing/index.js";
import { MulticastQueue, type OwnEntry } from "./multicast-queue.js";

/** No event is worth sending after this long. */
const MAX_WAIT_MS = 10 * 60_000;
const MAX_SEEN = 16_384;
const RECORD_BYTES = 48;
const ANNOUNCEMENT_PRECEDENCE = PRECEDENCES.indexOf("priority");

function replacementKey(from: number, record: EventRecord): string | undefined {
  if (record.kind !== "event") return `${from} ${record.kind} ${record.listener}`;
  return record.replaces === undefined ? undefined : `${from} ${record.source}\0${record.replaces}`;
}

const lifeMs = (record: EventRecord): number =>
  Math.min((record.kind === "event" ? record.ttlMs : undefined) ?? Infinity, MAX_WAIT_MS);

/**
 * Carries multicast to every station, or to some, with no acknowledgements and nothing on disk. A station passes a
 * parcel on only for neighbours that have probably not heard it, and not if another station does so first.
 */
export class Flood implements MulticastSupply {
  private readonly queues = new WeakMap<LinkView, MulticastQueue>();
  private readonly seen = new BoundedMap<number, true>(MAX_SEEN);
  private serial = 0;

  constructor(
    private readonly context: Pick<Context, "timers" | "random">,
    private readonly directory: Directory,
    private readonly router: Router,
    private readonly sealer: Sealer,
  ) {}

  /** About how long a question and its answer take to cross the net. */
  get roundTripMs(): number {
    return Math.max(1000, ...this.router.links.all.map(({ channel }) => 12 * (channel?.exchangeMs ?? 0)));
  }

  /** Tells every station where a listener is, or asks. */
  announce(record: Exclude<EventRecord, CastEvent>): void {
    this.send({ ...record, serial: ++this.serial }, ANNOUNCEMENT_PRECEDENCE);
  }

  send(record: EventRecord, precedence: number, to?: number[]): void {
    const { router } = this;
    const bornAtMs = this.context.timers.nowMs;
    const bytes = RECORD_BYTES + (record.kind === "event" ? record.body.bytes.length : 0);
    const entry = { record, precedence, bytes, bornAtMs, dueAtMs: -Infinity, untilMs: bornAtMs + lifeMs(record) };
    const hasRoutes = to?.every((station) => router.wayTo(station, 0)?.isLive) ?? true;
    const reached = new Set<number>();
    for (const link of router.links.open.sort((a, b) => b.channel.bitRate - a.channel.bitRate)) {
      const neighbours = this.neighboursTowards(link, to);
      // With no usable neighbour or no route, somebody may still be listening.
      if (router.on(link).usable.size > 0 && hasRoutes && neighbours.every((station) => reached.has(station))) continue;
      for (const station of neighbours) reached.add(station);
      const keys = [replacementKey(this.directory.self, record)];
      this.ensureQueue(link).add({ ...entry, to: to?.toSorted((a, b) => a - b), keys });
    }
  }

  /** Returns the parcel's content, if it is new and for this station. */
  heard(
    link: LinkView,
    hop: number,
    { bytes, ageSeconds }: ReceivedParcel,
  ): { header: ParcelHeader; content: Content } | undefined {
    const { directory, router } = this;
    const id = parcelId(bytes);
    const covered = this.coveredBy(link, hop);
    if (this.seen.has(id)) {
      for (const each of router.links.all) this.queues.get(each)?.overheard(id, covered);
      return undefined;
    }
    const header = wellFormed(() => readParcelHeader(bytes));
    if (!header || header.from === directory.self || !directory.has(header.from)) return undefined;
    const isForUs = unpackMulticastRecipients(header)?.includes(directory.self) ?? true;
    const content = isForUs ? wellFormed(() => this.sealer.open(bytes, header)) : undefined;
    if (isForUs && !content) return undefined;
    this.seen.set(id, true);
    if (router.relays) this.passOn({ id, parcel: bytes, header, content }, covered.add(header.from), ageSeconds * 1000);
    return content && { header, content };
  }

  next(link: LinkView): NextMulticast | undefined {
    const first = this.queues.get(link)?.mostUrgent[0];
    return first && { precedence: first.precedence, dueAtMs: first.dueAtMs, isOwn: "record" in first };
  }

  draw(link: LinkView, contentBytes: number): { parcel: Uint8Array; bornAtMs: number } {
    const { nowMs } = this.context.timers;
    const queue = this.ensureQueue(link);
    const [first, ...rest] = queue.mostUrgent;
    assert(first, "a link draws only what `next` has named");
    queue.removeIf((entry) => entry === first);
    if ("parcel" in first) return first;
    const taken: OwnEntry[] = [first];
    let leftBytes = contentBytes - first.bytes;
    for (const entry of rest) {
      leftBytes -= entry.bytes;
      if ("parcel" in entry || String(entry.to) !== String(first.to) || leftBytes < 0) break;
      taken.push(entry);
    }
    queue.removeIf((entry) => "record" in entry && taken.includes(entry));
    const records = taken.map(({ record, bornAtMs }) => {
      if (record.kind !== "event" || record.ttlMs === undefined) return record;
      return { ...record, ttlMs: Math.max(Math.ceil(bornAtMs + record.ttlMs - nowMs), 1) };
    });
    const effort = link.channel?.isShared ? "best" : "none";
    return { parcel: this.sealer.sealMulticast(first.to, first.precedence, records, effort), bornAtMs: nowMs };
  }

  private ensureQueue(link: LinkView): MulticastQueue {
    return ensureIn(this.queues, link, () => new MulticastQueue(this.context.timers));
  }

  private passOn(
    heard: { id: number; parcel: Uint8Array; header: ParcelHeader; content?: Content },
    covered: Set<number>,
    ageMs: number,
  ): void {
    const { timers, random } = this.context;
    const { id, parcel, header, content } = heard;
    const records = content?.records.filter(isEventRecord) ?? [];
    const bornAtMs = timers.nowMs - ageMs;
    const untilMs = bornAtMs + (records.length > 0 ? Math.max(...records.map(lifeMs)) : MAX_WAIT_MS);
    const keys = records.length > 0 ? records.map((record) => replacementKey(header.from, record)) : [undefined];
    const entry = { id, parcel, precedence: header.precedence, bytes: parcel.length, bornAtMs, untilMs, keys };
    for (const link of this.router.links.open) {
      const neighbours = this.neighboursTowards(link, unpackMulticastRecipients(header));
      const lacking = new Set(neighbours.filter((station) => !covered.has(station)));
      if (lacking.size === 0) continue;
      const spreadMs = (this.router.on(link).usable.size - 1) * link.channel.slotMs;
      this.ensureQueue(link).add({ ...entry, lacking, dueAtMs: timers.nowMs + random.fraction() * spreadMs });
    }
  }

  /** The stations that probably heard this neighbour. On a radio, a station that has not said is taken to hear it. */
  private coveredBy(link: LinkView, hop: number): Set<number> {
    const { usable, adjacencies } = this.router.on(link);
    // Only usable neighbours count. The others may have left this link, and be on another.
    const hearers = [...usable].filter((adjacency) => adjacency.hears(hop) ?? link.channel?.isShared);
    return new Set([hop, ...hearers.map(({ station }) => station), ...(adjacencies.get(hop)?.report?.hears ?? [])]);
  }

  /** The link's usable neighbours that are the next hop to any of these stations. Without `to`, all of them. */
  private neighboursTowards(link: LinkView, to: readonly number[] | undefined): number[] {
    const { router, directory } = this;
    const hops = to?.filter((station) => station !== directory.self).map((station) => router.wayTo(station, 0)?.hop);
    return [...router.on(link).usable]
      .map(({ station }) => station)
      .filter((station) => hops?.includes(station) ?? true);
  }
}

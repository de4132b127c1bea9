import { position, type Reference } from "../../../protocol/broadcast-items.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { ROUTINE, type Context } from "../base/index.js";
import type { DrawnItem } from "../link/index.js";
import type { LinkView, OpenLink } from "../neighbours/index.js";
import { ITEM_WRITER, type Broadcast, type Writer } from "./broadcast-queue.js";
import type { Broadcaster, Heard } from "./broadcaster.js";
import { RIDE_MS } from "./waits.js";

const MAX_KEPT = 64;
/** A parcel is dropped after this long, since its sender then asks by other means. */
const KEPT_MS = 120_000;
const MENTION_BYTES = 10;
/** A mention of its own follows its parcel after this many slots, and up to half as many again. */
const MENTION_SLOTS = 4;
/** Our parcel goes again after these slots, and the time for these reports or among hidden stations for a relay. */
const AGAIN_AFTER = { slots: 4, reports: 3, relaySlots: 12 };

interface GroupParcel extends Reference {
  bytes: Uint8Array;
  precedence: number;
  bornAtMs: number;
  mentionedOn: WeakSet<LinkView>;
}

export const parcelKey = (reference: Reference): string => `parcel ${position(reference)}`;
const mentionKey = (reference: Reference): string => `mention ${position(reference)}`;
const againKey = (reference: Reference): string => `again ${position(reference)}`;

/** Floods parcels of messages for a group. Every recipient must have them, so a neighbour that misses one can ask. */
export class GroupParcels implements Writer<GroupParcel> {
  /** For each station, the neighbour from which its latest flood came. Receipts go back that way. */
  readonly waysBack = new Map<number, number>();
  private readonly kept = new BoundedMap<number, GroupParcel>(MAX_KEPT);

  constructor(
    private readonly context: Pick<Context, "timers" | "random">,
    private readonly self: number,
    private readonly broadcaster: Broadcaster,
  ) {}

  /** Sends a parcel of our own, or passes on one that was `heard`. */
  add(parcel: Omit<GroupParcel, "mentionedOn">, heard?: Heard): void {
    const kept = { ...parcel, mentionedOn: new WeakSet() };
    this.kept.set(position(kept), kept);
    if (!heard) return this.broadcaster.originate(this.broadcastOf(kept));
    this.noteWayBack(heard, kept.station);
    this.broadcaster.overheard(heard, mentionKey(kept));
    this.broadcaster.relay(heard, this.broadcastOf(kept), { isRepaired: true });
    const { queue, nearby } = this.broadcaster.ensureOn(heard.link);
    if (!nearby.hasHiddenStations) return;
    // Whatever this station sends next also tells of the parcel, in case a neighbour has moved or met a collision.
    const { nowMs } = this.context.timers;
    const thing = { kind: "mention", station: kept.station, handle: kept.handle } as const;
    const about = { key: `riding ${mentionKey(kept)}`, precedence: ROUTINE, untilMs: nowMs + RIDE_MS / 2, rides: true };
    const mention = { ...this.broadcastOf(kept), ...about, bytes: MENTION_BYTES, thing, writer: ITEM_WRITER };
    queue.add(mention, { sinceMs: nowMs, spreadMs: Infinity });
  }

  heardAgain(heard: Heard, reference: Reference): void {
    this.answered(reference);
    this.broadcaster.overheard(heard, mentionKey(reference));
  }

  heardRequest(heard: Heard, reference: Reference): void {
    const parcel = this.kept.get(position(reference));
    if (!parcel) return;
    this.answered(reference);
    this.broadcaster.supply(heard, this.broadcastOf(parcel));
  }

  /** Notes that our parcel's burst was heard, so that it need not go again for a collision. */
  answered(reference: Reference): void {
    this.broadcaster.withdraw(againKey(reference));
  }

  noteWayBack({ link, hop }: Heard, station: number): void {
    this.waysBack.set(station, this.broadcaster.ensureOn(link).nearby.audience.get(station) === 1 ? station : hop);
  }

  write(link: OpenLink, broadcasts: Broadcast<GroupParcel>[]): DrawnItem[] {
    return broadcasts.flatMap(({ thing: parcel }) => {
      const { station, handle, bytes, bornAtMs, mentionedOn } = parcel;
      const { nowMs } = this.context.timers;
      const cast = { kind: "cast", bytes, ageMs: nowMs - bornAtMs, isRepaired: true } as const;
      if (!link.channel.isShared || mentionedOn.has(link)) return [cast];
      mentionedOn.add(link);
      const mention = { kind: "mention", station, handle } as const;
      const endsAtMs = nowMs + link.channel.leadMs + link.channel.airMs(bytes.length) + link.channel.slotMs;
      if (station === this.self) this.queueAgain(link, parcel, endsAtMs);
      // Where all hear each other, only a burst's start can collide. Two mentions take that in the parcel's place.
      if (!this.broadcaster.ensureOn(link).nearby.hasHiddenStations)
        return station === this.self ? [mention, mention, cast] : [cast];
      this.queueMention(link, parcel, mention, endsAtMs);
      return [cast];
    });
  }

  /** Our parcel goes again if no neighbour is heard to pass it on, answer it or ask for it. */
  private queueAgain(link: OpenLink, parcel: GroupParcel, endsAtMs: number): void {
    const { queue, nearby } = this.broadcaster.ensureOn(link);
    const { slotMs } = link.channel;
    let reportsPerMs = 0;
    for (const station of nearby.audience.keys())
      reportsPerMs += 1 / (this.broadcaster.rhythms.of(station)?.gapMs ?? Infinity);
    const longestMs = nearby.hasHiddenStations ? AGAIN_AFTER.relaySlots * slotMs : RIDE_MS;
    const sinceMs = endsAtMs + AGAIN_AFTER.slots * slotMs + Math.min(AGAIN_AFTER.reports / reportsPerMs, longestMs);
    queue.add({ ...this.broadcastOf(parcel), key: againKey(parcel) }, { sinceMs, spreadMs: 0, waitsItsTurn: true });
  }

  /** A hidden station can spoil any part of a burst. So a mention follows apart, unless the parcel is heard going on. */
  private queueMention(link: OpenLink, parcel: GroupParcel, thing: DrawnItem, endsAtMs: number): void {
    const { queue, nearby } = this.broadcaster.ensureOn(link);
    const lacking = nearby.audience;
    const missed = nearby.missedFrom(this.waysBack.get(parcel.station) ?? parcel.station, true);
    if (parcel.station !== this.self) for (const [other, chance] of lacking) lacking.set(other, chance * missed(other));
    const sinceMs = endsAtMs + MENTION_SLOTS * (1 + this.context.random.fraction() / 2) * link.channel.slotMs;
    const untilMs = sinceMs + 5 * MENTION_SLOTS * link.channel.slotMs;
    const mention = { key: mentionKey(parcel), untilMs, bytes: MENTION_BYTES, thing, writer: ITEM_WRITER };
    queue.add({ ...this.broadcastOf(parcel), ...mention }, { sinceMs, spreadMs: 0, lacking, waitsItsTurn: true });
  }

  private broadcastOf(parcel: GroupParcel): Broadcast<GroupParcel> {
    const { station: from, precedence, bytes, bornAtMs } = parcel;
    const about = { key: parcelKey(parcel), from, precedence, bytes: bytes.length, untilMs: bornAtMs + KEPT_MS };
    return { ...about, isHeld: true, thing: parcel, writer: this };
  }
}

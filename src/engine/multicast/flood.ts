import { PRECEDENCES } from "../../../protocol/api/types.js";
import { position, type Passed, type Reference, type Reminder } from "../../../protocol/broadcast-items.js";
import type { CastEvent, EventRecord } from "../../../protocol/event-records.js";
import { itemBytes, parcelId } from "../../../protocol/frame.js";
import { readParcelHeader, unpackMulticastRecipients, type ParcelHeader } from "../../../protocol/parcel.js";
import type { Content } from "../../../protocol/records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { wellFormed, type Context } from "../base/index.js";
import type { DrawnItem, ReceivedParcel } from "../link/index.js";
import type { Directory, Sealer } from "../membership/index.js";
import type { OpenLink } from "../neighbours/index.js";
import type { Router } from "../routing/index.js";
import type { Broadcast, Writer } from "./broadcast-queue.js";
import { RIDE_MS, type Broadcaster, type Heard } from "./broadcaster.js";
import { OwnRecords } from "./own-records.js";
import type { Requests } from "./requests.js";

/** No event is worth sending after this long. */
const MAX_WAIT_MS = 10 * 60_000;
/** A message or receipt is dropped after this long, since its sender then asks by other means. */
const MAX_CERTIFIED_WAIT_MS = 120_000;
const MAX_ITEM_WAIT_MS = 20_000;
const MAX_SEEN = 16_384;
const MAX_KEPT = 64;
const ANNOUNCEMENT_PRECEDENCE = PRECEDENCES.indexOf("priority");
const RECEIPT_GATHERS = 3;
const REPORTS_UNANSWERED = 3;
const MENTION_SLOTS = 4;
const MENTION_BYTES = 10;

/** A sealed parcel on its way through the net. */
interface Flooded extends Reference {
  bytes: Uint8Array;
  header: ParcelHeader;
  bornAtMs: number;
  untilMs: number;
  mentionedOn?: WeakSet<OpenLink>;
}

/** Whether the parcel has messages for a group. Those are repaired, because their recipients must all have them. */
const isForGroup = (header: ParcelHeader): boolean =>
  header.generation !== undefined && unpackMulticastRecipients(header) !== undefined;

const reminderKey = (reminder: Reminder): string => `reminder ${position(reminder)} ${reminder.round}`;

const lifeMs = (record: Content["records"][number]): number =>
  Math.min((record.kind === "event" ? record.ttlMs : undefined) ?? Infinity, MAX_WAIT_MS);

/** Carries parcels and short receipts through the net, with no acknowledgements and nothing on disk. */
export class Flood {
  private readonly seen = new BoundedMap<string, true>(MAX_SEEN);
  /** The latest parcels for groups, by position, in case a neighbour asks. */
  private readonly kept = new BoundedMap<number, Flooded>(MAX_KEPT);
  /** For each station, the neighbour from which its latest flood to a group first came. Receipts go back that way. */
  private readonly waysBack = new Map<number, number>();
  private readonly own: OwnRecords;
  private readonly parcelWriter: Writer<Flooded> = {
    write: (link, all) => all.flatMap((each) => this.write(link, each)),
  };
  private readonly itemWriter: Writer<DrawnItem> = { write: (_, items) => items };
  private serial = 0;

  constructor(
    private readonly context: Pick<Context, "timers" | "random">,
    private readonly directory: Directory,
    private readonly router: Router,
    private readonly sealer: Sealer,
    private readonly broadcaster: Broadcaster,
    private readonly requests: Requests,
  ) {
    this.own = new OwnRecords(context.timers, directory.self, sealer);
  }

  /** About how long a question and its answer take to cross the net. */
  get roundTripMs(): number {
    return Math.max(1000, ...this.router.links.all.map(({ channel }) => 12 * (channel?.exchangeMs ?? 0)));
  }

  /** Tells every station where a listener is, or asks. */
  announce(record: Exclude<EventRecord, CastEvent>): void {
    this.send({ ...record, serial: ++this.serial }, ANNOUNCEMENT_PRECEDENCE);
  }

  send(record: EventRecord, precedence: number, to?: number[]): void {
    const broadcast = this.own.broadcastOf(record, precedence, to, lifeMs(record));
    this.broadcaster.originate(() => broadcast, { to });
  }

  /** Sends a parcel of messages that has been signed for a group. */
  sendToGroup(bytes: Uint8Array): void {
    const { nowMs } = this.context.timers;
    const reference = { station: this.directory.self, handle: parcelId(bytes) };
    const times = { bornAtMs: nowMs, untilMs: nowMs + MAX_CERTIFIED_WAIT_MS };
    const parcel = { ...reference, ...times, bytes, header: readParcelHeader(bytes) };
    this.kept.set(position(parcel), parcel);
    this.broadcaster.originate(() => this.broadcastOf(parcel));
  }

  /** Returns the parcel's content, if it is new and for this station. */
  heard(heard: Heard, { bytes, ageSeconds }: ReceivedParcel): { header: ParcelHeader; content: Content } | undefined {
    const { directory, broadcaster } = this;
    const header = wellFormed(() => readParcelHeader(bytes));
    if (!header || !directory.has(header.from)) return undefined;
    const reference = { station: header.from, handle: parcelId(bytes) };
    const key = `parcel ${position(reference)}`;
    if (header.from === directory.self) this.answered(reference.handle);
    broadcaster.overheard(heard, `mention ${position(reference)}`);
    if (this.seen.has(key) || header.from === directory.self) return void broadcaster.overheard(heard, key);
    const to = unpackMulticastRecipients(header);
    const isForUs = to?.includes(directory.self) ?? true;
    const content = isForUs ? wellFormed(() => this.sealer.open(bytes, header)) : undefined;
    if (isForUs && !content) return undefined;
    this.seen.set(key, true);
    this.requests.answered(reference);
    const isRepaired = isForGroup(header);
    const lives = isRepaired ? [MAX_CERTIFIED_WAIT_MS] : (content?.records.map(lifeMs) ?? [MAX_WAIT_MS]);
    const bornAtMs = this.context.timers.nowMs - ageSeconds * 1000;
    const parcel = { ...reference, bytes, header, bornAtMs, untilMs: bornAtMs + Math.max(...lives) };
    if (isRepaired) this.kept.set(position(parcel), parcel);
    if (isRepaired) this.noteWayBack(heard, header.from);
    broadcaster.relay(heard, () => this.broadcastOf(parcel), { to: isRepaired ? undefined : to, isRepaired });
    return content && { header, content };
  }

  /** Notes that somebody has had our parcel. */
  answered(handle: number): void {
    this.broadcaster.withdraw(`again ${position({ station: this.directory.self, handle })}`);
  }

  heardMention(heard: Heard, reference: Reference): void {
    const { directory } = this;
    const isKnown = reference.station === directory.self || this.seen.has(`parcel ${position(reference)}`);
    if (!isKnown && directory.has(reference.station)) this.requests.ask(heard, reference, ANNOUNCEMENT_PRECEDENCE);
  }

  heardRequest(heard: Heard, reference: Reference): void {
    const parcel = this.kept.get(position(reference));
    if (reference.station === this.directory.self) this.answered(reference.handle);
    if (parcel) this.broadcaster.supply(heard, this.broadcastOf(parcel));
  }

  /** Passes on a short receipt that is for another station, unless that station has probably heard it. */
  heardPassed(heard: Heard, item: Passed & { from: number }): void {
    const key = `passed ${item.from} ${Buffer.from(item.tag).toString("hex")}`;
    if (this.isNew(heard, key, item.from))
      this.broadcaster.relay(heard, () => this.itemBroadcast(key, item.from, item), {
        gathers: RECEIPT_GATHERS,
        via: this.waysBack.get(item.to),
      });
  }

  remind(reminder: Reminder): void {
    this.broadcaster.originate(() => this.itemBroadcast(reminderKey(reminder), reminder.station, reminder));
  }

  /** Passes on a reminder, and asks for its parcel if that never came. Returns whether the reminder is new. */
  heardReminder(heard: Heard, reminder: Reminder): boolean {
    const key = reminderKey(reminder);
    if (!this.isNew(heard, key, reminder.station)) return false;
    this.heardMention(heard, reminder);
    this.noteWayBack(heard, reminder.station);
    this.broadcaster.relay(heard, () => this.itemBroadcast(key, reminder.station, reminder), { gathers: 2 });
    return true;
  }

  private noteWayBack({ link, hop }: Heard, station: number): void {
    this.waysBack.set(station, this.broadcaster.ensureOn(link).nearby.audience.get(station) === 1 ? station : hop);
  }

  /** Notes something as seen. If it was already, or is our own, the sender has covered some of our neighbours. */
  private isNew(heard: Heard, key: string, from: number): boolean {
    const isNew = !this.seen.has(key) && from !== this.directory.self && this.directory.has(from);
    if (isNew) this.seen.set(key, true);
    else this.broadcaster.overheard(heard, key);
    return isNew;
  }

  private itemBroadcast(key: string, from: number, item: Passed | Reminder): Broadcast<DrawnItem> {
    const untilMs = this.context.timers.nowMs + MAX_ITEM_WAIT_MS;
    const about = { key, from, precedence: 3, bytes: itemBytes(item), untilMs, rides: true, isHeld: true };
    return { ...about, thing: item, writer: this.itemWriter };
  }

  private broadcastOf(parcel: Flooded): Broadcast<Flooded> {
    const { station: from, header, bytes, untilMs } = parcel;
    const about = { key: `parcel ${position(parcel)}`, from, precedence: header.precedence, bytes: bytes.length };
    return { ...about, untilMs, isHeld: true, thing: parcel, writer: this.parcelWriter };
  }

  private write(link: OpenLink, parcel: Flooded): DrawnItem[] {
    const { station, handle, bytes, header, bornAtMs, untilMs } = parcel;
    const { nowMs } = this.context.timers;
    const { channel } = link;
    const isRepaired = isForGroup(header);
    const cast = { kind: "cast", bytes, ageMs: nowMs - bornAtMs, isRepaired } as const;
    if (!isRepaired || !channel.isShared || parcel.mentionedOn?.has(link)) return [cast];
    (parcel.mentionedOn ??= new WeakSet()).add(link);
    const { queue, nearby } = this.broadcaster.ensureOn(link);
    const mention = { kind: "mention", station, handle } as const;
    const endsAtMs = nowMs + channel.leadMs + channel.airMs(bytes.length) + channel.slotMs;
    if (station === this.directory.self) {
      // The parcel goes again if no neighbour is heard to pass it on or answer it.
      const { audience } = nearby;
      const gapMs = this.broadcaster.rhythms.of([...audience.keys()][0] ?? 0)?.gapMs ?? 0;
      const sinceMs =
        endsAtMs +
        4 * channel.slotMs +
        Math.min(
          (REPORTS_UNANSWERED * gapMs) / Math.max(audience.size, 1),
          nearby.hasHiddenStations ? 12 * channel.slotMs : RIDE_MS,
        );
      queue.add(
        { ...this.broadcastOf(parcel), key: `again ${position(parcel)}` },
        { sinceMs, spreadMs: 0, isAnswer: true },
      );
    }
    // Where all hear each other, only a burst's start can collide. Two mentions take that, in the parcel's place.
    if (!nearby.hasHiddenStations) return station === this.directory.self ? [mention, mention, cast] : [cast];
    // A hidden station can spoil any part of a burst, so there the mention has a key-up of its own, unless
    // those that it is for are heard to pass the parcel on.
    const about = { key: `mention ${position(parcel)}`, from: station, precedence: header.precedence, untilMs };
    const broadcast = { ...about, bytes: MENTION_BYTES, isHeld: true, thing: mention, writer: this.itemWriter };
    const lacking = nearby.audience;
    const missed = nearby.missedFrom(this.waysBack.get(station) ?? station, true);
    if (station !== this.directory.self)
      for (const [other, chance] of lacking) lacking.set(other, chance * missed(other));
    const sinceMs = endsAtMs + (MENTION_SLOTS + this.context.random.fraction() * 2) * channel.slotMs;
    queue.add(broadcast, { sinceMs, spreadMs: 0, lacking, isAnswer: true });
    return [cast];
  }
}

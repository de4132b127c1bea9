import { PRECEDENCES } from "../../../protocol/api/types.js";
import { position, type Reference, type Reminder } from "../../../protocol/broadcast-items.js";
import type { CastEvent, EventRecord } from "../../../protocol/event-records.js";
import { itemBytes, parcelId } from "../../../protocol/frame.js";
import { readParcelHeader, unpackMulticastRecipients, type ParcelHeader } from "../../../protocol/parcel.js";
import type { Passed, ShortPass } from "../../../protocol/passed.js";
import type { Content, ParcelRecord } from "../../../protocol/records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { ROUTINE, wellFormed, type Context } from "../base/index.js";
import type { DrawnItem, ReceivedParcel } from "../link/index.js";
import type { Directory, Sealer } from "../membership/index.js";
import type { Router } from "../routing/index.js";
import { ITEM_WRITER, type Broadcast, type Writer } from "./broadcast-queue.js";
import type { Broadcaster, Heard } from "./broadcaster.js";
import { RIDE_MS } from "./waits.js";
import { GroupParcels, parcelKey } from "./group-parcels.js";
import { OwnRecords } from "./own-records.js";
import type { Requests } from "./requests.js";

/** No event is worth sending after this long. */
const MAX_WAIT_MS = 10 * 60_000;
const MAX_SEEN = 16_384;
const MAX_RECEIPTS = 512;
const PRIORITY = PRECEDENCES.indexOf("priority");
/** How long relays gather these. See `Relaying`. */
const GATHERS = { receipt: 3.5, reminder: 1.5 };

const reminderKey = (reminder: Reminder): string => `reminder ${position(reminder)} ${reminder.round}`;

const lifeMs = (record: ParcelRecord): number =>
  Math.min((record.kind === "event" ? record.ttlMs : undefined) ?? Infinity, MAX_WAIT_MS);

/** Carries parcels, short receipts and reminders through the net, with no acknowledgements and nothing on disk. */
export class Flood {
  readonly groupParcels: GroupParcels;
  private readonly seen = new BoundedMap<string, true>(MAX_SEEN);
  /** The latest short receipt that was heard from one station for another. */
  private readonly receipts = new BoundedMap<string, { key: string; item: Passed; atMs: number }>(MAX_RECEIPTS);
  private readonly own: OwnRecords;
  private readonly parcelWriter: Writer<{ bytes: Uint8Array; bornAtMs: number }> = {
    write: (_, broadcasts) =>
      broadcasts.map(({ thing: { bytes, bornAtMs } }) => {
        return { kind: "cast", bytes, ageMs: this.context.timers.nowMs - bornAtMs, isRepaired: false };
      }),
  };
  private serial = 0;

  constructor(
    private readonly context: Pick<Context, "timers" | "random" | "grants">,
    private readonly directory: Directory,
    private readonly router: Router,
    private readonly sealer: Sealer,
    private readonly broadcaster: Broadcaster,
    private readonly requests: Requests,
  ) {
    this.own = new OwnRecords(context.timers, directory, sealer);
    this.groupParcels = new GroupParcels(context, directory.self, broadcaster);
  }

  /** About how long a question and its answer take to cross the net. */
  get roundTripMs(): number {
    return Math.max(1000, ...this.router.links.all.map(({ channel }) => 12 * (channel?.exchangeMs ?? 0)));
  }

  /** Tells every station where a listener is, or asks. `asker` is the application that wants to know. */
  announce(record: Exclude<EventRecord, CastEvent>, asker?: string): void {
    this.send({ ...record, serial: ++this.serial }, this.context.grants.rankFor(asker, PRIORITY), undefined, asker);
  }

  /** `to` ascends, and is undefined for everyone. */
  send(record: EventRecord, precedence: number, to?: number[], asker?: string): void {
    const broadcast = this.own.broadcastOf(record, precedence, to, lifeMs(record));
    broadcast.application =
      asker ?? this.context.grants.ownerOf(record.kind === "event" ? record.source : record.listener);
    this.broadcaster.originate(broadcast, { to });
  }

  remind(reminder: Reminder): void {
    this.broadcaster.withdraw(reminderKey({ ...reminder, round: reminder.round - 1 }));
    this.broadcaster.originate(this.itemBroadcast(reminderKey(reminder), reminder.station, reminder));
  }

  /** Returns the parcel's content, if it is new and for this station. */
  heard(heard: Heard, { bytes, ageSeconds }: ReceivedParcel): { header: ParcelHeader; content: Content } | undefined {
    const { directory, broadcaster, groupParcels } = this;
    const header = wellFormed(() => readParcelHeader(bytes));
    if (!header || !directory.has(header.from)) return undefined;
    const { from, precedence, generation } = header;
    const reference = { station: from, handle: parcelId(bytes) };
    const key = parcelKey(reference);
    if (this.seen.has(key) || from === directory.self) {
      groupParcels.heardOf(heard, reference);
      return void broadcaster.overheard(heard, key);
    }
    const to = unpackMulticastRecipients(header);
    const isForUs = to?.includes(directory.self) ?? true;
    const content = isForUs ? wellFormed(() => this.sealer.open(bytes, header)) : undefined;
    if (isForUs && !content) return undefined;
    this.seen.set(key, true);
    this.requests.answered(reference);
    const bornAtMs = this.context.timers.nowMs - ageSeconds * 1000;
    if (to && generation !== undefined) groupParcels.add({ ...reference, bytes, precedence, bornAtMs }, heard);
    else {
      const untilMs = bornAtMs + Math.max(...(content?.records.map(lifeMs) ?? [MAX_WAIT_MS]));
      const about = { key, from, precedence, bytes: bytes.length, untilMs, isHeld: true };
      broadcaster.relay(heard, { ...about, thing: { bytes, bornAtMs }, writer: this.parcelWriter }, { to });
    }
    return content && { header, content };
  }

  heardMention(heard: Heard, reference: Reference): void {
    const { directory } = this;
    const isKnown = reference.station === directory.self || this.seen.has(parcelKey(reference));
    if (isKnown) this.groupParcels.heardOf(heard, reference);
    else if (directory.has(reference.station)) this.requests.ask(heard, reference, PRIORITY);
  }

  /** Passes on a short receipt that is for another station. */
  heardPassed(heard: Heard, to: number, receipt: ShortPass & { from: number }): void {
    const { from, tag } = receipt;
    const key = `passed ${from} ${Buffer.from(tag).toString("hex")}`;
    const isNew = this.takeIfNew(heard, key, from);
    if (!isNew) return;
    const item: Passed = { kind: "passed", to, receipts: [receipt] };
    this.receipts.set(`${from} ${to}`, { key, item, atMs: this.context.timers.nowMs });
    const relaying = { gathers: GATHERS.receipt, via: this.groupParcels.waysBack.get(to) };
    this.broadcaster.relay(heard, this.itemBroadcast(key, from, item), relaying);
  }

  /** Passes on a reminder, and asks for its parcel if that never came. Returns whether the reminder is new. */
  heardReminder(heard: Heard, reminder: Reminder): boolean {
    const key = reminderKey(reminder);
    const isNew = this.takeIfNew(heard, key, reminder.station);
    if (!isNew) return false;
    this.heardMention(heard, reminder);
    this.groupParcels.noteWayBack(heard, reminder.station);
    // A receipt that got this far need not come all the way again.
    const sinceMs = this.groupParcels.tookAtMs(reminder);
    for (const from of reminder.stations) {
      const receipt = this.receipts.get(`${from} ${reminder.station}`);
      if (receipt && receipt.atMs >= sinceMs)
        this.broadcaster.resend(heard, this.itemBroadcast(receipt.key, from, receipt.item));
    }
    this.broadcaster.relay(heard, this.itemBroadcast(key, reminder.station, reminder), { gathers: GATHERS.reminder });
    return true;
  }

  /** Notes something as seen. If it was already, or is our own, its sender has served some of our neighbours. */
  private takeIfNew(heard: Heard, key: string, from: number): boolean {
    const isNew = !this.seen.has(key) && from !== this.directory.self && this.directory.has(from);
    if (isNew) this.seen.set(key, true);
    else this.broadcaster.overheard(heard, key);
    return isNew;
  }

  private itemBroadcast(key: string, from: number, item: Passed | Reminder): Broadcast<DrawnItem> {
    const untilMs = this.context.timers.nowMs + RIDE_MS;
    const about = { key, from, precedence: ROUTINE, bytes: itemBytes(item), untilMs, rides: true, isHeld: true };
    return { ...about, thing: item, writer: ITEM_WRITER };
  }
}

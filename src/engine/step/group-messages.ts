import { position, type Passed, type Reminder } from "../../../protocol/broadcast-items.js";
import { parcelId } from "../../../protocol/frame.js";
import { runTag, type Batch, type Receipt } from "../../../protocol/records.js";
import { passOf, passTag, type Places } from "../../../protocol/short-receipt.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { PRECEDENCE_RANKS } from "../base/index.js";
import { emptyDraft, type CargoItem, type ParcelDraft } from "../custody/index.js";
import type { DrawnItem } from "../link/index.js";
import { RIDE_MS, type Writer } from "../multicast/index.js";
import type { Modules } from "./modules.js";

/** More urgent messages want their receipts at once, which custody gives. */
const FROM_PRECEDENCE = 2;
/** For fewer recipients, answers in turn cost little. For more, flooding their receipts would cost too much. */
const RECIPIENTS = { min: 3, max: 64 };
const CONTENT_BYTES = 512;
/** Nothing slows a flood, so a station with more parcels than this unanswered uses custody. */
const MAX_OPEN = 6;
/** The time for a flood to go out and its answers to come back. */
const RETURN = { ms: 4000, slots: 10 };
/** Recipients that have not answered are reminded this often, before they are probed. */
const REMINDERS = 6;
/** Each wait after a reminder is this much longer than the last. */
const BACKOFF = 1.2;
const MAX_RECEIVED = 256;
const RECEIPT_BYTES = 20;

/** A parcel that this station has flooded. */
interface Sent {
  handle: number;
  cargo: CargoItem[];
  /** By recipient. */
  places: Map<number, Places[]>;
  isAnswered?: boolean;
  reminders: number;
  remindAtMs: number;
}

interface Received {
  from: number;
  places: Places[];
  isOwed: boolean;
}

const placesIn = (batches: Batch[], rank: number): Places[] =>
  batches.map(({ stream, places, entries }) => ({ stream, first: places[rank]!.seq, count: entries.length }));

/**
 * Floods small messages to `all` in a net whose stations report regularly, where the picture shows who hears whom better
 * than routes do. Receipts ride on the recipients' next reports. Probes recover whatever is lost, through custody.
 */
export class GroupMessages implements Writer<number> {
  private sent: Sent[] = [];
  /** The places of the flooded batches that have come here, by their parcel's position. Their receipts can be short. */
  private readonly received = new BoundedMap<number, Received>(MAX_RECEIVED);

  constructor(private readonly modules: Modules) {}

  advance(): void {
    this.send();
    const { context, membership, multicast, outbox } = this.modules;
    const { timers } = context;
    for (const sent of this.sent) {
      sent.isAnswered ||= sent.remindAtMs === Infinity || outbox.unanswered(sent.cargo).length < sent.places.size;
      if (sent.isAnswered && sent.remindAtMs < Infinity) multicast.flood.answered(sent.handle);
      if (timers.nowMs >= sent.remindAtMs) {
        const stations = outbox.unanswered(sent.cargo);
        const round = ++sent.reminders;
        const reminder = { kind: "reminder", station: membership.directory.self, handle: sent.handle } as const;
        if (stations.length > 0) multicast.flood.remind({ ...reminder, round, stations });
        sent.remindAtMs =
          stations.length > 0 && round < REMINDERS ? timers.nowMs + this.returnMs * BACKOFF ** round : Infinity;
      }
      timers.wakeAt(sent.remindAtMs);
    }
  }

  /** How long a flood and its answer are given. */
  private get returnMs(): number {
    const slotMs = Math.max(0, ...this.modules.router.links.all.map(({ channel }) => channel?.slotMs ?? 0));
    return RETURN.ms + RETURN.slots * slotMs;
  }

  /** Floods the messages that are due and suit it. */
  private send(): void {
    const { membership, router, multicast, outbox } = this.modules;
    const { rhythms } = multicast.broadcaster;
    if (outbox.streams.due.isEmpty || rhythms.stations.length < RECIPIENTS.min) return;
    if (router.links.open.length === 0 || !router.links.open.every(({ channel }) => channel.isShared)) return;
    const isSilent = (station: number): boolean => router.links.all.some((link) => link.about(station).isSilent);
    const reporting = rhythms.active.filter((station) => station !== membership.directory.self && !isSilent(station));
    const regular = reporting.filter((station) => rhythms.isReporting(station));
    if (regular.length < Math.max(RECIPIENTS.min, reporting.length / 2) || reporting.length > RECIPIENTS.max) return;
    const shares = (station: number): boolean => reporting.includes(station) && !router.table.isAway(station);
    for (const precedence of PRECEDENCE_RANKS.slice(FROM_PRECEDENCE)) {
      for (const station of reporting.filter(shares)) {
        if (this.sent.filter(({ remindAtMs }) => remindAtMs < Infinity).length >= MAX_OPEN) return;
        const draft = emptyDraft(station, precedence);
        outbox.composer.fillForAll(draft, { contentBytes: CONTENT_BYTES, shares }, RECIPIENTS.min);
        if (draft.records.length > 0) this.flood(draft);
      }
    }
  }

  /** Lets the receipts for a flooded parcel, which the inbox has just taken, wait for a ride. */
  took(parcel: Uint8Array, from: number, rank: number, batches: Batch[]): void {
    const { context, multicast } = this.modules;
    const received = { from, places: placesIn(batches, rank), isOwed: true };
    this.received.set(position({ station: from, handle: parcelId(parcel) }), received);
    const { rideAtMs } = multicast.broadcaster;
    this.awaitRide(
      received,
      rideAtMs ? rideAtMs - context.timers.nowMs : (0.1 + 0.9 * context.random.fraction()) * RIDE_MS,
    );
  }

  heardReminder(reminder: Reminder): void {
    const { context, membership, inbox } = this.modules;
    const rank = reminder.stations.indexOf(membership.directory.self);
    const received = this.received.get(position(reminder));
    if (rank < 0 || !received) return;
    for (const { stream: id, first, count } of received.places) {
      const stream = inbox.streams.find(received.from, id);
      if (stream) inbox.streams.owe(stream, first, first + count - 1);
    }
    received.isOwed = true;
    const share = Math.min(reminder.stations.length / 8, 1);
    this.awaitRide(received, ((0.3 + context.random.fraction()) * share * this.returnMs) / 2);
  }

  private awaitRide({ from, places }: Received, waitMs: number): void {
    const { context, membership, multicast, inbox } = this.modules;
    const untilMs = context.timers.nowMs + 2 * RIDE_MS;
    for (const { stream } of places) inbox.streams.letRide(from, stream, untilMs);
    const about = { key: `receipts ${from}`, from: membership.directory.self, precedence: 3, untilMs, rides: true };
    multicast.broadcaster.originate(() => ({ ...about, bytes: RECEIPT_BYTES, thing: from, writer: this }), {}, waitMs);
  }

  /** Takes a short receipt for this station. It counts only if its tag fits places that were flooded to its sender. */
  heardPassed(from: number, item: Passed): void {
    const { membership, peers, outbox } = this.modules;
    const key = membership.keyring.pair(from, membership.directory.self);
    const places = this.sent
      .flatMap((parcel) => parcel.places.get(from) ?? [])
      .find((each) => key && Buffer.compare(passTag(key, membership.keyring.net, item, each), item.tag) === 0);
    if (!places) return;
    peers.heardParcel(from, item.runTag, item.serial);
    outbox.receipts.take(from, item.runTag, passOf(places));
  }

  /** Writes the receipts that are owed to these stations. */
  write(_: unknown, stations: number[]): DrawnItem[] {
    const { membership, inbox } = this.modules;
    return stations
      .filter((station) => membership.directory.has(station))
      .flatMap((station) => {
        const precedences = inbox.streams.queueRiding(station);
        return precedences.flatMap((precedence) => {
          const draft = emptyDraft(station, precedence);
          inbox.receipts.fill(draft);
          return this.itemsFor(station, draft);
        });
      });
  }

  private itemsFor(to: number, draft: ParcelDraft): DrawnItem[] {
    const { context, membership } = this.modules;
    const { keyring, sealer } = membership;
    const items: DrawnItem[] = [];
    const records = draft.records.filter((record) => {
      const passed = record.kind === "receipt" ? this.passedBatches(to, record) : [];
      for (const places of passed) {
        const stamp = { runTag: runTag(context.run), serial: sealer.takeSerial() };
        const tag = passTag(keyring.pair(keyring.self, to)!, keyring.net, stamp, places);
        items.push({ kind: "passed", from: undefined, to, ...stamp, tag });
      }
      return passed.length === 0;
    });
    if (records.length > 0)
      items.push({ kind: "cast", bytes: sealer.seal({ ...draft, records }, "best"), ageMs: 0, isRepaired: true });
    return items;
  }

  /** The flooded batches that a receipt passes. Empty unless it says nothing else that is new. */
  private passedBatches(to: number, { stream, full, first, spans }: Receipt): Places[] {
    const [span] = spans;
    if (full || spans.length !== 1 || span?.finding !== "pass" || span.detail) return [];
    const batches: Places[] = [];
    for (const received of [...this.received.values()].filter(({ from, isOwed }) => isOwed && from === to)) {
      const passed = received.places.filter(
        (each) =>
          each.stream.run === stream.run &&
          each.stream.number === stream.number &&
          each.first >= first &&
          each.first + each.count <= first + span.count,
      );
      batches.push(...passed);
      received.isOwed = passed.length < received.places.length;
    }
    return batches.some((each) => each.first + each.count === first + span.count) ? batches : [];
  }

  private flood(draft: ParcelDraft): void {
    const { context, membership, multicast, outbox } = this.modules;
    const { cargo, to, records } = draft;
    const gapsMs = to.map((station) => multicast.broadcaster.rhythms.of(station)?.gapMs ?? 0);
    const remindAtMs = context.timers.nowMs + Math.min(Math.max(...gapsMs), RIDE_MS) + this.returnMs;
    const batches = records.filter((record) => record.kind === "batch");
    const places = new Map(to.map((station, rank) => [station, placesIn(batches, rank)]));
    const parcel = membership.sealer.seal(draft, "best");
    this.sent = [
      ...this.sent.slice(-2 * MAX_OPEN),
      { handle: parcelId(parcel), cargo, places, reminders: 0, remindAtMs },
    ];
    multicast.flood.sendToGroup(parcel);
    outbox.flooded(cargo, remindAtMs + REMINDERS * this.returnMs * BACKOFF ** (REMINDERS - 2));
  }
}

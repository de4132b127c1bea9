import { AUDIENCE_KEY_BYTES } from "../../../protocol/parcel-seal.js";
import {
  NO_TOPIC,
  PART_BYTES,
  type Batch,
  type Receipt,
  type ReceiptState,
  type StreamId,
  type Unread,
} from "../../../protocol/records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { ensureIn, sum, type Context } from "../base/index.js";
import type { CargoItem, ParcelDraft } from "../custody/index.js";
import type { Reachability } from "../link/index.js";
import { MAX_AUDIENCE_KEYS, type AudienceKey, type Sealer } from "../membership/index.js";
import { AudienceKeys } from "./audience-keys.js";
import type { OutStreams } from "./out-streams.js";
import type { Transit } from "./transit.js";

const MAX_KNOWN_TOPICS = 64;
const MAX_UNANSWERED = 256;
/** A parcel goes in full unless handles save this share of it, because a short parcel may have to be sent twice. */
const MIN_SAVING = 0.01;
/**
 * A station that gives no receipt for this long may be silent, and unable to ask for a name. `sendings` allows for the
 * parcel's own time on a poor link.
 */
const ANSWER_WAIT = { roundTrips: 32, sendings: 16, minMs: 30_000 };
const SHOWS_READING: readonly ReceiptState[] = ["have", "waiting", "unattended", "pass", "rejected"];

/** A batch that has had no receipt, from a parcel that used a handle or gave an audience key. */
interface Unanswered {
  serial: number;
  stream: StreamId;
  item: CargoItem;
  isShort: boolean;
  keyNumber: number | undefined;
}

/** What one recipient's receipts have shown that it has. */
class Knowledge {
  /** The numbers of this run's streams, and of its audience keys. */
  readonly topics = new BoundedMap<number, true>(MAX_KNOWN_TOPICS);
  readonly keys = new BoundedMap<number, true>(MAX_AUDIENCE_KEYS);
  unanswered: Unanswered[] = [];
  waitMs = 0;
  /** The latest of: a receipt, the sealing of the first unanswered batch, and that batch's progress to its next hop. */
  quietSinceMs = 0;
}

/**
 * Leaves out of a parcel the topics and the audience key that its recipients are known to have. The handles are a
 * stream's number and a key's number. Both count within the run that the parcel names, so neither can mean two things.
 */
export class Handles {
  private readonly stations = new Map<number, Knowledge>();
  private readonly awaited = new Set<number>();
  private readonly keys: AudienceKeys;

  constructor(
    private readonly context: Context,
    private readonly sealer: Pick<Sealer, "nextSerial">,
    private readonly streams: OutStreams,
    private readonly transit: Transit,
    private readonly reach: Reachability,
  ) {
    this.keys = new AudienceKeys(context.random);
  }

  /** Shortens the draft that is to be sealed next. Returns its key, if it is for several named stations. */
  shorten(draft: ParcelDraft, isSilent: (station: number) => boolean): AudienceKey | undefined {
    const { to, everyone, isRetry } = draft;
    const batches = draft.records.filter((record) => record.kind === "batch");
    if (batches.length === 0) return undefined;
    for (const station of to) if (isRetry || isSilent(station)) this.forget(station);
    const key = to.length > 1 && !everyone ? this.keys.ensureKey(to) : undefined;
    const known = (station: number): Knowledge | undefined =>
      this.hasRoom(station) ? this.stations.get(station) : undefined;
    const hasTopic = ({ stream }: Batch, station: number): boolean =>
      stream.run === this.context.run && known(station)?.topics.has(stream.number) === true;
    const named = batches.filter((batch) => to.every((station) => hasTopic(batch, station)));
    const holders = to.filter((station) => key && known(station)?.keys.has(key.number));
    const savedBytes =
      holders.length * AUDIENCE_KEY_BYTES + sum(named.map(({ stream }) => Buffer.byteLength(stream.topic)));
    const hasParts = batches.some(({ entries }) => entries[0]!.size > PART_BYTES);
    const isShort = savedBytes >= MIN_SAVING * draft.bytes && !hasParts;
    if (isShort) for (const batch of named) batch.stream = { ...batch.stream, topic: NO_TOPIC };
    const given = isShort ? to.filter((station) => !holders.includes(station)) : to;
    for (const item of draft.cargo.filter(({ kind }) => kind === "body")) {
      const isHolder = holders.includes(item.station);
      this.awaitReceipt(
        item,
        draft.bytes,
        isShort && (named.length > 0 || isHolder),
        isHolder ? undefined : key?.number,
      );
    }
    return key && { ...key, given };
  }

  heardReceipt(station: number, { stream, first, spans }: Receipt): void {
    const known = ensureIn(this.stations, station, () => new Knowledge());
    known.quietSinceMs = this.context.timers.nowMs;
    if (stream.run === this.context.run) known.topics.set(stream.number, true);
    known.unanswered = known.unanswered.filter(({ stream: { run, number }, item, keyNumber }) => {
      if (run !== stream.run || number !== stream.number || item.first < first) return true;
      let end = first;
      for (const { finding, count } of spans) {
        end += count;
        if (item.first >= end) continue;
        if (keyNumber !== undefined && SHOWS_READING.includes(finding)) known.keys.set(keyNumber, true);
        return false;
      }
      return true;
    });
    if (known.unanswered.length === 0) this.awaited.delete(station);
  }

  /** Only a request about an unanswered parcel counts, so a replayed one changes nothing. */
  heardUnread(station: number, { serial }: Unread): void {
    if (this.stations.get(station)?.unanswered.some((batch) => batch.serial === serial)) this.sendInFull(station);
  }

  /** Makes the next parcels for the station say everything in full. */
  forget(station: number): void {
    const known = this.stations.get(station);
    known?.topics.clear();
    known?.keys.clear();
    for (const batch of known?.unanswered ?? []) batch.keyNumber = undefined;
  }

  /** Starts new audience keys, because these stations' old boxes may hold the present ones. */
  followRoster(gone: ReadonlySet<number>): void {
    this.keys.clear();
    for (const station of gone) {
      this.stations.delete(station);
      this.awaited.delete(station);
    }
  }

  advance(): void {
    const { timers } = this.context;
    for (const station of this.awaited) {
      const known = this.stations.get(station)!;
      if (timers.nowMs >= known.quietSinceMs + known.waitMs)
        known.quietSinceMs = Math.max(known.quietSinceMs, this.progressedAtMs(known.unanswered[0]!.item));
      const { quietSinceMs, waitMs } = known;
      if (timers.nowMs < quietSinceMs + waitMs) timers.wakeAt(quietSinceMs + waitMs);
      else this.sendInFull(station);
    }
  }

  private progressedAtMs({ stream: key, first }: CargoItem): number {
    const stream = this.streams.open.get(key);
    const carriers = stream ? this.transit.carriers(stream, first) : [];
    return Math.max(...carriers.map(({ parcel }) => parcel.progressedAtMs));
  }

  private hasRoom(station: number): boolean {
    return (this.stations.get(station)?.unanswered.length ?? 0) < MAX_UNANSWERED;
  }

  private awaitReceipt(item: CargoItem, bytes: number, isShort: boolean, keyNumber: number | undefined): void {
    const { station } = item;
    if (!isShort && (keyNumber === undefined || !this.hasRoom(station))) return;
    const { timers } = this.context;
    const known = ensureIn(this.stations, station, () => new Knowledge());
    if (known.unanswered.length === 0) [known.quietSinceMs, known.waitMs] = [timers.nowMs, ANSWER_WAIT.minMs];
    const sendingMs = bytes / this.reach.pace(station).bytesPerMs;
    const waitMs = ANSWER_WAIT.roundTrips * this.reach.roundTripMs(station) + ANSWER_WAIT.sendings * sendingMs;
    known.waitMs = Math.max(known.waitMs, waitMs);
    timers.wakeAt(known.quietSinceMs + known.waitMs);
    const { run, number } = this.streams.open.get(item.stream)!.record;
    known.unanswered.push({ serial: this.sealer.nextSerial, stream: { run, number }, item, isShort, keyNumber });
    this.awaited.add(station);
  }

  private sendInFull(station: number): void {
    for (const { item, isShort } of this.stations.get(station)!.unanswered) if (isShort) this.transit.repeat(item);
    this.stations.delete(station);
    this.awaited.delete(station);
  }
}

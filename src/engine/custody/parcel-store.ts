import { parcelId } from "../../../protocol/frame.js";
import { WorkQueue } from "../base/index.js";
import { keyOf, type Storage, type Table } from "../storage/index.js";
import { CUSTODY_TABLES, type CargoItem, type Label, type ParcelRecord } from "./tables.js";

/** A sealed parcel in this station's care. */
export class StoredParcel {
  /** Those for whom no neighbour has taken it over yet. */
  readonly recipients: Set<number>;
  /** Some of it may be at a neighbour already. */
  tried: boolean;

  constructor(
    private readonly table: Table<Uint8Array>,
    readonly key: string,
    readonly record: ParcelRecord,
    fresh: boolean,
  ) {
    this.recipients = new Set(record.recipients);
    this.tried = !fresh;
  }

  get size(): number {
    return this.record.size;
  }

  get relayed(): boolean {
    return this.record.via.length > 0;
  }

  bytes(): Uint8Array {
    return this.table.need(this.key);
  }

  cargoFor(station: number): CargoItem[] {
    return this.record.cargo.filter((claim) => claim.station === station);
  }
}

/** The relayed parcels that one station sealed. */
interface SendersParcels {
  parcels: WorkQueue<StoredParcel>;
  bytes: number;
}

/** Every stored parcel, own or relayed, by recipient. Our own are sealed only when a link is about to send them. */
export class ParcelStore {
  /** Our own parcels, and other stations'. */
  readonly own = new WorkQueue<StoredParcel>();
  readonly relayed = new WorkQueue<StoredParcel>();
  /** Oldest first. */
  readonly all = new Map<string, StoredParcel>();
  readonly relayedByAge = new Set<StoredParcel>();
  ownBytes = 0;
  relayedBytes = 0;

  private readonly records: Table<ParcelRecord>;
  private readonly contents: Table<Uint8Array>;
  private readonly byId = new Map<number, StoredParcel>();
  private readonly bySender = new Map<number, SendersParcels>();

  constructor(private readonly storage: Storage) {
    this.records = storage.open(CUSTODY_TABLES.parcels);
    this.contents = storage.open(CUSTODY_TABLES.parcelBytes);
    for (const [key, record] of this.records.entries()) this.index(new StoredParcel(this.contents, key, record, false));
  }

  get relayedCount(): number {
    return this.relayedByAge.size;
  }

  relayedFrom(sender: number): SendersParcels {
    return this.bySender.get(sender) ?? { parcels: new WorkQueue(), bytes: 0 };
  }

  add(bytes: Uint8Array, label: Label, recipients: number[]): StoredParcel {
    const key = keyOf(this.storage.counters.nextParcel++);
    const record = {
      ...label,
      id: parcelId(bytes),
      size: bytes.length,
      recipients,
      takenAtMs: this.storage.timers.poweredMs,
    };
    this.records.put(key, record);
    this.contents.put(key, bytes);
    return this.index(new StoredParcel(this.contents, key, record, true));
  }

  /** Those of the recipients for whom this very parcel is not here already. */
  lacks(bytes: Uint8Array, recipients: readonly number[]): number[] {
    const held = this.byId.get(parcelId(bytes));
    return recipients.filter((station) => held?.size !== bytes.length || !held.recipients.has(station));
  }

  release(parcel: StoredParcel, station: number): void {
    parcel.recipients.delete(station);
    const { key, record } = parcel;
    for (const agenda of this.agendasOf(parcel)) agenda.remove(station, record.precedence, parcel);

    if (parcel.recipients.size > 0) return this.records.put(key, { ...record, recipients: [...parcel.recipients] });
    this.records.delete(key);
    this.contents.delete(key);
    this.all.delete(key);
    if (this.byId.get(record.id) === parcel) this.byId.delete(record.id);
    this.tally(parcel, -1);
  }

  private agendasOf({ relayed, record }: StoredParcel): WorkQueue<StoredParcel>[] {
    return relayed ? [this.relayed, this.relayedFrom(record.from).parcels] : [this.own];
  }

  private index(parcel: StoredParcel): StoredParcel {
    this.all.set(parcel.key, parcel);
    this.byId.set(parcel.record.id, parcel);
    this.tally(parcel, 1);
    for (const station of parcel.recipients) {
      for (const agenda of this.agendasOf(parcel)) agenda.add(station, parcel.record.precedence, parcel);
    }
    return parcel;
  }

  private tally(parcel: StoredParcel, sign: number): void {
    const { from, size } = parcel.record;
    if (!parcel.relayed) return void (this.ownBytes += sign * size);
    this.relayedBytes += sign * size;
    this.relayedByAge[sign > 0 ? "add" : "delete"](parcel);
    const sender = this.relayedFrom(from);
    sender.bytes += sign * size;
    if (sender.bytes > 0) this.bySender.set(from, sender);
    else this.bySender.delete(from);
  }
}

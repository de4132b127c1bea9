import { parcelId } from "../../../protocol/frame.js";
import { WorkQueue, type Context } from "../base/index.js";
import { keyOf, type Table } from "../storage/index.js";

/** Which places of a stream a parcel speaks of. Custody keeps these for delivery, and does not read them. */
export interface Cargo {
  station: number;
  stream: string;
  kind: "body" | "tombstone" | "probe" | "ping";
  first: number;
  count: number;
  /** With `body`: which part of a large one. */
  part: number;
}

export interface Label {
  from: number;
  precedence: number;
  overtakes: boolean;
  /** How many recipients its header names. */
  addressed: number;
  /** The relays that it has been through, this station included. Empty for one of our own. */
  via: number[];
  /** In powered time. */
  sealedAtMs: number;
  claims: Cargo[];
}

interface ParcelRecord extends Label {
  id: number;
  size: number;
  recipients: number[];
  takenAtMs: number;
}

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

  claimsOf(station: number): Cargo[] {
    return this.record.claims.filter((claim) => claim.station === station);
  }
}

/** The relayed parcels that one station sealed. */
interface SendersParcels {
  parcels: WorkQueue<StoredParcel>;
  bytes: number;
}

/** Every stored parcel, own or relayed, by recipient. Our own are sealed only when a link is about to send them. */
export class Custody {
  /** Our own parcels, and other stations'. */
  readonly own = new WorkQueue<StoredParcel>();
  readonly relayed = new WorkQueue<StoredParcel>();
  /** Oldest first. */
  readonly all = new Map<string, StoredParcel>();
  readonly relayedByAge = new Set<StoredParcel>();
  ownBytes = 0;
  relayedBytes = 0;
  /** Told of each recipient that a parcel gains or loses. */
  onChange: (parcel: StoredParcel, station: number) => void = () => undefined;
  private readonly records: Table<ParcelRecord>;
  private readonly contents: Table<Uint8Array>;
  private readonly byId = new Map<number, StoredParcel>();
  private readonly bySender = new Map<number, SendersParcels>();

  constructor(private readonly context: Context) {
    this.records = context.tables.table("parcels");
    this.contents = context.tables.table("parcelBytes");
    for (const key of this.records.keys())
      this.index(new StoredParcel(this.contents, key, this.records.peek(key)!, false));
  }

  get relayedCount(): number {
    return this.relayedByAge.size;
  }

  relayedFrom(sender: number): SendersParcels {
    return this.bySender.get(sender) ?? { parcels: new WorkQueue(), bytes: 0 };
  }

  add(bytes: Uint8Array, label: Label, recipients: number[]): void {
    const key = keyOf(this.context.counters.nextParcel++);
    const record = { ...label, id: parcelId(bytes), size: bytes.length, recipients, takenAtMs: this.context.poweredMs };
    this.records.put(key, record);
    this.contents.put(key, bytes);
    this.index(new StoredParcel(this.contents, key, record, true));
  }

  /** Those of the recipients for whom this very parcel is not here already. */
  lacks(bytes: Uint8Array, recipients: readonly number[]): number[] {
    const held = this.byId.get(parcelId(bytes));
    return recipients.filter((station) => held?.size !== bytes.length || !held.recipients.has(station));
  }

  release(parcel: StoredParcel, station: number): void {
    if (!parcel.recipients.delete(station)) return;
    const { key, record } = parcel;
    for (const agenda of this.agendasOf(parcel)) agenda.remove(station, record.precedence, parcel);
    this.onChange(parcel, station);
    if (parcel.recipients.size > 0) return this.records.put(key, { ...record, recipients: [...parcel.recipients] });
    this.records.delete(key);
    this.contents.delete(key);
    this.all.delete(key);
    if (this.byId.get(record.id) === parcel) this.byId.delete(record.id);
    this.tally(parcel, -1);
  }

  drop(parcel: StoredParcel): void {
    for (const station of [...parcel.recipients]) this.release(parcel, station);
  }

  private agendasOf({ relayed, record }: StoredParcel): WorkQueue<StoredParcel>[] {
    return relayed ? [this.relayed, this.relayedFrom(record.from).parcels] : [this.own];
  }

  private index(parcel: StoredParcel): void {
    this.all.set(parcel.key, parcel);
    this.byId.set(parcel.record.id, parcel);
    this.tally(parcel, 1);
    for (const station of parcel.recipients) {
      for (const agenda of this.agendasOf(parcel)) agenda.add(station, parcel.record.precedence, parcel);
      this.onChange(parcel, station);
    }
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

import { parcelId, type Journey } from "../../../protocol/frame.js";
import { Agenda } from "../agenda.js";
import type { Context } from "../context.js";
import { keyOf, type Table } from "../tables.js";
import type { Parcel } from "../transfer/supply.js";

/** Which places of a stream a parcel speaks of. Custody keeps these for delivery, and does not read them. */
export interface Claim {
  station: number;
  stream: string;
  kind: "body" | "tombstone" | "probe" | "ping";
  first: number;
  count: number;
  /** With `body`: which part of a large one. */
  part: number;
}

interface ParcelRecord {
  id: number;
  size: number;
  precedence: number;
  targets: number[];
  sealedAtMs: number;
  claims: Claim[];
}

export class Held implements Parcel {
  readonly id: number;
  readonly size: number;
  readonly precedence: number;
  readonly targets: Set<number>;
  tried: boolean;

  constructor(
    private readonly context: Context,
    private readonly table: Table<Uint8Array>,
    readonly key: string,
    readonly record: ParcelRecord,
    private loaded?: Uint8Array,
  ) {
    ({ id: this.id, size: this.size, precedence: this.precedence } = record);
    this.targets = new Set(record.targets);
    this.tried = loaded === undefined;
  }

  bytes(): Uint8Array {
    return (this.loaded ??= this.table.need(this.key));
  }

  journey(): Journey {
    return { ageSeconds: Math.floor((this.context.poweredMs - this.record.sealedAtMs) / 1000), hops: 0 };
  }

  claimsOf(station: number): Claim[] {
    return this.record.claims.filter((claim) => claim.station === station);
  }
}

/** Every sealed parcel that a neighbour has yet to take. Links draw only as many as they are about to send. */
export class Custody {
  readonly agenda = new Agenda<Held>();
  bytes = 0;
  count = 0;
  private readonly records: Table<ParcelRecord>;
  private readonly contents: Table<Uint8Array>;
  private readonly byId = new Map<number, Held[]>();

  constructor(private readonly context: Context) {
    this.records = context.tables.table("parcels");
    this.contents = context.tables.table("parcelBytes");
    for (const key of this.records.keys()) this.index(new Held(context, this.contents, key, this.records.need(key)));
  }

  add(bytes: Uint8Array, precedence: number, targets: number[], claims: Claim[]): void {
    const { context } = this;
    const key = keyOf(context.counters.nextParcel++);
    const record = {
      id: parcelId(bytes),
      size: bytes.length,
      precedence,
      targets,
      sealedAtMs: context.poweredMs,
      claims,
    };
    this.records.put(key, record);
    this.contents.put(key, bytes);
    this.index(new Held(context, this.contents, key, record, bytes));
  }

  find(id: number, station: number): Held | undefined {
    return this.byId.get(id)?.find((parcel) => parcel.targets.has(station));
  }

  release(parcel: Held, station: number): void {
    if (!parcel.targets.delete(station)) return;
    this.agenda.remove(station, parcel.precedence, parcel);
    if (parcel.targets.size > 0)
      return this.records.put(parcel.key, { ...parcel.record, targets: [...parcel.targets] });
    this.records.delete(parcel.key);
    this.contents.delete(parcel.key);
    const namesakes = this.byId.get(parcel.id)!.filter((other) => other !== parcel);
    if (namesakes.length > 0) this.byId.set(parcel.id, namesakes);
    else this.byId.delete(parcel.id);
    this.bytes -= parcel.size;
    this.count--;
  }

  private index(parcel: Held): void {
    for (const station of parcel.targets) this.agenda.add(station, parcel.precedence, parcel);
    this.byId.set(parcel.id, [...(this.byId.get(parcel.id) ?? []), parcel]);
    this.bytes += parcel.size;
    this.count++;
  }
}

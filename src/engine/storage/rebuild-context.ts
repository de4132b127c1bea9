import type { Losses } from "../../../protocol/api/types.js";
import type { Work } from "../base/index.js";
import type { Counters } from "./counters.js";
import { mayLack, type DamagedStore } from "./damaged-store.js";
import { decodeRecord, encodeRecord, type TableSpec } from "./table-spec.js";

/** What one module keeps in the store. */
export interface StoredModule {
  tables: Record<string, TableSpec>;
  /** Writes the tables that are not copied, and adds to the counters and the losses. */
  rebuild?(this: void, rebuild: RebuildContext): Work;
}

/** A store that is being rebuilt: records are read from the damaged store, and written once each to a new one. */
export class RebuildContext {
  readonly losses: Losses = { sent: 0, named: [], statuses: 0, received: 0, streams: 0, parcels: 0, listeners: [] };

  constructor(
    private readonly damaged: DamagedStore,
    private readonly write: (key: string, value: Uint8Array) => void,
    readonly counters: Counters,
    readonly self: number,
    readonly wallMs: number,
  ) {}

  get<Value>(table: TableSpec<Value>, key: string): Value | undefined {
    const bytes = this.damaged.get(table.prefix + key);
    return bytes && decodeRecord(table, bytes);
  }

  has(table: TableSpec, key: string): boolean {
    return this.damaged.get(table.prefix + key) !== undefined;
  }

  *scan<Value>(table: TableSpec<Value>, within = ""): Generator<[key: string, value: Value]> {
    for (const [key, bytes] of this.damaged.scan(table.prefix + within))
      yield [key.slice(1), decodeRecord(table, bytes)];
  }

  /** Whether a record whose key begins with `within` may have been lost. */
  mayLack(table: TableSpec, within = ""): boolean {
    return mayLack(this.damaged, table.prefix + within);
  }

  /** Whether the record is missing, and may have been lost to the damage. */
  hasLost(table: TableSpec, key: string): boolean {
    return !this.has(table, key) && this.mayLack(table, key);
  }

  put<Value>(table: TableSpec<Value>, key: string, value: NoInfer<Value>): void {
    this.write(table.prefix + key, encodeRecord(table, value));
  }

  /** Copies all of these records, or none if one is missing. Returns whether it did. */
  copyAll(table: TableSpec, keys: string[]): boolean {
    const records = keys.map((key) => this.damaged.get(table.prefix + key));
    if (!records.every((bytes) => bytes !== undefined)) return false;
    records.forEach((bytes, at) => this.write(table.prefix + keys[at]!, bytes));
    return true;
  }

  /** Raises a counter to at least `min`, in case it was lost or is behind. */
  raise(counter: Exclude<keyof Counters, "idsLostAtMs" | "swept" | "era" | "forgedUnder">, min: number): void {
    this.counters[counter] = Math.max(this.counters[counter], min);
  }
}

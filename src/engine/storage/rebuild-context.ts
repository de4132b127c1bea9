import type { Losses } from "../../../protocol/api/types.js";
import type { Counters } from "../base/index.js";
import { codec, PREFIXES, type TableName } from "./table.js";

/** Records may be missing between these two keys, which are themselves whole. */
export type Gap = [after: string, before: string];

/** What can be read of a store. Each record is as it was last committed. */
export interface DamagedStore {
  readonly gaps: readonly Gap[];
  get(key: string): Uint8Array | undefined;
  /** In the order of their keys. */
  scan(prefix: string): Iterable<[key: string, value: Uint8Array]>;
}

/** Whether a record whose key starts so may have been lost. */
export const mayLack = ({ gaps }: DamagedStore, start: string): boolean =>
  gaps.some(([after, before]) => start < before && after < `${start}\x7f`);

/** Long work. It yields often, so that its caller can let other things run. */
export type Work<Result = void> = Generator<void, Result, void>;

/** The tables of a store that is being rebuilt: read from the remains, written once each to a new store. */
export class RebuildContext {
  readonly losses: Losses = { sent: 0, named: [], statuses: 0, received: 0, streams: 0, parcels: 0, listeners: [] };

  constructor(
    private readonly remains: DamagedStore,
    private readonly write: (key: string, value: Uint8Array) => void,
    readonly counters: Counters,
  ) {}

  get<Value>(table: TableName, key: string): Value | undefined {
    const bytes = this.bytes(table, key);
    return bytes && (codec.decode(bytes) as Value);
  }

  bytes(table: TableName, key: string): Uint8Array | undefined {
    return this.remains.get(PREFIXES[table] + key);
  }

  *scan<Value>(table: TableName, within = ""): Generator<[key: string, value: Value, bytes: Uint8Array]> {
    for (const [key, bytes] of this.remains.scan(PREFIXES[table] + within))
      yield [key.slice(1), codec.decode(bytes) as Value, bytes];
  }

  mayLack(table: TableName, within = ""): boolean {
    return mayLack(this.remains, PREFIXES[table] + within);
  }

  put(table: TableName, key: string, value: unknown): void {
    this.keep(table, key, codec.encode(value));
  }

  keep(table: TableName, key: string, bytes: Uint8Array): void {
    this.write(PREFIXES[table] + key, bytes);
  }

  /** A counter that was lost, or is behind, must be at least this. */
  reach(counter: Exclude<keyof Counters, "idsLostAtMs" | "swept">, least: number): void {
    this.counters[counter] = Math.max(this.counters[counter], least);
  }
}

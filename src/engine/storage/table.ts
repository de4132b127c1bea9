import { END } from "./keys.js";
import type { Tx } from "./store.js";
import { decodeRecord, encodeRecord, type TableSpec } from "./table-spec.js";

/** Small records that were just written stay decoded, since a message changes in several steps in a row. */
const RECENT = { recordBytes: 2048, generationBytes: 1024 * 1024, minBytes: 256 };

/** One record refers to another that is not there. */
export class MissingRecord extends Error {
  constructor(key: string) {
    super(`the store lacks record ${key}`);
  }
}

/** Records by key. A step decodes each record once and writes it once. A change is saved only by `put`. */
export class Table<Value> {
  private readonly cache = new Map<string, Value | undefined>();
  private readonly dirty = new Set<string>();
  private recent = new Map<string, Value>();
  private older = new Map<string, Value>();
  private recentBytes = 0;

  constructor(
    private readonly transaction: Transaction,
    private readonly spec: TableSpec<Value>,
  ) {}

  get(key: string): Value | undefined {
    if (this.cache.has(key)) return this.cache.get(key);
    const value = this.peek(key);
    this.keep(key, value);
    return value;
  }

  /** Returns a record that another record refers to, and throws if it is missing. */
  need(key: string): Value {
    const value = this.get(key);
    if (value === undefined) throw new MissingRecord(this.spec.prefix + key);
    return value;
  }

  put(key: string, value: Value): void {
    this.keep(key, value);
    this.dirty.add(key);
  }

  delete(key: string): void {
    this.keep(key, undefined);
    this.dirty.add(key);
  }

  /** Up to `limit` keys that start with `within`, in order, from `within + from` on. */
  keys(within = "", limit = Infinity, from = ""): string[] {
    this.write();
    const start = this.spec.prefix + within;
    return this.transaction.tx.keys(start + from, start + END, limit).map((key) => key.slice(1));
  }

  /** Returns the records whose keys start with `within`, in order. Do not change them. */
  entries(within = ""): [key: string, value: Value][] {
    return this.keys(within).map((key) => [key, this.peek(key)!]);
  }

  /** Yields the keys that start with `within`. They are read a page at a time, so that long work can pause. */
  *walk(within = "", pageKeys = 256, from = ""): Generator<string> {
    let page = this.keys(within, pageKeys, from);
    while (page.length > 0) {
      yield* page;
      page = this.keys(within, pageKeys, `${page.at(-1)!.slice(within.length)} `);
    }
  }

  keyBefore(key: string): string | undefined {
    this.write();
    return this.transaction.tx.keys(this.spec.prefix, this.spec.prefix + key, 1, true)[0]?.slice(1);
  }

  /** Reads a record without caching it for the rest of the step. Do not change it. */
  peek(key: string): Value | undefined {
    if (this.cache.has(key)) return this.cache.get(key);
    const kept = this.recent.get(key) ?? this.older.get(key);
    if (kept !== undefined) return kept;
    const bytes = this.transaction.tx.get(this.spec.prefix + key);
    return bytes && decodeRecord(this.spec, bytes);
  }

  write(): void {
    if (this.dirty.size === 0) return;
    for (const key of this.dirty) {
      const value = this.cache.get(key);
      this.recent.delete(key);
      this.older.delete(key);
      if (value === undefined) this.transaction.tx.delete(this.spec.prefix + key);
      else this.store(key, value);
      this.transaction.isWritten = true;
    }
    this.dirty.clear();
  }

  endStep(): void {
    if (this.cache.size > 0) this.cache.clear();
  }

  private keep(key: string, value: Value | undefined): void {
    if (this.cache.size === 0) this.transaction.used.add(this);
    this.cache.set(key, value);
  }

  private store(key: string, value: Value): void {
    const bytes = encodeRecord(this.spec, value);
    this.transaction.tx.put(this.spec.prefix + key, bytes);
    // A number or a flag is cheaper to read again than to cache.
    if (typeof value !== "object") return;
    // A cached view of a large body would keep the whole body in memory.
    if (bytes.length > RECENT.recordBytes || (value instanceof Uint8Array && value.buffer.byteLength > 65_536)) return;
    this.recent.set(key, value);
    this.recentBytes += Math.max(bytes.length, RECENT.minBytes);
    if (this.recentBytes < RECENT.generationBytes) return;
    [this.older, this.recent, this.recentBytes] = [this.recent, new Map<string, Value>(), 0];
  }
}

/** The present step's transaction, which all tables share. */
export interface Transaction {
  tx: Tx;
  isWritten: boolean;
  /** The tables that have something to write or to free at the end of the step. */
  used: Set<Pick<Table<unknown>, "write" | "endStep">>;
}

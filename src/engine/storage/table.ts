import { END } from "./keys.js";
import type { Tx } from "./store.js";
import { decodeRecord, encodeRecord, type TableSpec } from "./table-spec.js";

/** A message is touched in several steps in a row, so small records that were just written are kept decoded. */
const RECENT = { recordBytes: 2048, generationBytes: 1024 * 1024, minBytes: 256 };

const PAGE_KEYS = 256;

/** One record refers to another that is not there. */
export class MissingRecord extends Error {}

/** Records by key. Within a step each is decoded once and written once: call `put` again after changing one. */
export class Table<Value> {
  private readonly cache = new Map<string, Value | undefined>();
  private readonly dirty = new Set<string>();
  private recent = new Map<string, Value>();
  private older = new Map<string, Value>();
  private recentBytes = 0;

  constructor(
    private readonly step: Transaction,
    private readonly spec: TableSpec<Value>,
  ) {}

  get(key: string): Value | undefined {
    if (this.cache.has(key)) return this.cache.get(key);
    const value = this.peek(key);
    this.cache.set(key, value);
    return value;
  }

  /** For a record that another record refers to. */
  need(key: string): Value {
    const value = this.get(key);
    if (value === undefined) throw new MissingRecord(`the store lacks record ${this.spec.prefix}${key}`);
    return value;
  }

  put(key: string, value: Value): void {
    this.cache.set(key, value);
    this.dirty.add(key);
  }

  delete(key: string): void {
    this.cache.set(key, undefined);
    this.dirty.add(key);
  }

  /** Up to `limit` keys that start with `within`, in order, from `within + from` on. */
  keys(within = "", limit = Infinity, from = ""): string[] {
    this.write();
    const start = this.spec.prefix + within;
    return this.step.tx.keys(start + from, start + END, limit).map((key) => key.slice(1));
  }

  /** The records whose keys start with `within`, in order. Only for reading. */
  entries(within = ""): [key: string, value: Value][] {
    return this.keys(within).map((key) => [key, this.peek(key)!]);
  }

  /** Every key, read a page at a time, so that long work can pause between them. */
  *walk(): Generator<string> {
    for (let page = this.keys("", PAGE_KEYS); page.length > 0; page = this.keys("", PAGE_KEYS, `${page.at(-1)} `))
      yield* page;
  }

  /** The keys before `key`, the last first. */
  keysBefore(key: string, limit: number): string[] {
    this.write();
    return this.step.tx.keys(this.spec.prefix, this.spec.prefix + key, limit, true).map((each) => each.slice(1));
  }

  /** Reads without keeping the record for the rest of the step. Only for reading. */
  peek(key: string): Value | undefined {
    if (this.cache.has(key)) return this.cache.get(key);
    const kept = this.recent.get(key) ?? this.older.get(key);
    if (kept !== undefined) return kept;
    const bytes = this.step.tx.get(this.spec.prefix + key);
    return bytes && decodeRecord(this.spec, bytes);
  }

  write(): void {
    if (this.dirty.size === 0) return;
    for (const key of this.dirty) {
      const value = this.cache.get(key);
      this.recent.delete(key);
      this.older.delete(key);
      if (value === undefined) this.step.tx.delete(this.spec.prefix + key);
      else this.store(key, value);
      this.step.isWritten = true;
    }
    this.dirty.clear();
  }

  endStep(): void {
    if (this.cache.size > 0) this.cache.clear();
  }

  private store(key: string, value: Value): void {
    const bytes = encodeRecord(this.spec, value);
    this.step.tx.put(this.spec.prefix + key, bytes);
    // A view would keep the whole of a large body alive.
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
}

import { BoundedMap } from "../../common/bounded-map.js";
import type { DamagedStore, Gap, NewStore } from "./damaged-store.js";
import { END, numberOf } from "./keys.js";
import { BUNDLE_RECORDS, isSmallRecord, NUMBER_DIGITS, packBundled, unbundle } from "./numbered-table.js";
import { codec, decodeRecord, encodeRecord, type TableSpec } from "./table-spec.js";

const MAX_CACHED_BUNDLES = 256;

/** Returns the table that a key belongs to, if that table is kept in bundles. */
const bundledTable = (tables: readonly TableSpec[], key: string): TableSpec | undefined =>
  tables.find(({ prefix, scopeLength }) => prefix === key[0] && scopeLength !== undefined);

/** The length of a bundle's key, with its table's prefix. */
const keyLength = ({ scopeLength = 0 }: TableSpec): number => scopeLength + NUMBER_DIGITS;

/** Reads a store as if each record were stored under its own key, and none in a bundle. */
export class Unbundled implements DamagedStore {
  private readonly opened = new BoundedMap<string, Map<string, Uint8Array>>(MAX_CACHED_BUNDLES);
  private widened: Gap[] = [];

  constructor(
    private readonly stored: DamagedStore,
    private readonly tables: readonly TableSpec[],
  ) {}

  /** A lost bundle may have had records after the lone record that ends a gap, so the gap is widened past them. */
  get gaps(): Gap[] {
    const { gaps } = this.stored;
    if (this.widened.length !== gaps.length) {
      // eslint-disable-next-line no-restricted-syntax -- Only a cache.
      this.widened = gaps.map(([after, before]) => {
        const table = bundledTable(this.tables, before);
        const isLoneRecord = table && before.length > keyLength(table);
        return [after, isLoneRecord ? before.slice(0, keyLength(table)) + END : before];
      });
    }
    return this.widened;
  }

  get(key: string): Uint8Array | undefined {
    const table = bundledTable(this.tables, key);
    if (!table) return this.stored.get(key);
    const bundleKey = key.slice(0, -1);
    const members = this.opened.get(bundleKey) ?? membersOf(table, bundleKey, this.stored.get(bundleKey));
    this.opened.set(bundleKey, members);
    return members.get(key) ?? this.stored.get(key);
  }

  *scan(prefix: string): Generator<[string, Uint8Array]> {
    const table = bundledTable(this.tables, prefix);
    let waiting: [string, Uint8Array][] = [];
    for (const [key, bytes] of this.stored.scan(prefix)) {
      while (waiting[0] && waiting[0][0] < key) yield waiting.shift()!;
      if (table && key.length === keyLength(table)) waiting = [...membersOf(table, key, bytes)];
      else yield [key, bytes];
    }
    yield* waiting;
  }
}

function membersOf(table: TableSpec, key: string, bytes: Uint8Array | undefined): Map<string, Uint8Array> {
  const members = bytes ? [...unbundle(table, bytes)] : [];
  return new Map(members.map(([at, value]) => [key + at.toString(16), Buffer.from(encodeRecord(table, value))]));
}

/** Takes each record of a new store once, in any order, and writes the small ones in bundles. */
export class Bundler {
  private readonly open = new Map<string, unknown[]>();
  private readonly written = new Set<string>();

  constructor(
    private readonly store: NewStore,
    private readonly tables: readonly TableSpec[],
  ) {}

  put(key: string, bytes: Uint8Array): void {
    const table = bundledTable(this.tables, key);
    const value = table && decodeRecord(table, Buffer.from(bytes));
    if (!table || !isSmallRecord(table, value)) return this.store.put(key, bytes);
    const bundleKey = key.slice(0, -1);
    const packed = this.open.get(bundleKey) ?? this.reopen(bundleKey);
    packed[numberOf(key.slice(-1))] = packBundled(table, value);
    this.open.set(bundleKey, packed);
    if (this.open.size > MAX_CACHED_BUNDLES) this.finish();
  }

  finish(): void {
    for (const [key, packed] of this.open) {
      this.store.put(key, codec.encode(packed));
      this.written.add(key);
    }
    this.open.clear();
  }

  private reopen(key: string): unknown[] {
    if (this.written.has(key)) return codec.decode(this.store.get(key)!) as unknown[];
    return new Array<unknown>(BUNDLE_RECORDS).fill(undefined);
  }
}

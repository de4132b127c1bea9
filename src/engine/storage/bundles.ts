import { dropOldest } from "../base/index.js";
import { BUNDLINGS } from "../outbox/index.js";
import { BUNDLE_RECORDS, NUMBER_DIGITS, unbundle, type Bundling } from "./bundled-table.js";
import type { DamagedStore, Gap } from "./rebuild-context.js";
import { codec, END, numberOf, PREFIXES } from "./table.js";

const BUNDLES_KEPT = 256;

const BY_PREFIX = new Map<string, Bundling<unknown>>(
  Object.values(BUNDLINGS).map((bundling) => [PREFIXES[bundling.name], bundling]),
);

/** Of a bundle's key, with its table's prefix. */
const keyLength = ({ scopeLength }: Bundling<unknown>): number => scopeLength + NUMBER_DIGITS;

/** A store's records as if each lay alone. */
export class Unbundled implements DamagedStore {
  private readonly opened = new Map<string, Map<string, Uint8Array>>();
  private widened: Gap[] = [];

  constructor(private readonly stored: DamagedStore) {}

  /** A bundle's key sorts before the lone records among its numbers, so a gap that ends at one goes on past them. */
  get gaps(): Gap[] {
    const { gaps } = this.stored;
    if (this.widened.length !== gaps.length) {
      this.widened = gaps.map(([after, before]) => {
        const bundling = BY_PREFIX.get(before[0]!);
        const isAmong = bundling && before.length > keyLength(bundling);
        return [after, isAmong ? before.slice(0, keyLength(bundling)) + END : before];
      });
    }
    return this.widened;
  }

  get(key: string): Uint8Array | undefined {
    const bundling = BY_PREFIX.get(key[0]!);
    if (!bundling) return this.stored.get(key);
    const bundleKey = key.slice(0, -1);
    const members = this.opened.get(bundleKey) ?? membersOf(bundling, bundleKey, this.stored.get(bundleKey));
    dropOldest(this.opened.set(bundleKey, members), BUNDLES_KEPT);
    return members.get(key) ?? this.stored.get(key);
  }

  *scan(prefix: string): Generator<[string, Uint8Array]> {
    const bundling = BY_PREFIX.get(prefix[0]!);
    let waiting: [string, Uint8Array][] = [];
    for (const [key, bytes] of this.stored.scan(prefix)) {
      while (waiting[0] && waiting[0][0] < key) yield waiting.shift()!;
      if (bundling && key.length === keyLength(bundling)) waiting = [...membersOf(bundling, key, bytes)];
      else yield [key, bytes];
    }
    yield* waiting;
  }
}

function membersOf(bundling: Bundling<unknown>, key: string, bytes: Uint8Array | undefined): Map<string, Uint8Array> {
  const members = bytes ? [...unbundle(bundling, bytes)] : [];
  return new Map(members.map(([at, value]) => [key + at.toString(16), Buffer.from(codec.encode(value))]));
}

/** Takes each record of a new store once, in any order, and writes the small ones in bundles. */
export class Bundler {
  private readonly open = new Map<string, unknown[]>();
  private readonly written = new Set<string>();

  constructor(private readonly store: Pick<DamagedStore, "get"> & { put(key: string, value: Uint8Array): void }) {}

  put(key: string, bytes: Uint8Array): void {
    const bundling = BY_PREFIX.get(key[0]!);
    const value: unknown = bundling && codec.decode(Buffer.from(bytes));
    if (!bundling?.isSmall(value)) return this.store.put(key, bytes);
    const bundleKey = key.slice(0, -1);
    const packed = this.open.get(bundleKey) ?? this.reopen(bundleKey);
    packed[numberOf(key.slice(-1))] = bundling.form.pack(value);
    if (this.open.set(bundleKey, packed).size > BUNDLES_KEPT) this.finish();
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

import { END, keyOf, numberOf } from "./keys.js";
import { codec, type TableSpec } from "./table-spec.js";
import { MissingRecord, Table, type Transaction } from "./table.js";

/** A bundle's key is that of its records without their last hexadecimal digit. */
export const BUNDLE_RECORDS = 16;
export const NUMBER_DIGITS = 12;
/** A record with more than about this in it lies alone, or it would be written again whenever a neighbour is. */
const SMALL_BYTES = 640;
/** A message is touched in several steps in a row. The limit in steps frees a quiet station's memory. */
const KEPT = { bundles: 320, steps: 1024 };

const bundleKey = (scope: string, first: number): string => scope + keyOf(first / BUNDLE_RECORDS, NUMBER_DIGITS - 1);

export const isSmallRecord = <Value,>(spec: TableSpec<Value>, value: Value): boolean =>
  (spec.sizeOf?.(value) ?? 0) <= SMALL_BYTES;

export interface Numbered<Value> {
  scope: string;
  number: number;
  value: Value;
}

interface Bundle<Value> {
  key: string;
  scope: string;
  first: number;
  values: (Value | undefined)[];
  /** A bit for each of its numbers whose record lies alone. */
  aloneBits: number;
  isDirty: boolean;
  usedInStep: number;
}

/**
 * Records by number, for the tables that every message touches. Small neighbours share one record of the store, so a
 * busy step encrypts and writes a sixteenth as many. Any record may instead lie alone under its own key, as all did in
 * format 1. Call `put` again after changing one.
 */
export class NumberedTable<Value> {
  private readonly prefix: string;
  private readonly alone: Table<Value>;
  /** The least recently used comes first. */
  private readonly bundles = new Map<string, Bundle<Value>>();
  private readonly dirty: Bundle<Value>[] = [];
  private latest: Bundle<Value> | undefined;
  private step = 0;
  /** Between these two keys the store has only what is in `bundles`. So new numbers, which come in rows, need no search. */
  private empty = { after: "", before: "" };

  constructor(
    private readonly transaction: Transaction,
    private readonly spec: TableSpec<Value>,
  ) {
    this.prefix = spec.prefix;
    this.alone = new Table(transaction, spec);
  }

  get(number: number, scope = ""): Value | undefined {
    const bundle = this.bundleOf(number, scope);
    const at = number - bundle.first;
    return bundle.aloneBits & (1 << at) ? this.alone.get(scope + keyOf(number)) : bundle.values[at];
  }

  /** For a record that another record refers to. */
  need(number: number, scope = ""): Value {
    const value = this.get(number, scope);
    if (value === undefined) throw new MissingRecord(`the store lacks record ${this.prefix}${scope}${keyOf(number)}`);
    return value;
  }

  put(number: number, value: Value | undefined, scope = ""): void {
    const bundle = this.bundleOf(number, scope);
    const at = number - bundle.first;
    const isAlone = value !== undefined && !isSmallRecord(this.spec, value);
    if (isAlone) this.alone.put(scope + keyOf(number), value);
    else if (bundle.aloneBits & (1 << at)) this.alone.delete(scope + keyOf(number));
    bundle.aloneBits = isAlone ? bundle.aloneBits | (1 << at) : bundle.aloneBits & ~(1 << at);
    const bundled = isAlone ? undefined : value;
    if (bundled === undefined && bundle.values[at] === undefined) return;
    bundle.values[at] = bundled;
    if (!bundle.isDirty) this.dirty.push(bundle);
    bundle.isDirty = true;
  }

  delete(number: number, scope = ""): void {
    this.put(number, undefined, scope);
  }

  /** The records after this one in order, on through the later scopes. Only for reading. */
  after(number: number, scope = ""): Generator<Numbered<Value>> {
    return this.walk(number, scope, false);
  }

  /** Those before it, the last first. */
  before(number: number, scope = ""): Generator<Numbered<Value>> {
    return this.walk(number, scope, true);
  }

  write(): void {
    this.alone.write();
    for (let bundle; (bundle = this.dirty.pop()); bundle.isDirty = false) {
      const key = this.prefix + bundle.key;
      const packed = bundle.values.map((value) => (value === undefined ? value : packBundled(this.spec, value)));
      if (packed.some((each) => each !== undefined)) this.transaction.tx.put(key, codec.encode(packed));
      else this.transaction.tx.delete(key);
      this.transaction.isWritten = true;
    }
  }

  endStep(): void {
    const { bundles } = this;
    this.alone.endStep();
    this.latest = undefined;
    if (++this.step % 64 !== 0 && bundles.size <= KEPT.bundles) return;
    for (const { key, usedInStep } of bundles.values()) {
      if (bundles.size <= KEPT.bundles && usedInStep + KEPT.steps > this.step) break;
      bundles.delete(key);
      const start = this.prefix + key;
      if (start >= this.empty.after && start < this.empty.before) this.empty.before = start;
    }
  }

  private *walk(from: number, fromScope: string, backwards: boolean): Generator<Numbered<Value>> {
    let bundle: Bundle<Value> | undefined = this.bundleOf(Math.max(from, 0), fromScope);
    const direction = backwards ? -1 : 1;
    for (let at = from - bundle.first + direction; bundle; at = backwards ? BUNDLE_RECORDS - 1 : 0) {
      const { scope, first, values }: Bundle<Value> = bundle;
      for (; at >= 0 && at < BUNDLE_RECORDS; at += direction) {
        const number = first + at;
        const value = bundle.aloneBits & (1 << at) ? this.alone.peek(scope + keyOf(number)) : values[at];
        if (value !== undefined) yield { scope, number, value };
      }
      bundle = this.nextTo(bundle, backwards);
    }
  }

  private nextTo(bundle: Bundle<Value>, backwards: boolean): Bundle<Value> | undefined {
    const { scopeLength = 0 } = this.spec;
    const first = bundle.first + (backwards ? -BUNDLE_RECORDS : BUNDLE_RECORDS);
    if (this.bundles.get(bundleKey(bundle.scope, first))?.first === first) return this.bundleOf(first, bundle.scope);
    this.write();
    const [key] = backwards ? this.alone.keysBefore(bundle.key, 1) : this.alone.keys("", 1, bundle.key + END);
    if (key === undefined) return undefined;
    const index = numberOf(key.slice(scopeLength, bundle.key.length));
    return this.bundleOf(index * BUNDLE_RECORDS, key.slice(0, scopeLength));
  }

  private bundleOf(number: number, scope: string): Bundle<Value> {
    const first = number - (number % BUNDLE_RECORDS);
    if (this.latest?.first === first && this.latest.scope === scope) return this.latest;
    const key = bundleKey(scope, first);
    const bundle = this.bundles.get(key) ?? this.load(key, scope, first);
    if (bundle.usedInStep !== this.step) {
      this.bundles.delete(key);
      this.bundles.set(key, bundle);
      bundle.usedInStep = this.step;
    }
    return (this.latest = bundle);
  }

  private load(key: string, scope: string, first: number): Bundle<Value> {
    const { tx } = this.transaction;
    const start = this.prefix + key;
    const values = new Array<Value | undefined>(BUNDLE_RECORDS).fill(undefined);
    let aloneBits = 0;
    for (const stored of this.storedKeys(start)) {
      if (stored !== start) aloneBits |= 1 << numberOf(stored.slice(-1));
      else for (const [at, value] of unbundle(this.spec, tx.get(start)!)) values[at] = value;
    }
    return { key, scope, first, values, aloneBits, isDirty: false, usedInStep: -1 };
  }

  /** For a bundle that is being loaded, which `empty` then begins after. */
  private storedKeys(start: string): string[] {
    const { tx } = this.transaction;
    const end = start + END;
    if (start < this.empty.after || end > this.empty.before) {
      const [next = this.prefix + END] = tx.keys(start, this.prefix + END, 1);
      if (next < end) return tx.keys(start, end, BUNDLE_RECORDS + 1);
      this.empty.before = next;
    }
    this.empty.after = end;
    return [];
  }
}

/** The records that a stored bundle has, each with its position. */
export function* unbundle<Value>({ layout }: TableSpec<Value>, bytes: Uint8Array): Generator<[number, Value]> {
  for (const [at, packed] of (codec.decode(bytes) as unknown[]).entries())
    if (packed !== undefined) yield [at, layout ? layout.unpack(packed) : (packed as Value)];
}

export const packBundled = <Value,>({ layout }: TableSpec<Value>, value: Value): unknown =>
  layout ? layout.pack(value, true) : value;

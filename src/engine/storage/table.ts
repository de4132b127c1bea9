import { Encoder } from "cbor-x/index-no-eval";
import type { Tx } from "./store.js";

/** Each table's key prefix. A capital letter makes its values secret (see `Tx`). One module writes each. */
export const PREFIXES = {
  counters: "c",
  pastRuns: "u",
  peers: "p",
  locations: "y",
  residents: "R",
  sourceLanes: "1",
  listenerStreams: "2",
  fill: "F",
  reconciled: "v",
  formerNames: "x",
  airtime: "a",
  slices: "s",
  parcels: "h",
  parcelBytes: "b",
  messages: "M",
  bodies: "B",
  sendKeys: "k",
  expiries: "e",
  changes: "w",
  settled: "z",
  retained: "r",
  outStreams: "o",
  outRanges: "q",
  slots: "n",
  inStreams: "i",
  openInStreams: "j",
  inRanges: "g",
  backlogs: "t",
  arrivals: "A",
  arrivalParts: "P",
  details: "D",
  ids: "d",
  idLog: "l",
  pastIds: "3",
  forgotten: "4",
  evictionQueues: "5",
} as const;
export type TableName = keyof typeof PREFIXES;

export const codec = new Encoder({
  useRecords: false,
  mapsAsObjects: true,
  tagUint8Array: false,
  variableMapSize: true,
});
/** Sorts after every key. */
export const END = "\x7f";

const HEX = Array.from({ length: 4096 }, (_, value) => value.toString(16).padStart(3, "0"));

/** A number below 2^48 as part of a key: fixed width, so that keys sort as the numbers do. */
export function keyOf(number: number, digits = 12): string {
  if (digits === 3) return HEX[number & 4095]!;
  const high = Math.floor(number / 2 ** 24);
  const low = number % 2 ** 24;
  return (HEX[high >> 12]! + HEX[high & 4095]! + HEX[low >> 12]! + HEX[low & 4095]!).slice(12 - digits);
}

export const numberOf = (key: string): number => parseInt(key, 16);

/** A message is touched in several steps in a row, so small records that were just written are kept decoded. */
const RECENT = { recordBytes: 2048, generationBytes: 1024 * 1024, leastBytes: 256 };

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
    private readonly tables: Tables,
    private readonly prefix: string,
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
    if (value === undefined) throw new MissingRecord(`the store lacks record ${this.prefix}${key}`);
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
    const start = this.prefix + within;
    return this.tables.tx.keys(start + from, start + END, limit).map((key) => key.slice(1));
  }

  /** Every key, read a page at a time, so that long work can pause between them. */
  *walk(): Generator<string> {
    for (let page = this.keys("", PAGE_KEYS); page.length > 0; page = this.keys("", PAGE_KEYS, `${page.at(-1)} `))
      yield* page;
  }

  /** The keys before `key`, the last first. */
  keysBefore(key: string, limit: number): string[] {
    this.write();
    return this.tables.tx.keys(this.prefix, this.prefix + key, limit, true).map((each) => each.slice(1));
  }

  /** Reads without keeping the record for the rest of the step. Only for reading. */
  peek(key: string): Value | undefined {
    if (this.cache.has(key)) return this.cache.get(key);
    const kept = this.recent.get(key) ?? this.older.get(key);
    if (kept !== undefined) return kept;
    const bytes = this.tables.tx.get(this.prefix + key);
    return bytes && (codec.decode(bytes) as Value);
  }

  write(): void {
    if (this.dirty.size === 0) return;
    for (const key of this.dirty) {
      const value = this.cache.get(key);
      this.recent.delete(key);
      this.older.delete(key);
      if (value === undefined) this.tables.tx.delete(this.prefix + key);
      else this.store(key, value);
      this.tables.written = true;
    }
    this.dirty.clear();
  }

  forget(): void {
    if (this.cache.size > 0) this.cache.clear();
  }

  private store(key: string, value: Value): void {
    const bytes = codec.encode(value);
    this.tables.tx.put(this.prefix + key, bytes);
    // A view would keep the whole of a large body alive.
    if (bytes.length > RECENT.recordBytes || (value instanceof Uint8Array && value.buffer.byteLength > 65_536)) return;
    this.recent.set(key, value);
    this.recentBytes += Math.max(bytes.length, RECENT.leastBytes);
    if (this.recentBytes < RECENT.generationBytes) return;
    [this.older, this.recent, this.recentBytes] = [this.recent, new Map<string, Value>(), 0];
  }
}

/** The engine's tables, on the transaction of the present step. */
export class Tables {
  tx!: Tx;
  written = false;
  private readonly open: Pick<Table<unknown>, "write" | "forget">[] = [];

  table<Value>(name: TableName): Table<Value> {
    const table = new Table<Value>(this, PREFIXES[name]);
    this.add(table);
    return table;
  }

  add(table: (typeof this.open)[number]): void {
    this.open.push(table);
  }

  begin(tx: Tx): void {
    this.tx = tx;
    this.written = false;
  }

  flush(): void {
    for (const table of this.open) {
      table.write();
      table.forget();
    }
  }
}

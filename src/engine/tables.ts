import { Encoder } from "cbor-x/index-no-eval";
import type { Tx } from "./store.js";

/** Each table's key prefix. A capital letter makes its values secret (see `Tx`). One module writes each. */
const PREFIXES = {
  counters: "c",
  pastRuns: "u",
  peers: "p",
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
  arrivals: "A",
  arrivalParts: "P",
  details: "D",
  ids: "d",
  idLog: "l",
} as const;

const codec = new Encoder({ useRecords: false, mapsAsObjects: true, tagUint8Array: false, variableMapSize: true });
/** Sorts after every key. */
const END = "\x7f";

/** A number as part of a key: fixed width, so that keys sort as the numbers do. */
export const keyOf = (number: number, digits = 12): string => number.toString(16).padStart(digits, "0");
export const numberOf = (key: string): number => parseInt(key, 16);

/** Records by key. Within a step each is decoded once and written once: call `put` again after changing one. */
export class Table<Value> {
  private readonly cache = new Map<string, Value | undefined>();
  private readonly dirty = new Set<string>();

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
    if (value === undefined) throw new Error(`the store lacks record ${this.prefix}${key}`);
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

  /** The keys after `key`. */
  keysAfter(key: string | undefined, limit: number): string[] {
    return this.keys("", limit, key === undefined ? "" : `${key} `);
  }

  /** Reads without keeping the record for the rest of the step. Only for reading. */
  peek(key: string): Value | undefined {
    if (this.cache.has(key)) return this.cache.get(key);
    const bytes = this.tables.tx.get(this.prefix + key);
    return bytes && (codec.decode(bytes) as Value);
  }

  write(): void {
    for (const key of this.dirty) {
      const value = this.cache.get(key);
      if (value === undefined) this.tables.tx.delete(this.prefix + key);
      else this.tables.tx.put(this.prefix + key, codec.encode(value));
      this.tables.written = true;
    }
    this.dirty.clear();
  }

  forget(): void {
    this.cache.clear();
  }
}

/** The engine's tables, on the transaction of the present step. */
export class Tables {
  tx!: Tx;
  written = false;
  private readonly open: Table<unknown>[] = [];

  table<Value>(name: keyof typeof PREFIXES): Table<Value> {
    const table = new Table<Value>(this, PREFIXES[name]);
    this.open.push(table);
    return table;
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

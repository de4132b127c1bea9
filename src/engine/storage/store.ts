/**
 * The version of what the engine keeps in its tables. Format 2 added bundles, format 3 evicts finished streams,
 * format 4 has parcels of wire version 2, and format 5 has applications, headers and the journal.
 */
export const STORE_FORMAT = 5;

/** Whether this release reads the format. Each earlier format is a special case of the present one. */
export const isReadableFormat = (format: string | undefined): boolean =>
  /^[1-9]$/.test(format ?? "") && Number(format) <= STORE_FORMAT;

/**
 * One transaction on an ordered map. Keys are printable ASCII, and reads see this transaction's writes.
 * A value under a key that starts with a capital letter is secret: a store on disk encrypts it.
 */
export interface Tx {
  get(key: string): Uint8Array | undefined;
  put(key: string, value: Uint8Array): void;
  delete(key: string): void;
  /** Up to `limit` keys in order, from `start` up to but not including `end`. `backwards` begins with the last. */
  keys(start: string, end: string, limit: number, backwards?: boolean): string[];
}

export interface Store {
  /** Resolves once the work is durable. A throw rolls the work back. Only one transaction runs at a time. */
  transact<T>(work: (tx: Tx) => T): Promise<T>;
  /** For a store on disk: the size of its file, plus the free space that it could grow into. */
  diskBytes?(): number;
  /** What its records really take, if its pages are larger than `footprint` reckons with. Otherwise 0. */
  pagedBytes?(): number;
}

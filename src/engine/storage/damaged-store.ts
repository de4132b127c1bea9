import { END } from "./keys.js";
import type { Tx } from "./store.js";

/** Records may be missing between these two keys, which are themselves whole. */
export type Gap = [after: string, before: string];

/** What can be read of a store. Each record is as it was last committed. */
export interface DamagedStore {
  readonly gaps: readonly Gap[];
  get(key: string): Uint8Array | undefined;
  /** Yields the records whose keys start with `prefix`, in the order of their keys. */
  scan(prefix: string): Iterable<[key: string, value: Uint8Array]>;
}

/** Whether a record whose key begins with `start` may have been lost. */
export const mayLack = ({ gaps }: DamagedStore, start: string): boolean =>
  gaps.some(([after, before]) => start < before && after < start + END);

/** A store that is being filled, before any engine has opened it. */
export type NewStore = Pick<Tx, "get" | "put">;

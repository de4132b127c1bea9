import type { Store, Tx } from "../engine/storage/index.js";
import { firstIndex } from "./first-index.js";

/** A store's committed contents at one moment. */
export type Snapshot = ReadonlyMap<string, Uint8Array>;

/** Work that has run but is not yet durable. */
export interface Staged<T> {
  result: T;
  writes: boolean;
  commit(): void;
  rollBack(): void;
}

const PRINTABLE_KEY = /^[ -~]+$/;

/** The engine's store in memory. Values are copied in and out, as a disk would. */
export class MemoryStore implements Store {
  /** The number of commits that changed something. */
  writingCommits = 0;
  private values = new Map<string, Uint8Array>();
  private order = new SortedKeys();
  /** The old values of the keys that the open transaction has changed. */
  private undo: Map<string, Uint8Array | undefined> | undefined;

  async transact<T>(work: (tx: Tx) => T): Promise<T> {
    // The work starts after the caller's turn, as it does with LMDB.
    await Promise.resolve();
    const staged = this.stage(work);
    staged.commit();
    return staged.result;
  }

  /** Runs the work and leaves the transaction open, so that the simulator can cut the power before it lands. */
  stage<T>(work: (tx: Tx) => T): Staged<T> {
    if (this.undo) throw new Error("a transaction is already open");
    const undo = (this.undo = new Map<string, Uint8Array | undefined>());
    const rollBack = (): void => {
      for (const [key, value] of undo) this.set(key, value);
      this.undo = undefined;
    };
    const commit = (): void => {
      if (undo.size > 0) this.writingCommits++;
      this.undo = undefined;
    };
    try {
      const result = work(this.txOver(undo));
      return { result, writes: undo.size > 0, commit, rollBack };
    } catch (error) {
      rollBack();
      throw error;
    }
  }

  snapshot(): Snapshot {
    const committed = new Map(this.values);
    for (const [key, value] of this.undo ?? []) {
      if (value) committed.set(key, value);
      else committed.delete(key);
    }
    return committed;
  }

  restore(snapshot: Snapshot): void {
    if (this.undo) throw new Error("a transaction is open");
    this.values = new Map();
    this.order = new SortedKeys();
    for (const [key, value] of snapshot) this.set(key, value);
  }

  private txOver(undo: Map<string, Uint8Array | undefined>): Tx {
    const checkOpen = (): void => {
      if (this.undo !== undo) throw new Error("the transaction has ended");
    };
    const write = (key: string, value: Uint8Array | undefined): void => {
      checkOpen();
      const before = this.values.get(key);
      if (!before && !value) return;
      if (!before && !PRINTABLE_KEY.test(key)) throw new Error(`the key ${JSON.stringify(key)} is not printable ASCII`);
      if (!undo.has(key)) undo.set(key, before);
      this.set(key, value);
    };
    return {
      get: (key) => {
        checkOpen();
        const value = this.values.get(key);
        return value && Buffer.from(value);
      },
      put: (key, value) => write(key, Buffer.from(value)),
      delete: (key) => write(key, undefined),
      keys: (start, end, limit, backwards) => {
        checkOpen();
        if (!backwards) return this.order.range(start, end, limit);
        return this.order.range(start, end, Infinity).reverse().slice(0, Math.max(limit, 0));
      },
    };
  }

  private set(key: string, value: Uint8Array | undefined): void {
    if (value) {
      if (!this.values.has(key)) this.order.add(key);
      this.values.set(key, value);
    } else if (this.values.delete(key)) this.order.remove(key);
  }
}

const PAGE_KEYS = 512;

/** Sorted keys, kept in pages so that a change moves at most one page of them. No page is empty. */
class SortedKeys {
  private readonly pages: string[][] = [];

  add(key: string): void {
    if (this.pages.length === 0) this.pages.push([]);
    const index = Math.min(this.pageFor(key), this.pages.length - 1);
    const page = this.pages[index]!;
    page.splice(indexIn(page, key), 0, key);
    if (page.length > PAGE_KEYS) this.pages.splice(index + 1, 0, page.splice(PAGE_KEYS / 2));
  }

  remove(key: string): void {
    const index = this.pageFor(key);
    const page = this.pages[index]!;
    page.splice(indexIn(page, key), 1);
    if (page.length === 0) this.pages.splice(index, 1);
  }

  range(start: string, end: string, limit: number): string[] {
    const found: string[] = [];
    for (let index = this.pageFor(start); index < this.pages.length; index++) {
      const page = this.pages[index]!;
      for (let at = indexIn(page, start); at < page.length; at++) {
        if (page[at]! >= end || found.length >= limit) return found;
        found.push(page[at]!);
      }
    }
    return found;
  }

  private pageFor(key: string): number {
    return firstIndex(this.pages.length, (index) => this.pages[index]!.at(-1)! >= key);
  }
}

function indexIn(page: string[], key: string): number {
  return firstIndex(page.length, (index) => page[index]! >= key);
}

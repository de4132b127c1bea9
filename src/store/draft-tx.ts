import type { Tx } from "../engine/storage/index.js";

/** A transaction that reads from the store, and keeps its own writes in memory. */
export class DraftTx implements Tx {
  /** The writes by key. Undefined stands for a deletion. */
  private readonly changes = new Map<string, Uint8Array | undefined>();

  constructor(private readonly stored: Pick<Tx, "get" | "keys">) {}

  get isEmpty(): boolean {
    return this.changes.size === 0;
  }

  get(key: string): Uint8Array | undefined {
    return this.changes.has(key) ? this.changes.get(key) : this.stored.get(key);
  }

  put(key: string, value: Uint8Array): void {
    this.changes.set(key, Buffer.from(value));
  }

  delete(key: string): void {
    this.changes.set(key, undefined);
  }

  keys(start: string, end: string, limit: number, backwards = false): string[] {
    const changed = [...this.changes.keys()].filter((key) => key >= start && key < end);
    const unchanged = this.stored
      .keys(start, end, limit + changed.length, backwards)
      .filter((key) => !this.changes.has(key));
    const keys = [...unchanged, ...changed.filter((key) => this.changes.get(key))].sort();
    return (backwards ? keys.reverse() : keys).slice(0, Math.max(limit, 0));
  }

  applyTo(tx: Tx): void {
    for (const [key, value] of this.changes) {
      if (value) tx.put(key, value);
      else tx.delete(key);
    }
  }
}

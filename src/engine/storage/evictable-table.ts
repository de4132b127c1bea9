import type { Work } from "../base/index.js";
import { EvictionQueue, type QueueName } from "./eviction-queue.js";
import type { Storage } from "./storage.js";
import type { TableSpec } from "./table-spec.js";
import type { Table } from "./table.js";

/** A table of memories that is kept within a share of the store. The record that was put longest ago goes first. */
export class EvictableTable<Value> {
  private readonly table: Table<Value>;
  private readonly queue: EvictionQueue;

  constructor(
    storage: Storage,
    spec: TableSpec<Value>,
    queue: QueueName,
    private readonly roomFor: (key: string, value: Value) => number,
  ) {
    this.table = storage.open(spec);
    this.queue = new EvictionQueue(storage, queue);
  }

  get(key: string): Value | undefined {
    return this.table.get(key);
  }

  entries(within = ""): [key: string, value: Value][] {
    return this.table.entries(within);
  }

  put(key: string, value: Value): void {
    this.table.put(key, value);
    this.queue.add(key, this.roomFor(key, value));
  }

  delete(key: string): void {
    this.table.delete(key);
    this.queue.remove(key);
  }

  /** Evicts down to the share. `release` lets go of what depends on a record, or returns false if it must stay. */
  trim(release: (key: string) => boolean): void {
    this.queue.trim((key) => {
      const isReleased = release(key);
      if (isReleased) this.table.delete(key);
      return isReleased;
    });
  }

  *queueAll(): Work {
    for (const key of this.table.walk()) {
      const value = this.table.get(key);
      if (value && !this.queue.has(key)) this.queue.add(key, this.roomFor(key, value));
      yield;
    }
  }
}

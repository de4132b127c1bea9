import type { Work } from "../base/index.js";
import { keyOf } from "./keys.js";
import type { RebuildContext } from "./rebuild-context.js";
import type { Storage } from "./storage.js";
import { defineTable } from "./table-spec.js";
import type { Table } from "./table.js";

/**
 * Each queue's key prefix, and the share of the store past which its oldest records are evicted. A queue that
 * `countsRoom` adds its records to the store's used bytes, because their own table does not.
 */
const QUEUES = {
  passedStreams: { prefix: "a", share: 1 / 32, countsRoom: false },
  otherStreams: { prefix: "b", share: 1 / 16, countsRoom: false },
  owingStreams: { prefix: "h", share: 1 / 4, countsRoom: false },
  pastIds: { prefix: "c", share: 1 / 32, countsRoom: true },
  abandonedStreams: { prefix: "d", share: 1 / 64, countsRoom: true },
  residents: { prefix: "e", share: 1 / 64, countsRoom: true },
  locations: { prefix: "f", share: 1 / 64, countsRoom: true },
  heardLocations: { prefix: "m", share: 1 / 64, countsRoom: true },
  sourceCounts: { prefix: "g", share: 1 / 64, countsRoom: true },
} as const;

/** No share is less than this, so that a small store still remembers its latest work. */
const MIN_BYTES = 16 * 1024;
const EVICTIONS_A_STEP = 256;
const TIME_DIGITS = 12;

/** One key's entry. A queue also stores its total size, and an index of its keys by age. */
type Entry = [atMs: number, bytes: number];

export const EVICTION_QUEUES = defineTable<number | Entry | true>({ prefix: "5", rebuild: "module" });

export type QueueName = keyof typeof QUEUES;

/** The keys of one kind of record, least recently used first. It keeps that kind within its share of the store. */
export class EvictionQueue {
  private readonly table: Table<number | Entry | true>;
  private readonly spec: (typeof QUEUES)[QueueName];
  private bytes: number;
  /** How many keys were added since the last `trim`. This bounds its work on records that must stay. */
  private added = 0;

  constructor(
    private readonly storage: Storage,
    name: QueueName,
  ) {
    this.table = storage.open(EVICTION_QUEUES);
    this.spec = QUEUES[name];
    this.bytes = (this.table.get(this.spec.prefix) as number | undefined) ?? 0;
  }

  has(key: string): boolean {
    return this.entry(key) !== undefined;
  }

  /** Adds the key, or moves it to the back of the queue. */
  add(key: string, bytes: number): void {
    const { poweredMs } = this.storage.timers;
    const old = this.entry(key);
    if (old?.[0] === poweredMs && old[1] === bytes) return;
    if (old) this.table.delete(this.ageKey(key, old));
    else this.added++;
    const entry: Entry = [poweredMs, bytes];
    this.table.put(this.entryKey(key), entry);
    this.table.put(this.ageKey(key, entry), true);
    this.count(bytes - (old?.[1] ?? 0));
  }

  remove(key: string): void {
    const old = this.entry(key);
    if (!old) return;
    this.table.delete(this.entryKey(key));
    this.table.delete(this.ageKey(key, old));
    this.count(-old[1]);
  }

  /** Evicts down to the share. `evict` deletes a record, or returns false to move it to the back of the queue. */
  trim(evict: (key: string) => boolean): void {
    const { added } = this;
    this.added = 0;
    if (this.bytes <= MIN_BYTES) return;
    const maxBytes = Math.max(this.spec.share * this.storage.budget.maxBytes, MIN_BYTES);
    const ages = `${this.spec.prefix}t`;
    let [left, skipsLeft] = [EVICTIONS_A_STEP + added, 2 * added];
    for (; this.bytes > maxBytes; left--) {
      if (left === 0) return this.storage.timers.wakeNow();
      const key = this.table.keys(ages, 1)[0]!.slice(ages.length + TIME_DIGITS);
      const isEvicted = evict(key);
      if (!isEvicted && skipsLeft === 0) return;
      if (isEvicted) this.remove(key);
      else {
        skipsLeft--;
        this.add(key, this.entry(key)![1]);
      }
    }
  }

  private entry(key: string): Entry | undefined {
    return this.bytes > 0 ? (this.table.get(this.entryKey(key)) as Entry | undefined) : undefined;
  }

  private entryKey(key: string): string {
    return `${this.spec.prefix}k${key}`;
  }

  private ageKey(key: string, [atMs]: Entry): string {
    return `${this.spec.prefix}t${keyOf(atMs, TIME_DIGITS)}${key}`;
  }

  private count(change: number): void {
    if (change === 0) return;
    this.bytes += change;
    this.table.put(this.spec.prefix, this.bytes);
    if (this.spec.countsRoom) this.storage.counters.usedBytes += change;
  }
}

/** Damaged queues are dropped, and the `Sweep` fills them again. A queue skips a key whose record is gone. */
export function* rebuildEvictionQueues(rebuild: RebuildContext): Work {
  if (rebuild.mayLack(EVICTION_QUEUES)) return;
  for (const [key, value] of rebuild.scan(EVICTION_QUEUES)) yield rebuild.put(EVICTION_QUEUES, key, value);
  for (const { prefix, countsRoom } of Object.values(QUEUES))
    if (countsRoom) rebuild.counters.usedBytes += (rebuild.get(EVICTION_QUEUES, prefix) as number | undefined) ?? 0;
}

import type { Work } from "../base/index.js";
import { keyOf } from "./keys.js";
import type { RebuildContext } from "./rebuild-context.js";
import type { Storage } from "./storage.js";
import { defineTable } from "./table-spec.js";
import type { Table } from "./table.js";

/**
 * Each queue's key prefix, and the share of the store past which its oldest records are evicted. `charged`: the queue
 * counts their room as used, since their own table does not.
 */
const QUEUES = {
  passedStreams: { prefix: "a", share: 1 / 32, charged: false },
  otherStreams: { prefix: "b", share: 1 / 16, charged: false },
  owingStreams: { prefix: "h", share: 1 / 4, charged: false },
  pastIds: { prefix: "c", share: 1 / 32, charged: true },
  tombstones: { prefix: "d", share: 1 / 64, charged: true },
  residents: { prefix: "e", share: 1 / 64, charged: true },
  locations: { prefix: "f", share: 1 / 64, charged: true },
  sourceLanes: { prefix: "g", share: 1 / 64, charged: true },
} as const;

/** A small or squeezed store still remembers its latest work. */
const MIN_BYTES = 16 * 1024;
const EVICTIONS_A_STEP = 256;
const TIME_DIGITS = 12;

/** Under a queue's prefix lie its total, each key's entry, and the keys in order of age. */
type Entry = [atMs: number, bytes: number];

export const EVICTION_QUEUES = defineTable<number | Entry | true>({ prefix: "5", rebuild: "module" });

export type QueueName = keyof typeof QUEUES;

/** The keys of one kind of record, least recently used first. It keeps that kind within its share of the store. */
export class EvictionQueue {
  private readonly table: Table<number | Entry | true>;
  private readonly terms: (typeof QUEUES)[QueueName];
  private bytes: number;
  /** Keys added since the last `trim`. They bound the work that it does on records which must stay. */
  private added = 0;

  constructor(
    private readonly storage: Storage,
    name: QueueName,
  ) {
    this.table = storage.open(EVICTION_QUEUES);
    this.terms = QUEUES[name];
    this.bytes = (this.table.get(this.terms.prefix) as number | undefined) ?? 0;
  }

  has(key: string): boolean {
    return this.entry(key) !== undefined;
  }

  /** Makes the key the latest used. */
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

  /** Evicts down to the share. `evict` deletes a record, or returns false if it must stay, which sends it to the back. */
  trim(evict: (key: string) => boolean): void {
    const limit = Math.max(this.terms.share * this.storage.budget.maxBytes, MIN_BYTES);
    let [left, skipsLeft] = [EVICTIONS_A_STEP + this.added, 2 * this.added];
    this.added = 0;
    for (const within = `${this.terms.prefix}t`; this.bytes > limit; left--) {
      if (left === 0) return this.storage.timers.wakeNow();
      const key = this.table.keys(within, 1)[0]!.slice(within.length + TIME_DIGITS);
      if (evict(key)) this.remove(key);
      else if (skipsLeft-- > 0) this.add(key, this.entry(key)![1]);
      else return;
    }
  }

  private entry(key: string): Entry | undefined {
    return this.bytes > 0 ? (this.table.get(this.entryKey(key)) as Entry | undefined) : undefined;
  }

  private entryKey(key: string): string {
    return `${this.terms.prefix}k${key}`;
  }

  private ageKey(key: string, [atMs]: Entry): string {
    return `${this.terms.prefix}t${keyOf(atMs, TIME_DIGITS)}${key}`;
  }

  private count(change: number): void {
    if (change === 0) return;
    this.table.put(this.terms.prefix, (this.bytes += change));
    if (this.terms.charged) this.storage.counters.usedBytes += change;
  }
}

/** Damaged queues are dropped, and the `Sweep` fills them again. A queue skips a key whose record is gone. */
export function* rebuildEvictionQueues(rebuild: RebuildContext): Work {
  if (rebuild.mayLack(EVICTION_QUEUES)) return;
  for (const [key, value] of rebuild.scan(EVICTION_QUEUES)) yield rebuild.put(EVICTION_QUEUES, key, value);
  for (const { prefix, charged } of Object.values(QUEUES))
    if (charged) rebuild.counters.usedBytes += (rebuild.get(EVICTION_QUEUES, prefix) as number | undefined) ?? 0;
}

import type { EventRecord } from "../../../protocol/event-records.js";
import { sum, type Timers } from "../base/index.js";

const MAX = { entries: 1024, bytes: 1024 * 1024 };

interface Queued {
  precedence: number;
  bytes: number;
  bornAtMs: number;
  dueAtMs: number;
  untilMs: number;
  /** One key for each record, if a later record can replace it. The entry is dropped when all have been replaced. */
  keys: (string | undefined)[];
}

/** A record of our own, which is sealed only when a link takes it. `to` is undefined for everyone. */
export type OwnEntry = Queued & { record: EventRecord; to: number[] | undefined };
/** Another station's parcel, with the neighbours that have not heard it. */
type RelayedEntry = Queued & { id: number; parcel: Uint8Array; lacking: Set<number> };
type QueueEntry = OwnEntry | RelayedEntry;

/** The multicast that waits for one link. When the queue is full, the oldest of the least urgent entries is dropped. */
export class MulticastQueue {
  private entries: QueueEntry[] = [];

  constructor(private readonly timers: Timers) {}

  /** The entries of the most urgent precedence, oldest first. */
  get mostUrgent(): QueueEntry[] {
    const live = this.entries.filter(({ untilMs }) => untilMs > this.timers.nowMs);
    const urgent = Math.min(...live.map(({ precedence }) => precedence));
    return live.filter(({ precedence }) => precedence === urgent);
  }

  add(entry: QueueEntry): void {
    const isReplaced = (key: string | undefined): boolean => key !== undefined && entry.keys.includes(key);
    // A parcel that replaces another takes over its wait, or a fast source would never be passed on.
    if ("id" in entry)
      entry.dueAtMs = (this.entries.find((old) => "id" in old && old.keys.some(isReplaced)) ?? entry).dueAtMs;
    for (const old of this.entries)
      if (old.keys.some(isReplaced)) old.keys = old.keys.filter((key) => !isReplaced(key));
    this.removeIf(({ keys, untilMs }) => keys.length === 0 || untilMs <= this.timers.nowMs);
    const { entries } = this;
    entries.push(entry);
    let bytes = sum(entries.map((queued) => queued.bytes));
    while (entries.length > MAX.entries || bytes > MAX.bytes) {
      const lowest = Math.max(...entries.map(({ precedence }) => precedence));
      const oldest = entries.findIndex(({ precedence }) => precedence === lowest);
      bytes -= entries.splice(oldest, 1)[0]!.bytes;
    }
  }

  /** Notes that these stations have had a parcel from somebody else. */
  overheard(id: number, covered: Set<number>): void {
    for (const entry of this.entries)
      if ("id" in entry && entry.id === id) for (const station of covered) entry.lacking.delete(station);
    this.removeIf((entry) => "id" in entry && entry.lacking.size === 0);
  }

  removeIf(goes: (entry: QueueEntry) => boolean): void {
    this.entries = this.entries.filter((entry) => !goes(entry));
  }
}

import type { EventRecord } from "../../../protocol/event-records.js";
import type { Context } from "../base/index.js";

const MOST = { entries: 1024, bytes: 1024 * 1024 };

interface Queued {
  precedence: number;
  bytes: number;
  bornAtMs: number;
  untilMs: number;
  /** What it says that a later one can replace. It goes when nothing else is left of it. */
  keys: (string | undefined)[];
}

/** One of ours, sealed only when a link takes it, or another station's parcel that some neighbours have not heard. */
export type Entry = Queued &
  (
    | { record: EventRecord; to: number[] | undefined }
    | { id: number; parcel: Uint8Array; lacking: Set<number>; notBeforeMs: number }
  );

/** The multicast that waits for one link. When it is full, the oldest of the least urgent goes. */
export class CastQueue {
  private entries: Entry[] = [];

  constructor(private readonly context: Context) {}

  add(entry: Entry): void {
    this.removeIf(({ untilMs }) => untilMs <= this.context.timers.nowMs);
    const keys = new Set(entry.keys.filter((key) => key !== undefined));
    if (keys.size > 0) {
      for (const old of this.entries) old.keys = old.keys.filter((key) => key === undefined || !keys.has(key));
      this.removeIf((old) => old.keys.length === 0);
    }
    const { entries } = this;
    entries.push(entry);
    let bytes = entries.reduce((sum, queued) => sum + queued.bytes, 0);
    while (entries.length > MOST.entries || bytes > MOST.bytes) {
      const least = Math.max(...entries.map(({ precedence }) => precedence));
      const oldest = entries.findIndex(({ precedence }) => precedence === least);
      bytes -= entries.splice(oldest, 1)[0]!.bytes;
    }
  }

  /** Those of the most urgent precedence, oldest first. */
  mostUrgent(): Entry[] {
    const live = this.entries.filter(({ untilMs }) => untilMs > this.context.timers.nowMs);
    const most = Math.min(...live.map(({ precedence }) => precedence));
    return live.filter(({ precedence }) => precedence === most);
  }

  /** When another station's parcel that these keys would replace was to go. */
  turnOf(keys: Entry["keys"]): number | undefined {
    for (const old of this.entries)
      if ("notBeforeMs" in old && old.keys.some((key) => key !== undefined && keys.includes(key)))
        return old.notBeforeMs;
    return undefined;
  }

  /** These stations have had that parcel from somebody else. */
  overheard(id: number, covered: Set<number>): void {
    for (const entry of this.entries)
      if ("id" in entry && entry.id === id) for (const station of covered) entry.lacking.delete(station);
    this.removeIf((entry) => "id" in entry && entry.lacking.size === 0);
  }

  removeIf(goes: (entry: Entry) => boolean): void {
    this.entries = this.entries.filter((entry) => !goes(entry));
  }
}

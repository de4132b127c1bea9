import type { Module, Work } from "../base/index.js";
import type { Storage } from "./storage.js";
import { defineTable } from "./table-spec.js";
import type { Table } from "./table.js";

const RECORDS_A_STEP = 512;
/** Format 2 kept the room of each sender's streams here. The sweep deletes those records. */
export const OLD_STREAM_ROOM = defineTable({ prefix: "f", rebuild: "module" });

/**
 * Puts every record that can be evicted in its queue, over many steps. It runs once on a store from before format 3,
 * which had no queues, and after a recovery. A power cut makes it start again.
 */
export class Sweep {
  private readonly work: Work;

  constructor(
    private readonly storage: Storage,
    modules: readonly Module[],
  ) {
    this.work = sweep(storage.open(OLD_STREAM_ROOM), modules);
  }

  advance(): void {
    const { counters, timers } = this.storage;
    for (let left = RECORDS_A_STEP; !counters.swept; left--) {
      if (left === 0) return timers.wakeNow();
      const { done } = this.work.next();
      if (done) counters.swept = true;
    }
  }
}

function* sweep(oldStreamRoom: Table<unknown>, modules: readonly Module[]): Work {
  for (const key of oldStreamRoom.keys()) oldStreamRoom.delete(key);
  for (const module of modules) yield* module.queueAll?.() ?? [];
}

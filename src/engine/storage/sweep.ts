import type { Context } from "../base/index.js";
import { Table, type Tables } from "./table.js";

const RECORDS_A_STEP = 512;
/** Format 2 kept the room of each sender's streams under this prefix. */
const STREAM_ROOM_PREFIX = "f";

/**
 * Puts every record that can be evicted in its queue, over many steps. It runs once on a store from before format 3,
 * which had no queues, and after a recovery. A power cut makes it start again.
 */
export class Sweep {
  private readonly work: Generator<void>;

  constructor(
    private readonly context: Context,
    parts: { queueAll(): Generator<void> }[],
  ) {
    this.work = sweep(context.tables, parts);
  }

  advance(): void {
    const { counters, nowMs } = this.context;
    for (let left = RECORDS_A_STEP; !counters.swept; left--) {
      if (left === 0) return this.context.wake(nowMs);
      if (this.work.next().done) counters.swept = true;
    }
  }
}

function* sweep(tables: Tables, parts: { queueAll(): Generator<void> }[]): Generator<void> {
  const streamRoom = new Table(tables, STREAM_ROOM_PREFIX);
  for (const key of streamRoom.keys()) streamRoom.delete(key);
  streamRoom.write();
  for (const part of parts) yield* part.queueAll();
}

import type { ForgottenBound } from "../../../protocol/hand-off.js";
import { numberOf, stationKey, type Storage, type Table } from "../storage/index.js";
import type { MessageId } from "../streams/index.js";
import { INBOX_TABLES } from "./tables.js";

const RUN_TAGS = 2 ** 24;
/** A bound with this many tags covers every run. */
const MAX_TAGS = 4096;

type Bound = Omit<ForgottenBound, "from">;

/**
 * For each sender, a bound on the messages of which no record is left. A sender's numbers only rise, so new messages
 * lie above it. The runs' tags keep a wiped sender, which counts from 0 again, from falling under it.
 * `owner` is empty for the station's own bounds, and a listener's key for those that move with it.
 */
export class Forgotten {
  private readonly table: Table<Bound>;

  constructor(storage: Storage) {
    this.table = storage.open(INBOX_TABLES.forgotten);
  }

  covers({ station, run, number }: MessageId, owner = ""): boolean {
    const bound = this.table.get(owner + stationKey(station));
    if (!bound || number > bound.highest) return false;
    return bound.runTags.length >= MAX_TAGS || bound.runTags.includes(run % RUN_TAGS);
  }

  /** That run's messages up to this one may have no record. */
  add({ station, run, number }: MessageId, owner = ""): void {
    this.merge({ from: station, highest: number, runTags: [run % RUN_TAGS] }, owner);
  }

  merge({ from, highest, runTags }: ForgottenBound, owner: string): void {
    const key = owner + stationKey(from);
    const old = this.table.get(key) ?? { highest: 0, runTags: [] };
    this.table.put(key, {
      highest: Math.max(old.highest, highest),
      runTags: [...new Set([...old.runTags, ...runTags])].slice(0, MAX_TAGS),
    });
  }

  of(owner: string): ForgottenBound[] {
    return this.table.keys(owner).map((key) => ({ from: numberOf(key.slice(owner.length)), ...this.table.need(key) }));
  }

  remove(station: number, owner = ""): void {
    this.table.delete(owner + stationKey(station));
  }
}

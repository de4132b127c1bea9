import type { ForgottenBound } from "../../../protocol/hand-off.js";
import { nameKey, numberOf, stationKey, type Storage, type Table } from "../storage/index.js";
import type { MessageId } from "../streams/index.js";
import { INBOX_TABLES } from "./tables.js";

const RUN_TAGS = 2 ** 24;
/** A bound with this many tags covers every run. */
const MAX_TAGS = 4096;

const boundKey = (station: number, listener: string | undefined): string =>
  (listener === undefined ? "" : nameKey(listener)) + stationKey(station);

/**
 * For each sender, a bound on the messages of which no record is left. A sender's numbers only rise, so new messages
 * lie above the bound. The runs' tags keep a wiped sender, which counts from 0 again, from falling under it. A bound is
 * the station's own, unless a `listener` is given. A listener's bounds move with it.
 */
export class Forgotten {
  private readonly table: Table<Omit<ForgottenBound, "from">>;

  constructor(storage: Storage) {
    this.table = storage.open(INBOX_TABLES.forgotten);
  }

  covers({ station, run, number }: MessageId, listener?: string): boolean {
    const bound = this.table.get(boundKey(station, listener));
    if (!bound || number > bound.highest) return false;
    return bound.runTags.length >= MAX_TAGS || bound.runTags.includes(run % RUN_TAGS);
  }

  /** Records that the run's messages up to this one may have no record. */
  add({ station, run, number }: MessageId, listener?: string): void {
    this.merge({ from: station, highest: number, runTags: [run % RUN_TAGS] }, listener);
  }

  merge({ from, highest, runTags }: ForgottenBound, listener: string | undefined): void {
    const key = boundKey(from, listener);
    const old = this.table.get(key) ?? { highest: 0, runTags: [] };
    this.table.put(key, {
      highest: Math.max(old.highest, highest),
      runTags: [...new Set([...old.runTags, ...runTags])].slice(0, MAX_TAGS),
    });
  }

  of(listener: string): ForgottenBound[] {
    return this.table.entries(nameKey(listener)).map(([key, bound]) => ({ from: numberOf(key.slice(-3)), ...bound }));
  }

  remove(station: number, listener?: string): void {
    this.table.delete(boundKey(station, listener));
  }
}

import { PHASES, TAKEOVER_STEP, type Location } from "../../../protocol/event-records.js";
import { dropOldest, type Context } from "../base/index.js";
import { EvictionQueue, footprint, type Table } from "../storage/index.js";

const MAX_REMEMBERED = 16_384;
const LINE_STEP = 2 ** 14;

export const takeoversOf = ({ epoch }: Pick<Location, "epoch">): number => Math.floor(epoch / TAKEOVER_STEP);

/** The same for claims that follow one from another by moves. Two takeovers that missed each other differ in it. */
export const lineOf = ({ epoch }: Pick<Location, "epoch">): number => Math.floor(epoch / LINE_STEP);

/** It rises with each move. A first claim goes from epoch 0 to 1 without one. */
export const movesOf = ({ epoch }: Pick<Location, "epoch">): number => (epoch > 1 ? epoch % LINE_STEP : 0);
/** Whether the same listener may have got from one claim to the other by moves, or by none. */
export function followsByMoves(before: Location, after: Location): boolean {
  if (lineOf(before) !== lineOf(after) || after.epoch < before.epoch) return false;
  return before.station === after.station || movesOf(after) > movesOf(before);
}

export const nextTakeover = (known: Pick<Location, "epoch">, station: number): number =>
  (takeoversOf(known) + 1) * TAKEOVER_STEP + ((station * LINE_STEP) % TAKEOVER_STEP);

/** Positive if `a` is the later claim. */
export const compareClaims = (a: Location, b: Location): number =>
  a.epoch - b.epoch || a.station - b.station || PHASES.indexOf(a.phase) - PHASES.indexOf(b.phase);

type Stored = Location & { wentTo?: number };

/** Where each listener was last said to be. It is stored for those that have been here, have events waiting or were taken over. */
export class Locations {
  private readonly table: Table<Stored>;
  private readonly queue: EvictionQueue;
  private readonly heard = new Map<string, Location>();

  constructor(context: Context) {
    this.table = context.tables.table("locations");
    this.queue = new EvictionQueue(context, "locations");
  }

  of(listener: string): Location | undefined {
    const known = this.heard.get(listener) ?? this.table.get(encodeURIComponent(listener));
    return known && { epoch: known.epoch, station: known.station, phase: known.phase };
  }

  /** The station that took it from this one, until there is word of it from anywhere else. */
  wentTo(listener: string): number | undefined {
    return this.table.get(encodeURIComponent(listener))?.wentTo;
  }

  went(listener: string, station: number): void {
    const location = this.of(listener);
    if (location?.station === station) this.store(encodeURIComponent(listener), { ...location, wentTo: station });
  }

  isStored(listener: string): boolean {
    return this.table.get(encodeURIComponent(listener)) !== undefined;
  }

  set(listener: string, { epoch, station, phase }: Location, keep: boolean): void {
    const location = { epoch, station, phase };
    this.heard.delete(listener);
    const key = encodeURIComponent(listener);
    const stored = this.table.get(key);
    if (keep || stored) this.store(key, stored?.wentTo === station ? { ...location, wentTo: station } : location);
    else dropOldest(this.heard.set(listener, location), MAX_REMEMBERED);
  }

  keep(listener: string): void {
    const location = this.heard.get(listener);
    if (location && this.heard.delete(listener)) this.store(encodeURIComponent(listener), location);
  }

  remove(listener: string): void {
    const key = encodeURIComponent(listener);
    this.table.delete(key);
    this.queue.remove(key);
  }

  trim(storeBytes: number, isNeeded: (listener: string) => boolean): void {
    this.queue.trim(storeBytes, (key) => {
      if (isNeeded(decodeURIComponent(key))) return false;
      this.table.delete(key);
      return true;
    });
  }

  *queueAll(): Generator<void> {
    for (const key of this.table.walk()) {
      const stored = this.table.get(key);
      if (stored && !this.queue.has(key)) this.store(key, stored);
      yield;
    }
  }

  private store(key: string, stored: Stored): void {
    this.table.put(key, stored);
    this.queue.add(key, footprint(60 + 3 * key.length));
  }
}

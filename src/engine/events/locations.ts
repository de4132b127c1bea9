import { PHASES, TAKEOVER_STEP, type Location } from "../../../protocol/event-records.js";
import type { Context } from "../context.js";
import type { Table } from "../tables.js";
import { dropOldest } from "../drop-oldest.js";

const MOST_REMEMBERED = 16_384;

export const takeoversOf = ({ epoch }: Pick<Location, "epoch">): number => Math.floor(epoch / TAKEOVER_STEP);

export const nextTakeover = (known: Pick<Location, "epoch">): number => (takeoversOf(known) + 1) * TAKEOVER_STEP;

/** Positive if `a` is the later claim. */
export const compareClaims = (a: Location, b: Location): number =>
  a.epoch - b.epoch || a.station - b.station || PHASES.indexOf(a.phase) - PHASES.indexOf(b.phase);

/** Where each listener was last said to be. It is stored for those that have been here or have events waiting. */
export class Locations {
  private readonly table: Table<Location>;
  private readonly heard = new Map<string, Location>();

  constructor(context: Context) {
    this.table = context.tables.table("locations");
  }

  of(listener: string): Location | undefined {
    return this.heard.get(listener) ?? this.table.get(encodeURIComponent(listener));
  }

  /** Returns whether it is later than what was known. */
  learn(listener: string, { epoch, station, phase }: Location, keep: boolean): boolean {
    const [known, location] = [this.of(listener), { epoch, station, phase }];
    if (known && compareClaims(location, known) <= 0) return false;
    this.heard.delete(listener);
    if (keep || this.table.get(encodeURIComponent(listener))) this.table.put(encodeURIComponent(listener), location);
    else dropOldest(this.heard.set(listener, location), MOST_REMEMBERED);
    return true;
  }

  keep(listener: string): void {
    const location = this.heard.get(listener);
    if (location && this.heard.delete(listener)) this.table.put(encodeURIComponent(listener), location);
  }
}

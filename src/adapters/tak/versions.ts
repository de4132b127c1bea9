import type { Place } from "./codec/body.js";
import { digest, type Facts } from "./cot.js";
import type { Journal, Table } from "./journal.js";

/** The adapter that took an event from its device. */
export type Origin = Place & { station: string };
type Version = Origin & { timeMs: number; ends: boolean };

const MAX_ITEMS = 32_768;

/** A copy sent to one person does not outdate the copy for another. */
const keyOf = (item: string, addressees: Facts["addressees"]): string => digest(JSON.stringify([item, addressees]));
const ends = ({ kind, type }: Facts): boolean => kind === "delete" || type === "b-a-o-can";

/** The latest version shown of each thing on the map, so that one which was overtaken on the way does not undo it. */
export class Versions {
  private readonly latest: Table<Version>;

  constructor(journal: Journal) {
    this.latest = journal.table("versions", MAX_ITEMS);
  }

  isOutdated(facts: Facts, origin: Origin): boolean {
    const { item, addressees, timeMs } = facts;
    if (item === undefined) return false;
    return [addressees, []].some((audience) => {
      const shown = this.latest.get(keyOf(item, audience));
      if (!shown) return false;
      // One adapter's own count needs no clock. Between adapters there are only the devices' times.
      if (shown.station === origin.station && shown.run === origin.run) return origin.count < shown.count;
      return timeMs < shown.timeMs || (timeMs === shown.timeMs && shown.ends && !ends(facts));
    });
  }

  shown(facts: Facts, origin: Origin): void {
    if (facts.item === undefined) return;
    this.latest.put(keyOf(facts.item, facts.addressees), { ...origin, timeMs: facts.timeMs, ends: ends(facts) });
  }
}

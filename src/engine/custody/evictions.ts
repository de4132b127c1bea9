import { PRECEDENCE_RANKS, type WorkQueue } from "../base/index.js";
import type { StoredParcel } from "./parcel-store.js";

/** This many of one recipient's parcels may be passed over because another of their recipients can be reached. */
const MAX_PASSED_OVER = 64;

/**
 * Yields the parcels that may be evicted for a new one: the least urgent first, and among those the ones with no route.
 * A parcel of the same precedence may go only if it has no route and the new one has. A parcel may be yielded twice.
 */
export function* evictionOrder(
  parcels: WorkQueue<StoredParcel>,
  wanted: { precedence: number; recipients: readonly number[] },
  hasRoute: (station: number) => boolean,
): Generator<StoredParcel> {
  for (const precedence of PRECEDENCE_RANKS.slice(wanted.precedence).reverse()) {
    const isLessUrgent = precedence > wanted.precedence;
    if (!isLessUrgent && !wanted.recipients.some(hasRoute)) return;
    const stations = [...parcels.stations(precedence)];
    for (const station of stations.filter((each) => !hasRoute(each))) {
      let passedOver = 0;
      for (const parcel of parcels.of(station, precedence)) {
        if (![...parcel.recipients].some(hasRoute)) yield parcel;
        else if (++passedOver === MAX_PASSED_OVER) break;
      }
    }
    if (isLessUrgent) for (const station of stations) yield* parcels.of(station, precedence);
  }
}

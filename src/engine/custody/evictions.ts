import { PRECEDENCE_RANKS, type WorkQueue } from "../base/index.js";
import type { StoredParcel } from "./parcel-store.js";

/** So many of one recipient's parcels may be passed over because another of their recipients can be reached. */
const MAX_PASSED_OVER = 64;

/**
 * The parcels that make way for a new one, in the order that they do: the least urgent, and among those the ones with no
 * route. One of its own precedence makes way only if it has no route and the new one has. A parcel may come twice.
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

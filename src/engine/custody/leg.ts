import { encodeConsignment } from "../../../protocol/consignment.js";
import { parcelId } from "../../../protocol/frame.js";
import type { StoredParcel } from "./parcel-store.js";

/** A parcel on its way to its next hops, each of which takes it over for some of its recipients. */
export class Leg {
  /** The parcel with the routing that goes in front of it, and the id by which a hop acknowledges those bytes. */
  readonly bytes: Uint8Array;
  readonly id: number;

  /** A hop leaves `recipientsByHop` when the leg ends there. */
  constructor(
    readonly parcel: StoredParcel,
    readonly recipientsByHop: Map<number, Set<number>>,
  ) {
    const { via, addressed, id } = parcel.record;
    const onward = new Map<number, number[]>();
    for (const [hop, stations] of addressed > 1 ? recipientsByHop : []) {
      const others = [...stations].filter((station) => station !== hop).sort((a, b) => a - b);
      if (others.length > 0) onward.set(hop, others);
    }
    const bare = parcel.bytes();
    this.bytes = encodeConsignment({ via, onward, parcel: bare });
    this.id = this.bytes === bare ? id : parcelId(this.bytes);
  }
}

/** How a leg ended at one next hop. `unheard`: the hop is silent, and has been sent the leg often enough. */
export interface HopResult {
  leg: Leg;
  hop: number;
  kind: "taken" | "refused" | "unheard";
}

import { encodeConsignment } from "../../../protocol/consignment.js";
import { parcelId } from "../../../protocol/frame.js";
import type { Context } from "../base/index.js";
import type { StoredParcel } from "./parcel-store.js";

/** A parcel on its way to its next hops, each of which takes it over for some of its recipients. */
export class Leg {
  readonly id: number;
  readonly size: number;
  readonly precedence: number;
  readonly targets: Set<number>;
  private readonly consignment: Uint8Array;

  constructor(
    private readonly context: Context,
    readonly parcel: StoredParcel,
    /** For each next hop, its recipients. */
    readonly recipientsByHop: Map<number, Set<number>>,
  ) {
    const { via, addressed, precedence, id } = parcel.record;
    const onward = new Map<number, number[]>();
    for (const [hop, stations] of addressed > 1 ? recipientsByHop : []) {
      const others = [...stations].filter((station) => station !== hop).sort((a, b) => a - b);
      if (others.length > 0) onward.set(hop, others);
    }
    const bytes = parcel.bytes();
    this.consignment = encodeConsignment({ via, onward, parcel: bytes });
    this.id = this.consignment === bytes ? id : parcelId(this.consignment);
    this.size = this.consignment.length;
    this.precedence = precedence;
    this.targets = new Set(recipientsByHop.keys());
  }

  get tried(): boolean {
    return this.parcel.tried;
  }

  set tried(tried: boolean) {
    this.parcel.tried = tried;
  }

  bytes(): Uint8Array {
    return this.consignment;
  }

  ageSeconds(): number {
    return Math.floor((this.context.timers.poweredMs - this.parcel.record.sealedAtMs) / 1000);
  }
}

/** How a leg ended at one next hop. `unheard`: the hop is silent, and has been sent the leg often enough. */
export interface HopResult {
  leg: Leg;
  hop: number;
  kind: "taken" | "refused" | "unheard";
}

import { encodeConsignment } from "../../../protocol/consignment.js";
import { parcelId } from "../../../protocol/frame.js";
import type { Context } from "../context.js";
import type { Parcel } from "../transfer/supply.js";
import type { Held } from "./custody.js";

/** A parcel on its way to its next hops, each of which takes it over for some of its recipients. */
export class Leg implements Parcel {
  readonly id: number;
  readonly size: number;
  readonly precedence: number;
  readonly targets: Set<number>;
  private readonly consignment: Uint8Array;

  constructor(
    private readonly context: Context,
    readonly held: Held,
    /** For each next hop, its recipients. */
    readonly duties: Map<number, Set<number>>,
  ) {
    const { via, addressed, precedence, id } = held.record;
    const onward = new Map<number, number[]>();
    for (const [hop, stations] of addressed > 1 ? duties : []) {
      const others = [...stations].filter((station) => station !== hop).sort((a, b) => a - b);
      if (others.length > 0) onward.set(hop, others);
    }
    const parcel = held.bytes();
    this.consignment = encodeConsignment({ via, onward, parcel });
    this.id = this.consignment === parcel ? id : parcelId(this.consignment);
    this.size = this.consignment.length;
    this.precedence = precedence;
    this.targets = new Set(duties.keys());
  }

  get tried(): boolean {
    return this.held.tried;
  }

  set tried(tried: boolean) {
    this.held.tried = tried;
  }

  bytes(): Uint8Array {
    return this.consignment;
  }

  ageSeconds(): number {
    return Math.floor((this.context.poweredMs - this.held.record.sealedAtMs) / 1000);
  }
}

import assert from "node:assert";
import { sample, type Module, type Timers } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Router } from "../routing/index.js";
import type { Storage } from "../storage/index.js";
import { Forwarder } from "./forwarder.js";
import { ParcelStore } from "./parcel-store.js";
import { Relay } from "./relay.js";

/** The sealed parcels in this station's care, its own and relayed ones, until a next hop takes each over. */
export class Custody implements Module {
  /** Parcels are added and released through `forwarder`, which keeps their next hops in step. */
  readonly parcels: Omit<ParcelStore, "add" | "release">;
  readonly forwarder: Forwarder;
  readonly relay: Relay;

  constructor(timers: Timers, storage: Storage, directory: Directory, router: Router) {
    const parcels = (this.parcels = new ParcelStore(storage));
    this.forwarder = new Forwarder(timers, parcels, router);
    this.relay = new Relay(storage, directory, parcels, this.forwarder, router);
  }

  /** Drops what these stations' old boxes sealed, since their keys are no longer in the roster. */
  dropFrom(stations: ReadonlySet<number>): void {
    for (const parcel of [...this.parcels.all.values()])
      if (stations.has(parcel.record.from)) this.forwarder.drop(parcel);
  }

  check(): void {
    for (const parcel of sample(this.parcels.all.values())) {
      const { precedence } = parcel.record;
      const queue = parcel.isRelayed ? this.parcels.relayed : this.parcels.own;
      assert(parcel.recipients.size > 0, "a parcel is kept only for somebody");
      for (const station of sample(parcel.recipients)) {
        assert(queue.of(station, precedence).has(parcel), "a parcel waits for each recipient");
        const assigned = this.forwarder.legOf(parcel, station);
        if (!assigned) continue;
        const { leg, hop } = assigned;
        assert(leg.recipientsByHop.get(hop)?.has(station), "a leg lists the recipients that it serves");
        assert(this.forwarder.legs.of(hop, precedence).has(leg), "a leg waits for its next hop");
      }
    }
  }
}

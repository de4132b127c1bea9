import { MAX_RELAYS, type Consignment } from "../../../protocol/consignment.js";
import type { ParcelHeader } from "../../../protocol/parcel.js";
import type { Context } from "../context.js";
import type { Directory } from "../net/directory.js";
import type { Router } from "../routing/router.js";
import type { Custody, Held } from "./custody.js";

/** Of the store, what other stations' parcels may take, in all and from one sender. Flash has the whole. */
const SHARES = { total: 0.08, sender: 0.04 };
const LEAST_BYTES = 160 * 1024;
const MOST_PARCELS = 20_000;
const KEPT_MS = 14 * 24 * 3_600_000;
/** Only so many of the oldest are considered in one step. */
const EVICTION_LOOKS = 256;

/** Takes other stations' parcels into custody, within quotas. Its sender's probes replace any that are let go. */
export class Relay {
  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly custody: Custody,
    private readonly router: Router,
    private readonly storeBytes: () => number,
  ) {}

  /** False if there is no room, or this station does not relay. One that can go nowhere is taken and dropped. */
  take(
    { via, parcel }: Pick<Consignment, "via" | "parcel">,
    header: ParcelHeader,
    onward: readonly number[],
    ageSeconds: number,
  ): boolean {
    const { directory, custody } = this;
    const { from, precedence, overtakes, to } = header;
    const wanted = onward.filter(
      (station) => station !== directory.self && directory.has(station) && to.includes(station),
    );
    const recipients = custody.lacks(parcel, wanted);
    if (recipients.length === 0 || !directory.has(from) || via.length >= MAX_RELAYS) return true;
    // A way that has changed can bring one of our own back, which is no favour to anybody.
    if ((!this.router.relays && from !== directory.self) || !this.makeRoom(parcel.length, header, recipients))
      return false;
    const sealedAtMs = this.context.poweredMs - ageSeconds * 1000;
    custody.add(
      parcel,
      { from, precedence, overtakes, addressed: to.length, via: [...via, directory.self], sealedAtMs, claims: [] },
      recipients,
    );
    return true;
  }

  /** Lets go of what has waited too long. It arranges no step of its own, since there is no hurry. */
  expire(): void {
    let looked = 0;
    for (const parcel of this.custody.relayedCount > 0 ? this.custody.all.values() : []) {
      if (parcel.record.takenAtMs + KEPT_MS > this.context.poweredMs || looked++ > EVICTION_LOOKS) return;
      if (parcel.relayed) this.custody.drop(parcel);
    }
  }

  /** A less urgent parcel makes way, and so does one with no route for one that has a route. */
  private makeRoom(bytes: number, { from, precedence }: ParcelHeader, recipients: number[]): boolean {
    const { custody } = this;
    const limit = (share: number): number => Math.max(share * this.storeBytes(), (LEAST_BYTES * share) / SHARES.total);
    const senderFull = (): boolean =>
      precedence > 0 && (custody.bytesFrom.get(from) ?? 0) + bytes > limit(SHARES.sender);
    const full = (): boolean =>
      senderFull() || custody.relayedBytes + bytes > limit(SHARES.total) || custody.relayedCount >= MOST_PARCELS;
    if (!full()) return true;
    const reachable = (stations: Iterable<number>): boolean =>
      [...stations].some((station) => this.router.wayTo(station, 1)?.live);
    const deliverable = reachable(recipients);
    const yields = (parcel: Held): boolean =>
      parcel.record.precedence > precedence ||
      (deliverable && parcel.record.precedence === precedence && !reachable(parcel.recipients));
    let looked = 0;
    for (const parcel of custody.all.values()) {
      if (!full() || looked++ > EVICTION_LOOKS) break;
      if (parcel.relayed && (!senderFull() || parcel.record.from === from) && yields(parcel)) custody.drop(parcel);
    }
    return !full();
  }
}

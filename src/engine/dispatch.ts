import { runTag } from "../../protocol/records.js";
import type { Context } from "./context.js";
import type { Custody, Held } from "./custody/custody.js";
import type { Sealer } from "./custody/sealer.js";
import type { Delivery } from "./delivery/delivery.js";
import { PRECEDENCE_RANKS, type Arrived, type Supply, type Terms } from "./transfer/supply.js";

/** Past this share of the store in custody, a station gets a new parcel only when it has none. */
const CUSTODY_SHARE = 1 / 16;
const LOCAL_CONTENT_BYTES = 1024 * 1024;

/** Joins delivery to the links: seals what they pull into custody, and opens what they bring. */
export class Dispatch implements Supply {
  constructor(
    private readonly context: Context,
    private readonly self: number,
    private readonly delivery: Delivery,
    private readonly custody: Custody,
    private readonly sealer: Sealer,
    private readonly maxStoreBytes: number,
  ) {}

  get lastWorkAtMs(): number {
    return this.delivery.lastWorkAtMs;
  }

  /** False if it is not a well-formed parcel from a member to this station. */
  take({ bytes, ageSeconds }: Arrived): boolean {
    const opened = this.sealer.open(bytes);
    if (!opened) return false;
    const { from, precedence, to } = opened.header;
    this.delivery.take(opened.content, {
      from,
      precedence,
      rank: to.indexOf(this.self),
      travelledMs: ageSeconds * 1000,
    });
    return true;
  }

  /** What this station sends to itself needs no parcel. */
  deliverLocally(): void {
    const { context, delivery, self } = this;
    for (const precedence of PRECEDENCE_RANKS) {
      if (!delivery.hasWork(self, precedence)) continue;
      const { records, claims } = delivery.load(self, precedence, {
        contentBytes: LOCAL_CONTENT_BYTES,
        shares: () => false,
      });
      delivery.take(
        { runTag: runTag(context.run), serial: 0, records },
        { from: self, precedence, rank: 0, travelledMs: 0 },
      );
      delivery.released(claims, false);
      context.wake(context.nowMs);
    }
  }

  stations(precedence: number): Iterable<number> {
    const stations = new Set([...this.custody.agenda.stations(precedence), ...this.delivery.stations(precedence)]);
    stations.delete(this.self);
    return stations;
  }

  held(station: number, precedence: number): Held[] {
    return [...this.custody.agenda.of(station, precedence)];
  }

  find(id: number, station: number): Held | undefined {
    return this.custody.find(id, station);
  }

  canDraw(station: number, precedence: number, terms: Terms): boolean {
    return this.delivery.hasWork(station, precedence) && this.hasRoom(station, precedence, terms, 1);
  }

  draw(station: number, precedence: number, terms: Terms): boolean {
    if (!this.canDraw(station, precedence, terms)) return false;
    // A station that lags a little stays in the group, rather than needing every later parcel to itself.
    const shares = (other: number): boolean =>
      other !== this.self && terms.shares(other) && this.hasRoom(other, precedence, terms, 2);
    const load = this.delivery.load(station, precedence, { contentBytes: terms.contentBytes, shares });
    if (load.records.length > 0)
      this.custody.add(this.sealer.seal(load, terms.effort), precedence, load.to, load.claims);
    return load.records.length > 0;
  }

  riders(station: number, roomBytes: number, eachBytes: number): Uint8Array[] {
    const riders: Uint8Array[] = [];
    let leftBytes = roomBytes;
    for (const precedence of PRECEDENCE_RANKS) {
      // Receipts that wait their turn in custody are not to pile up there.
      if (this.custody.agenda.of(station, precedence).size >= 64) continue;
      const load = this.delivery.receiptsLoad(station, precedence, true);
      if (load.records.length === 0) continue;
      const parcel = this.sealer.seal(load, "best");
      if (parcel.length > Math.min(leftBytes - 2, eachBytes))
        this.custody.add(parcel, precedence, load.to, load.claims);
      else leftBytes -= riders[riders.push(parcel) - 1]!.length + 2;
    }
    return riders;
  }

  isBackedUp(station: number, precedence: number, terms: Terms): boolean {
    return this.delivery.hasWork(station, precedence) && !this.hasRoom(station, precedence, terms, 1);
  }

  release(parcel: Held, station: number, unheard = false): void {
    this.custody.release(parcel, station);
    this.delivery.released(parcel.claimsOf(station), unheard);
  }

  handedAtMs(station: number): number | undefined {
    return this.delivery.handedAtMs(station);
  }

  private hasRoom(station: number, precedence: number, terms: Terms, windows: number): boolean {
    const held = this.custody.agenda.of(station, precedence);
    if (held.size === 0) return true;
    if (held.size >= windows * terms.windowParcels || this.custody.bytes > CUSTODY_SHARE * this.maxStoreBytes)
      return false;
    let bytes = 0;
    for (const parcel of held) bytes += parcel.size;
    return bytes < windows * terms.windowBytes;
  }
}

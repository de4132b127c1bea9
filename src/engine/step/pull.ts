import { runTag } from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import type { Custody, Forwarder, Leg } from "../custody/index.js";
import { PRECEDENCE_RANKS, type Supply, type Terms } from "../link/index.js";
import type { Sealer } from "../membership/index.js";
import type { Delivery, ParcelDraft } from "../outbox/index.js";
import type { Router } from "../routing/index.js";

/** Past this share of the store in our own parcels, a station gets a new one only when it has none. */
const CUSTODY_SHARE = 1 / 16;
const LOCAL_CONTENT_BYTES = 1024 * 1024;
const MAX_LEGS = 256;
/** A route that costs this much has a radio on it. */
const RADIO_METRIC = 10;

/** What links pull from: parcels in custody by next hop, and new ones sealed from what delivery has due. */
export class Dispatch implements Supply {
  /** For each precedence and next hop, the recipients that had something due when a link last looked. */
  private readonly due = PRECEDENCE_RANKS.map(() => new Map<number, number[]>());
  private readonly seen = PRECEDENCE_RANKS.map(() => new Set<number>());
  private readonly drawnAt = new Map<number, number>();
  private draws = 0;

  constructor(
    private readonly context: Context,
    private readonly self: number,
    private readonly delivery: Delivery,
    private readonly custody: Custody,
    private readonly forwarder: Forwarder,
    private readonly router: Router,
    private readonly sealer: Sealer,
    private readonly maxStoreBytes: () => number,
  ) {}

  get lastWorkAtMs(): number {
    return this.delivery.lastWorkAtMs;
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
        { from: self, precedence, rank: 0, travelledMs: 0, via: [] },
      );
      delivery.released(claims, { to: self });
      context.wake(context.nowMs);
    }
  }

  /** Before the links pull. */
  prepare(): void {
    this.forwarder.reroute();
    for (const precedence of PRECEDENCE_RANKS) {
      const due = this.due[precedence]!;
      due.clear();
      this.seen[precedence] = new Set(this.delivery.stations(precedence));
      for (const station of this.seen[precedence]) {
        const hop = station === this.self ? undefined : this.forwarder.wayTo(station, precedence)?.hop;
        if (hop !== undefined && !due.get(hop)?.push(station)) due.set(hop, [station]);
      }
    }
  }

  /** Whether a station has come to have something due since `prepare`. */
  isUnsettled(): boolean {
    return PRECEDENCE_RANKS.some((precedence) =>
      this.delivery.stations(precedence).some((station) => !this.seen[precedence]!.has(station)),
    );
  }

  stations(precedence: number): Iterable<number> {
    const hops = new Set(this.forwarder.legs.stations(precedence));
    for (const [hop, stations] of this.due[precedence]!) {
      // With no leg for this hop, a recipient that holds parcels has them on another way, and they go first.
      const idle = (station: number): boolean => this.custody.own.of(station, precedence).size === 0;
      if (!hops.has(hop) && stations.some((station) => this.delivery.hasWork(station, precedence) && idle(station)))
        hops.add(hop);
    }
    return hops;
  }

  held(hop: number, precedence: number): Leg[] {
    const legs: Leg[] = [];
    for (const leg of this.forwarder.legs.of(hop, precedence)) if (legs.push(leg) === MAX_LEGS) break;
    return legs;
  }

  find(id: number, hop: number): Leg | undefined {
    return this.forwarder.find(id, hop);
  }

  canDraw(hop: number, precedence: number, terms: Terms): boolean {
    return this.drawable(hop, precedence, terms).length > 0;
  }

  draw(hop: number, precedence: number, terms: Terms): boolean {
    const turn = (station: number): number => this.drawnAt.get(station) ?? 0;
    const [station] = this.drawable(hop, precedence, terms).sort((a, b) => turn(a) - turn(b));
    if (station === undefined) return false;
    this.drawnAt.set(station, ++this.draws);
    const shares = (other: number): boolean => {
      const next = other === this.self ? undefined : this.forwarder.wayTo(other, precedence)?.hop;
      // A station that lags a little stays in the group, rather than needing every later parcel to itself.
      return next !== undefined && (next === hop || terms.shares(next)) && this.hasRoom(other, precedence, terms, 2);
    };
    const load = this.delivery.load(station, precedence, { contentBytes: terms.contentBytes, shares });
    const byRadio = load.to.some((to) => (this.router.table.destinations.get(to)?.route?.metric ?? 0) >= RADIO_METRIC);
    if (load.records.length > 0) this.keep(load, this.sealer.seal(load, byRadio ? "best" : terms.effort));
    return load.records.length > 0;
  }

  riders(station: number, roomBytes: number, eachBytes: number): Uint8Array[] {
    const riders: Uint8Array[] = [];
    let leftBytes = roomBytes;
    for (const precedence of PRECEDENCE_RANKS) {
      // Receipts that wait their turn in custody are not to pile up there.
      if (this.custody.own.of(station, precedence).size >= 64) continue;
      const load = this.delivery.receiptsLoad(station, precedence, true);
      if (load.records.length === 0) continue;
      const parcel = this.sealer.seal(load, "best");
      if (parcel.length > Math.min(leftBytes - 2, eachBytes)) this.keep(load, parcel);
      else leftBytes -= riders[riders.push(parcel) - 1]!.length + 2;
    }
    return riders;
  }

  isBackedUp(station: number, precedence: number, terms: Terms): boolean {
    return this.delivery.hasWork(station, precedence) && !this.hasRoom(station, precedence, terms, 1);
  }

  release(leg: Leg, hop: number, unheard = false): void {
    // Only a recipient can be taken to have heard something in silence.
    if (unheard && [...(leg.recipientsByHop.get(hop) ?? [])].some((station) => station !== hop)) return;
    for (const station of this.forwarder.taken(leg, hop))
      this.delivery.released(leg.parcel.claimsOf(station), { to: hop, unheard });
    this.forwarder.assign();
  }

  refused(leg: Leg, hop: number): void {
    const own = leg.recipientsByHop.get(hop)?.has(hop);
    this.forwarder.refused(leg, hop);
    if (own) this.delivery.released(leg.parcel.claimsOf(hop), { to: hop });
  }

  handedAtMs(station: number): number | undefined {
    return this.delivery.handedAtMs(station);
  }

  private keep(load: ParcelDraft, parcel: Uint8Array): void {
    const { precedence, to, claims, overtakes } = load;
    const label = {
      from: this.self,
      precedence,
      overtakes,
      addressed: to.length,
      via: [],
      sealedAtMs: this.context.poweredMs,
      claims,
    };
    this.custody.add(parcel, label, to);
    this.forwarder.assign();
  }

  private drawable(hop: number, precedence: number, terms: Terms): number[] {
    if (this.forwarder.legs.of(hop, precedence).size >= MAX_LEGS) return [];
    const stations = this.due[precedence]!.get(hop) ?? [];
    return stations.filter(
      (station) => this.delivery.hasWork(station, precedence) && this.hasRoom(station, precedence, terms, 1),
    );
  }

  private hasRoom(station: number, precedence: number, terms: Terms, windows: number): boolean {
    const held = this.custody.own.of(station, precedence);
    if (held.size === 0) return true;
    const { ownBytes } = this.custody;
    if (held.size >= windows * terms.windowParcels || ownBytes > CUSTODY_SHARE * this.maxStoreBytes()) return false;
    let bytes = 0;
    for (const parcel of held) bytes += parcel.size;
    return bytes < windows * terms.windowBytes;
  }
}

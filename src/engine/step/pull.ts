import { PRECEDENCE_RANKS } from "../base/index.js";
import { MAX_LEGS, type Custody, type Forwarder, type ParcelDraft } from "../custody/index.js";
import type { Supply, Terms } from "../link/index.js";
import type { Drafts } from "./drafts.js";
import type { Modules } from "./modules.js";

/** Past this share of the store in our own parcels, a station gets a new one only when it has none. */
const CUSTODY_SHARE = 1 / 16;

/** A route that costs this much has a radio on it. */
const RADIO_METRIC = 10;

/** What links pull from: parcels in custody by next hop, and new ones sealed from what delivery has due. */
export class Pull implements Supply {
  /** For each precedence and next hop, the recipients that had something due when a link last looked. */
  private readonly due = PRECEDENCE_RANKS.map(() => new Map<number, number[]>());
  private readonly seen = PRECEDENCE_RANKS.map(() => new Set<number>());
  private readonly drawnAt = new Map<number, number>();
  private draws = 0;

  private readonly self: number;
  private readonly parcels: Custody["parcels"];
  private readonly forwarder: Forwarder;

  constructor(
    private readonly modules: Modules,
    private readonly drafts: Drafts,
  ) {
    this.self = modules.membership.directory.self;
    this.parcels = modules.custody.parcels;
    this.forwarder = modules.custody.forwarder;
  }

  get lastWorkAtMs(): number {
    return this.drafts.lastWorkAtMs;
  }

  /** Before the links pull. */
  prepare(): void {
    this.forwarder.reroute();
    for (const precedence of PRECEDENCE_RANKS) {
      const due = this.due[precedence]!;
      due.clear();
      this.seen[precedence] = new Set(this.drafts.stationsWithWork(precedence));
      for (const station of this.seen[precedence]) {
        if (station === this.self) continue;
        const hop = this.forwarder.wayTo(station, precedence)?.hop;
        if (hop === undefined) this.modules.context.timers.wakeAt(this.forwarder.reopensAtMs(station, precedence));
        else if (!due.get(hop)?.push(station)) due.set(hop, [station]);
      }
    }
  }

  /** Whether a station has come to have something due since `prepare`. */
  isUnsettled(): boolean {
    return PRECEDENCE_RANKS.some((precedence) =>
      this.drafts.stationsWithWork(precedence).some((station) => !this.seen[precedence]!.has(station)),
    );
  }

  stations(precedence: number): Iterable<number> {
    const hops = new Set(this.forwarder.legs.stations(precedence));
    for (const [hop, stations] of this.due[precedence]!) {
      // With no leg for this hop, a recipient that holds parcels has them on another way, and they go first.
      const idle = (station: number): boolean => this.parcels.own.of(station, precedence).size === 0;
      if (!hops.has(hop) && stations.some((station) => this.drafts.hasWork(station, precedence) && idle(station)))
        hops.add(hop);
    }
    return hops;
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
    const draft = this.drafts.addMessages(this.drafts.takeReceipts(station, precedence), {
      contentBytes: terms.contentBytes,
      shares,
    });
    const byRadio = draft.to.some(
      (to) => (this.modules.router.table.destinations.get(to)?.route?.metric ?? 0) >= RADIO_METRIC,
    );
    if (draft.records.length > 0)
      this.keep(draft, this.modules.membership.sealer.seal(draft, byRadio ? "best" : terms.effort));
    return draft.records.length > 0;
  }

  drawReceipts(station: number, roomBytes: number, eachBytes: number): Uint8Array[] {
    const riders: Uint8Array[] = [];
    let leftBytes = roomBytes;
    for (const precedence of PRECEDENCE_RANKS) {
      // Receipts that wait their turn in custody are not to pile up there.
      if (this.parcels.own.of(station, precedence).size >= 64) continue;
      this.modules.inbox.streams.queueDelayedReceipts(station);
      const draft = this.drafts.takeReceipts(station, precedence);
      if (draft.records.length === 0) continue;
      const parcel = this.modules.membership.sealer.seal(draft, "best");
      if (parcel.length > Math.min(leftBytes - 2, eachBytes)) this.keep(draft, parcel);
      else leftBytes -= riders[riders.push(parcel) - 1]!.length + 2;
    }
    return riders;
  }

  isBackedUp(station: number, precedence: number, terms: Terms): boolean {
    return this.drafts.hasWork(station, precedence) && !this.hasRoom(station, precedence, terms, 1);
  }

  handedAtMs(station: number): number | undefined {
    return this.modules.inbox.handover.handedAtMs(station);
  }

  private keep(draft: ParcelDraft, parcel: Uint8Array): void {
    const { precedence, to, cargo, overtakes } = draft;
    const label = {
      from: this.self,
      precedence,
      overtakes,
      addressed: to.length,
      via: [],
      sealedAtMs: this.modules.context.timers.poweredMs,
      cargo,
    };
    this.forwarder.add(parcel, label, to);
    this.forwarder.assign();
  }

  private drawable(hop: number, precedence: number, terms: Terms): number[] {
    if (this.forwarder.legs.of(hop, precedence).size >= MAX_LEGS) return [];
    const stations = this.due[precedence]!.get(hop) ?? [];
    return stations.filter(
      (station) => this.drafts.hasWork(station, precedence) && this.hasRoom(station, precedence, terms, 1),
    );
  }

  private hasRoom(station: number, precedence: number, terms: Terms, windows: number): boolean {
    const held = this.parcels.own.of(station, precedence);
    if (held.size === 0) return true;
    const { ownBytes } = this.parcels;
    if (
      held.size >= windows * terms.windowParcels ||
      ownBytes > CUSTODY_SHARE * this.modules.storage.budget.configuredBytes
    )
      return false;
    let bytes = 0;
    for (const parcel of held) bytes += parcel.size;
    return bytes < windows * terms.windowBytes;
  }
}

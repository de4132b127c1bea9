import { PRECEDENCE_RANKS, WorkQueue, type Context } from "../base/index.js";
import type { Router, Way } from "../routing/index.js";
import { Leg, type HopResult } from "./leg.js";
import type { ParcelStore, StoredParcel } from "./parcel-store.js";
import type { Label } from "./tables.js";

/** How much of one recipient's relayed backlog is put before the links at once, so that others' parcels get between. */
const WINDOW = { bytes: 64 * 1024, parcels: 32, looked: 512 };
/** How much is left with a relay for a station that nobody has heard of. */
const DEPOSIT_BYTES = 16 * 1024;
const REFUSAL_PAUSE = { firstMs: 2000, longestMs: 600_000 };

/** A link looks at no more than this many legs for one next hop and precedence. */
export const MAX_LEGS = 256;

const laneKey = (station: number, precedence: number): number => station * PRECEDENCE_RANKS.length + precedence;

interface Lane {
  station: number;
  precedence: number;
  /** The way that its parcels were last assigned by. */
  way: string;
  /** Its relayed parcels that go ahead of the rest. */
  overtaking: Set<StoredParcel>;
  assigned: Map<StoredParcel, { leg: Leg; hop: number }>;
}

/** Gives each parcel in custody its next hops, and new ones when routes change. */
export class Forwarder {
  /** By next hop. */
  readonly legs = new WorkQueue<Leg>();
  private readonly lanes = new Map<number, Lane>();
  private readonly unsettled = new Set<Lane>();
  private readonly byId = new Map<number, Set<Leg>>();
  private readonly deposited = new Map<number, number>();
  private readonly refusals = new Map<number, { hop: number; untilMs: number; pauseMs: number }>();

  constructor(
    private readonly context: Context,
    private readonly parcels: ParcelStore,
    private readonly router: Router,
  ) {
    for (const parcel of parcels.all.values()) for (const station of parcel.recipients) this.changed(parcel, station);
  }

  /** Takes a parcel into parcels. */
  add(bytes: Uint8Array, label: Label, recipients: number[]): void {
    const parcel = this.parcels.add(bytes, label, recipients);
    for (const station of parcel.recipients) this.changed(parcel, station);
  }

  /** Stops keeping a parcel for one of its recipients. */
  release(parcel: StoredParcel, station: number): void {
    if (!parcel.recipients.has(station)) return;
    this.parcels.release(parcel, station);
    this.changed(parcel, station);
  }

  drop(parcel: StoredParcel): void {
    for (const station of [...parcel.recipients]) this.release(parcel, station);
  }

  find(id: number, hop: number): Leg | undefined {
    for (const leg of this.byId.get(id) ?? []) if (leg.targets.has(hop)) return leg;
    return undefined;
  }

  legOf(parcel: StoredParcel, station: number): { leg: Leg; hop: number } | undefined {
    return this.lanes.get(laneKey(station, parcel.record.precedence))?.assigned.get(parcel);
  }

  /** The way for new parcels. Undefined while the station is away, or its next hop has no room. */
  wayTo(station: number, precedence: number): Way | undefined {
    const way = this.router.wayTo(station, precedence);
    const refusal = this.refusals.get(laneKey(station, precedence));
    return refusal && refusal.hop === way?.hop && this.context.timers.nowMs < refusal.untilMs ? undefined : way;
  }

  /** For a station that has no way: when its absence ends, or the pause after a refusal. */
  reopensAtMs(station: number, precedence: number): number {
    const isAway = this.router.wayTo(station, precedence) === undefined;
    const untilMs = isAway
      ? this.router.table.destinations.get(station)?.awayUntilMs
      : this.refusals.get(laneKey(station, precedence))?.untilMs;
    return untilMs ?? Infinity;
  }

  /** There is a new way to the station, so an old refusal or deposit no longer counts. */
  found(station: number): void {
    this.deposited.delete(station);
    for (const precedence of PRECEDENCE_RANKS) this.refusals.delete(laneKey(station, precedence));
  }

  /** The relay that refused the last parcel for the station that it was offered. */
  refuser(station: number, precedence: number): number | undefined {
    return this.refusals.get(laneKey(station, precedence))?.hop;
  }

  /** Ends a leg at one next hop. Returns the recipients for which the parcel has left custody. */
  endLeg({ leg, hop, kind }: HopResult): number[] {
    const stations = [...(leg.recipientsByHop.get(hop) ?? [])];
    // A relay that refuses a parcel has still opened its own copy.
    const released = stations.filter((station) => kind !== "refused" || station === hop);
    for (const station of stations) {
      const key = laneKey(station, leg.precedence);
      if (kind !== "refused") this.refusals.delete(key);
      if (!released.includes(station)) this.pause(key, hop, leg.parcel);
      else if (hop !== station && this.router.depotFor(station) !== undefined)
        this.deposited.set(station, (this.deposited.get(station) ?? 0) + leg.size);
    }
    for (const station of released) this.release(leg.parcel, station);
    if (kind === "refused") this.reroute();
    else this.assign();
    return released;
  }

  private pause(key: number, hop: number, parcel: StoredParcel): void {
    const last = this.refusals.get(key);
    const pauseMs =
      last && last.untilMs > this.context.timers.nowMs
        ? last.pauseMs
        : Math.min(2 * (last?.pauseMs ?? REFUSAL_PAUSE.firstMs / 2), REFUSAL_PAUSE.longestMs);
    this.refusals.set(key, { hop, untilMs: this.context.timers.nowMs + pauseMs, pauseMs });
    this.unassign(this.lanes.get(key)!, parcel);
  }

  /** Once a step, and whenever a way may have changed. */
  reroute(): void {
    const { timers } = this.context;
    for (const [key, { untilMs, pauseMs }] of this.refusals) {
      if (this.lanes.has(key)) continue;
      if (timers.nowMs < untilMs + pauseMs) timers.wakeAt(untilMs + pauseMs);
      else this.refusals.delete(key);
    }
    for (const lane of this.lanes.values()) {
      const way = this.wayTo(lane.station, lane.precedence);
      if (!way) timers.wakeAt(this.reopensAtMs(lane.station, lane.precedence));
      const described = way ? `${way.hop} ${way.live || this.router.depotFor(lane.station)}` : "";
      if (described !== lane.way) this.unsettled.add(lane);
      lane.way = described;
    }
    this.assign();
  }

  /** After parcels have come or gone. */
  assign(): void {
    for (const lane of this.unsettled) {
      for (const [parcel, { hop }] of lane.assigned)
        if (this.hopFor(parcel, lane.station) !== hop) this.unassign(lane, parcel);
    }
    for (const lane of this.unsettled) this.fill(lane);
    this.unsettled.clear();
  }

  private changed(parcel: StoredParcel, station: number): void {
    const { precedence, overtakes } = parcel.record;
    const key = laneKey(station, precedence);
    const lane = this.lanes.get(key) ?? {
      station,
      precedence,
      way: "?",
      overtaking: new Set<StoredParcel>(),
      assigned: new Map(),
    };
    this.lanes.set(key, lane);
    this.unsettled.add(lane);
    if (parcel.recipients.has(station)) return void (overtakes && parcel.relayed && lane.overtaking.add(parcel));
    lane.overtaking.delete(parcel);
    this.unassign(lane, parcel);
  }

  private fill(lane: Lane): void {
    const { station, precedence, assigned } = lane;
    const [own, relayed] = [this.parcels.own.of(station, precedence), this.parcels.relayed.of(station, precedence)];
    if (own.size + relayed.size === 0) return void this.lanes.delete(laneKey(station, precedence));
    // A tombstone must reach the recipient before the message that it withdraws, if that is still here.
    if ([...lane.overtaking].some((parcel) => !assigned.has(parcel))) {
      for (const parcel of [...assigned.keys()])
        if (parcel.relayed && !parcel.record.overtakes) this.unassign(lane, parcel);
    }
    // One parcel is enough to find out whether a relay has room again.
    const trial = this.refusals.has(laneKey(station, precedence));
    if (trial) {
      const [first] = [lane.overtaking, own, relayed].find(({ size }) => size > 0)!;
      return void (assigned.size === 0 && this.launch(first!, station));
    }
    for (const parcel of [...lane.overtaking, ...own]) if (!assigned.has(parcel)) this.launch(parcel, station);
    let [bytes, count, looked] = [0, 0, 0];
    for (const parcel of relayed) {
      if (bytes >= WINDOW.bytes || count >= WINDOW.parcels || looked++ >= WINDOW.looked) break;
      if (!assigned.has(parcel)) this.launch(parcel, station);
      if (assigned.has(parcel)) [bytes, count] = [bytes + parcel.size, count + 1];
    }
  }

  /** One leg serves every recipient of the parcel that has none yet. */
  private launch(parcel: StoredParcel, lead: number): void {
    if (this.hopFor(parcel, lead) === undefined) return;
    const duties = new Map<number, Set<number>>();
    for (const station of parcel.recipients) {
      const hop = this.legOf(parcel, station) ? undefined : this.hopFor(parcel, station);
      if (hop !== undefined) duties.set(hop, (duties.get(hop) ?? new Set<number>()).add(station));
    }
    const leg = new Leg(this.context, parcel, duties);
    this.byId.set(leg.id, (this.byId.get(leg.id) ?? new Set<Leg>()).add(leg));
    for (const [hop, stations] of duties) {
      this.legs.add(hop, leg.precedence, leg);
      for (const station of stations)
        this.lanes.get(laneKey(station, leg.precedence))!.assigned.set(parcel, { leg, hop });
    }
  }

  private unassign(lane: Lane, parcel: StoredParcel): void {
    const assignment = lane.assigned.get(parcel);
    if (!assignment) return;
    const { leg, hop } = assignment;
    lane.assigned.delete(parcel);
    this.unsettled.add(lane);
    const stations = leg.recipientsByHop.get(hop)!;
    if (stations.delete(lane.station) && stations.size > 0) return;
    leg.recipientsByHop.delete(hop);
    leg.targets.delete(hop);
    this.legs.remove(hop, leg.precedence, leg);
    const namesakes = this.byId.get(leg.id)!;
    if (leg.targets.size === 0 && namesakes.delete(leg) && namesakes.size === 0) this.byId.delete(leg.id);
  }

  private hopFor({ record, relayed, size }: StoredParcel, station: number): number | undefined {
    const way = this.wayTo(station, record.precedence);
    if (!way || way.live) return way?.hop;
    // Without a live route only the past says where to go, and that must not lead back.
    if (way.hop !== station) return way.hop === record.from || record.via.includes(way.hop) ? undefined : way.hop;
    const depot = relayed ? undefined : this.router.depotFor(station);
    const allowed = record.overtakes
      ? this.deposited.has(station)
      : (this.deposited.get(station) ?? 0) + size <= DEPOSIT_BYTES;
    return depot !== undefined && allowed && this.refusals.get(laneKey(station, record.precedence))?.hop !== depot
      ? depot
      : station;
  }
}

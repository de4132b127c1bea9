import { ensureIn, PRECEDENCE_RANKS, WorkQueue, type Timers } from "../base/index.js";
import type { Router, Way } from "../routing/index.js";
import { Leg, type HopResult } from "./leg.js";
import type { ParcelStore, StoredParcel } from "./parcel-store.js";
import type { Label } from "./tables.js";

/** How much of one recipient's relayed backlog has legs at once. The limit lets other parcels get between. */
const WINDOW = { bytes: 64 * 1024, parcels: 32, scanned: 512 };
/** How much is left with a relay for a station that nobody has heard of. */
const MAX_DEPOSIT_BYTES = 16 * 1024;
const REFUSAL_PAUSE = { firstMs: 2000, maxMs: 600_000 };
/** After a refusal, a queue has one leg, and one more for each few that the relay takes. So it wastes little when it fills again. */
const AFTER_REFUSAL = { takenPerLeg: 4, maxTaken: 256 };
/** A link looks at no more than this many legs for one next hop and precedence. */
export const MAX_LEGS = 256;

const queueKey = (station: number, precedence: number): number => station * PRECEDENCE_RANKS.length + precedence;

/** One recipient's parcels at one precedence. */
interface Queue {
  station: number;
  precedence: number;
  /** Describes the way by which the parcels were last assigned. */
  way?: string;
  /** The relayed parcels that go ahead of the rest. */
  overtaking: Set<StoredParcel>;
  assigned: Map<StoredParcel, { leg: Leg; hop: number }>;
}

/** A relay's latest refusal of a queue's parcels. */
interface Refusal {
  hop: number;
  untilMs: number;
  pauseMs: number;
  /** How many parcels have been taken since. */
  taken: number;
}

/** Gives each parcel in custody its next hops, and new ones when routes change. */
export class Forwarder {
  /** By next hop. */
  readonly legs = new WorkQueue<Leg>();
  private readonly queues = new Map<number, Queue>();
  /** The queues whose parcels or way have changed since their legs were assigned. */
  private readonly changed = new Set<Queue>();
  private readonly depositedBytes = new Map<number, number>();
  /** By the key of a queue, which a refusal may outlast. */
  private readonly refusals = new Map<number, Refusal>();

  constructor(
    private readonly timers: Timers,
    private readonly parcels: ParcelStore,
    private readonly router: Router,
  ) {
    for (const parcel of parcels.all.values()) this.enqueue(parcel);
  }

  /** Takes a parcel or its fragments into custody. Our own is sealed while a link pulls, so it gets its leg at once. */
  add(pieces: readonly Uint8Array[], label: Label, recipients: number[]): StoredParcel[] {
    const added = pieces.map((bytes) => this.parcels.add(bytes, label, recipients));
    for (const parcel of added) this.enqueue(parcel);
    if (label.via.length === 0) this.assign();
    return added;
  }

  /** Keeps a fragment from having a leg while the rest of its parcel comes, or ends that. */
  setWaiting(fragment: StoredParcel, isWaiting: boolean): void {
    if (fragment.isWaiting === isWaiting) return;
    fragment.isWaiting = isWaiting;
    for (const station of fragment.recipients) this.changed.add(this.queueOf(fragment, station));
  }

  /** Stops keeping a parcel for one of its recipients. */
  release(parcel: StoredParcel, station: number): void {
    if (!parcel.recipients.has(station)) return;
    this.parcels.release(parcel, station);
    const queue = this.queueOf(parcel, station);
    this.changed.add(queue);
    queue.overtaking.delete(parcel);
    this.unassign(queue, parcel);
  }

  drop(parcel: StoredParcel): void {
    for (const station of [...parcel.recipients]) this.release(parcel, station);
  }

  legOf(parcel: StoredParcel, station: number): { leg: Leg; hop: number } | undefined {
    return this.queues.get(queueKey(station, parcel.record.precedence))?.assigned.get(parcel);
  }

  /** The way for new parcels. Undefined while the station is away, or its next hop has no room. */
  wayTo(station: number, precedence: number, passed?: readonly number[]): Way | undefined {
    const way = this.router.wayTo(station, precedence, passed);
    const refusal = this.refusals.get(queueKey(station, precedence));
    return refusal?.taken === 0 && refusal.hop === way?.hop && this.timers.nowMs < refusal.untilMs ? undefined : way;
  }

  /** The next hop for which a new parcel is drawn. No link draws for a parked station, so its depot must. */
  hopForNew(station: number, precedence: number): number | undefined {
    const hop = this.wayTo(station, precedence)?.hop;
    const isStranded =
      hop === station && this.router.links.isParked(hop) && this.parcels.own.of(hop, precedence).size === 0;
    return (isStranded ? this.depotFor(station, precedence, 0) : undefined) ?? hop;
  }

  /** For a station that has no way: when its absence ends, or the pause after a refusal. */
  reopensAtMs(station: number, precedence: number): number {
    if (this.router.wayTo(station, precedence))
      return this.refusals.get(queueKey(station, precedence))?.untilMs ?? Infinity;
    return this.router.table.destinations.get(station)?.awayUntilMs ?? Infinity;
  }

  /** Forgets a station's refusals and deposits, because there is a new way to it. */
  found(station: number): void {
    this.depositedBytes.delete(station);
    for (const precedence of PRECEDENCE_RANKS) this.refusals.delete(queueKey(station, precedence));
  }

  /** The relay that refused the last parcel for this station. */
  refuser(station: number, precedence: number): number | undefined {
    const refusal = this.refusals.get(queueKey(station, precedence));
    return refusal?.taken === 0 ? refusal.hop : undefined;
  }

  /** Ends a leg at one next hop. Returns the recipients for which the parcel has left custody. */
  endLeg({ leg, hop, kind }: HopResult): number[] {
    const stations = [...(leg.recipientsByHop.get(hop) ?? [])];
    // A relay that refuses a parcel has still opened its own copy.
    const released = stations.filter((station) => kind !== "refused" || station === hop);
    for (const station of stations) {
      if (kind !== "refused") this.noteTaken(queueKey(station, leg.parcel.record.precedence), hop);
      if (station === hop) continue;
      if (kind === "refused") this.pause(leg.parcel, station, hop);
      else if (this.router.depotFor(station) !== undefined)
        this.depositedBytes.set(station, (this.depositedBytes.get(station) ?? 0) + leg.bytes.length);
    }
    for (const station of released) this.release(leg.parcel, station);
    if (kind === "refused") this.reroute(stations);
    else this.assign();
    return released;
  }

  /** Gives legs to the parcels that have none, and new legs to those of these stations whose way has changed. */
  reroute(stations: Iterable<number>): void {
    const { timers } = this;
    for (const [key, { untilMs, pauseMs }] of this.refusals) {
      if (this.queues.has(key)) continue;
      if (timers.nowMs < untilMs + pauseMs) timers.wakeAt(untilMs + pauseMs);
      else this.refusals.delete(key);
    }
    for (const station of stations) {
      for (const precedence of PRECEDENCE_RANKS) {
        const queue = this.queues.get(queueKey(station, precedence));
        if (queue) this.followWay(queue);
      }
    }
    this.assign();
  }

  private followWay(queue: Queue): void {
    const way = this.wayTo(queue.station, queue.precedence);
    if (!way) this.timers.wakeAt(this.reopensAtMs(queue.station, queue.precedence));
    const described = way ? [way.hop, way.isLive || this.router.depotFor(queue.station), way.others].join() : "none";
    if (described !== queue.way) this.changed.add(queue);
    queue.way = described;
  }

  private pause(parcel: StoredParcel, station: number, hop: number): void {
    const { nowMs } = this.timers;
    const key = queueKey(station, parcel.record.precedence);
    const last = this.refusals.get(key);
    const grownMs = !last ? 0 : last.pauseMs * (nowMs < last.untilMs ? 1 : 2 / (1 + last.taken / 2));
    const pauseMs = Math.min(Math.max(grownMs, REFUSAL_PAUSE.firstMs), REFUSAL_PAUSE.maxMs);
    this.refusals.set(key, { hop, untilMs: nowMs + pauseMs, pauseMs, taken: 0 });
    this.unassign(this.queueOf(parcel, station), parcel);
  }

  private noteTaken(key: number, hop: number): void {
    const refusal = this.refusals.get(key);
    if (refusal?.hop !== hop || ++refusal.taken === AFTER_REFUSAL.maxTaken) this.refusals.delete(key);
  }

  /** Each recipient of a parcel in custody has a queue. */
  private queueOf(parcel: StoredParcel, station: number): Queue {
    return this.queues.get(queueKey(station, parcel.record.precedence))!;
  }

  private enqueue(parcel: StoredParcel): void {
    const { precedence, overtakes } = parcel.record;
    for (const station of parcel.recipients) {
      const make = (): Queue => ({ station, precedence, overtaking: new Set(), assigned: new Map() });
      const queue = ensureIn(this.queues, queueKey(station, precedence), make);
      this.changed.add(queue);
      if (overtakes && parcel.isRelayed) queue.overtaking.add(parcel);
    }
  }

  private assign(): void {
    for (const queue of this.changed) {
      for (const [parcel, { hop }] of queue.assigned)
        if (this.hopFor(parcel, queue.station) !== hop) this.unassign(queue, parcel);
    }
    for (const queue of this.changed) this.fill(queue);
    this.changed.clear();
  }

  private fill(queue: Queue): void {
    const { station, precedence, overtaking, assigned } = queue;
    const [own, relayed] = [this.parcels.own.of(station, precedence), this.parcels.relayed.of(station, precedence)];
    // A tombstone must reach the recipient before the message that it withdraws, if that is still here.
    if ([...overtaking].some((parcel) => !assigned.has(parcel))) {
      for (const parcel of assigned.keys())
        if (parcel.isRelayed && !parcel.record.overtakes) this.unassign(queue, parcel);
    }
    if (own.size + relayed.size === 0) this.queues.delete(queueKey(station, precedence));
    const taken = this.refusals.get(queueKey(station, precedence))?.taken ?? Infinity;
    const isFull = (): boolean => assigned.size > Math.floor(taken / AFTER_REFUSAL.takenPerLeg);
    const ahead = taken < Infinity ? [...own].filter(({ record }) => record.isAhead) : [];
    for (const parcel of [...overtaking, ...ahead, ...own]) if (!isFull()) this.ensureLeg(parcel, queue);
    let [bytes, count, scanned] = [0, 0, 0];
    const senders = new Set<number>();
    for (const parcel of relayed) {
      if (isFull() || bytes >= WINDOW.bytes || count >= WINDOW.parcels || scanned++ >= WINDOW.scanned) break;
      const { from, follows } = parcel.record;
      // A probe that passed a body here would find it missing, and have it sent again.
      if (!follows || !senders.has(from)) this.ensureLeg(parcel, queue);
      if (parcel.isWaiting) senders.add(from);
      if (!assigned.has(parcel)) continue;
      [bytes, count] = [bytes + parcel.size, count + parcel.fraction];
      if (!follows) senders.add(from);
    }
  }

  /** A new leg also serves every other recipient of the parcel that has none. */
  private ensureLeg(parcel: StoredParcel, queue: Queue): void {
    if (queue.assigned.has(parcel) || this.hopFor(parcel, queue.station) === undefined) return;
    const byHop = new Map<number, Set<number>>();
    for (const station of parcel.recipients) {
      const hop = this.legOf(parcel, station) ? undefined : this.hopFor(parcel, station);
      if (hop !== undefined) ensureIn(byHop, hop, () => new Set()).add(station);
    }
    const leg = new Leg(parcel, byHop);
    for (const [hop, stations] of byHop) {
      this.legs.add(hop, queue.precedence, leg);
      for (const station of stations) this.queueOf(parcel, station).assigned.set(parcel, { leg, hop });
    }
  }

  private unassign(queue: Queue, parcel: StoredParcel): void {
    const assignment = queue.assigned.get(parcel);
    if (!assignment) return;
    const { leg, hop } = assignment;
    queue.assigned.delete(parcel);
    this.changed.add(queue);
    const stations = leg.recipientsByHop.get(hop)!;
    stations.delete(queue.station);
    if (stations.size > 0) return;
    leg.recipientsByHop.delete(hop);
    this.legs.remove(hop, queue.precedence, leg);
  }

  private hopFor({ record, isRelayed, size, isWaiting }: StoredParcel, station: number): number | undefined {
    if (isWaiting) return undefined;
    const way = this.wayTo(station, record.precedence, [record.from, ...record.via]);
    if (!way || way.isLive) return way?.hop;
    // Without a live route the hop is a guess, which must not lead back to where the parcel has been.
    if (way.hop !== station) return way.hop === record.from || record.via.includes(way.hop) ? undefined : way.hop;
    const mayDeposit = !isRelayed && (!record.overtakes || this.depositedBytes.has(station));
    const addedBytes = record.overtakes ? -Infinity : size;
    return (mayDeposit ? this.depotFor(station, record.precedence, addedBytes) : undefined) ?? station;
  }

  /** The relay that can be left this much more for a station that nobody has heard of. */
  private depotFor(station: number, precedence: number, addedBytes: number): number | undefined {
    const depot = this.router.depotFor(station);
    const fits = (this.depositedBytes.get(station) ?? 0) + addedBytes <= MAX_DEPOSIT_BYTES;
    return fits && this.refuser(station, precedence) !== depot ? depot : undefined;
  }
}

import { MAX_UINT32 } from "../../../protocol/cbor.js";
import { PHASES, TAKEOVER_STEP, type Location } from "../../../protocol/event-records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import type { Random, Work } from "../base/index.js";
import type { PeerRuns } from "../membership/index.js";
import { EvictableTable, footprint, type Storage, type Table } from "../storage/index.js";
import { LISTENER_TABLES, type Marks, type StoredLocation } from "./tables.js";

const LINEAGE_STEP = 2 ** 14;
const roomFor = (key: string, { lived = [], standby, warrants = [], instance }: StoredLocation): number =>
  footprint(
    80 +
      3 * key.length +
      3 * lived.length +
      (instance ? 50 : 0) +
      JSON.stringify([standby, warrants.map(({ heirs }) => heirs)]).length +
      100 * warrants.length,
  );

export const takeoversOf = ({ epoch }: Pick<Location, "epoch">): number => Math.floor(epoch / TAKEOVER_STEP);

/** A number that moves leave unchanged. It differs between two takeovers that did not know of each other. */
export const lineageOf = ({ epoch }: Pick<Location, "epoch">): number => Math.floor(epoch / LINEAGE_STEP);

export const drawRegistration = (random: Random): number => Buffer.from(random.bytes(4)).readUInt32BE();

/** A listener from before registrations were drawn is known by its lineage, on which all stations agree. */
export const registrationOf = (claim: Pick<StoredLocation, "epoch" | "registration">): number =>
  claim.registration ?? Math.min(lineageOf(claim), MAX_UINT32);

/** A number that rises with each move. A first claim goes from epoch 0 to 1 without a move. */
export const movesOf = ({ epoch }: Pick<Location, "epoch">): number => (epoch > 1 ? epoch % LINEAGE_STEP : 0);
/** Whether the same listener may have got from one claim to the other by moves, or by none. */
export function followsByMoves(before: Location, after: Location): boolean {
  if (before.registration !== after.registration) return false;
  if (lineageOf(before) !== lineageOf(after) || after.epoch < before.epoch) return false;
  return before.station === after.station || movesOf(after) > movesOf(before);
}

export const nextTakeover = (known: Pick<Location, "epoch">, station: number): number =>
  (takeoversOf(known) + 1) * TAKEOVER_STEP + ((station * LINEAGE_STEP) % TAKEOVER_STEP);

/** Positive if `a` is the later claim. */
export const compareClaims = (a: Location, b: Location): number =>
  a.epoch - b.epoch || a.station - b.station || PHASES.indexOf(a.phase) - PHASES.indexOf(b.phase);

const MAX_FRESH = 16_384;
const DROPPED = "names";

/**
 * Each listener's latest location. One is kept if the listener has been here or was sent events. The rest have a share
 * of their own, so that claims to invented names cannot evict those that this station relies on.
 */
export class Locations {
  private readonly kept: EvictableTable<StoredLocation>;
  private readonly heard: EvictableTable<StoredLocation>;
  private readonly fresh = new BoundedMap<string, true>(MAX_FRESH);
  private readonly dropped: Table<boolean>;

  constructor(
    private readonly storage: Storage,
    private readonly peerRuns: PeerRuns,
  ) {
    this.kept = new EvictableTable(storage, LISTENER_TABLES.locations, "locations", roomFor);
    this.heard = new EvictableTable(storage, LISTENER_TABLES.heardLocations, "heardLocations", roomFor);
    this.dropped = storage.open(LISTENER_TABLES.hasDropped);
  }

  /** Until it has dropped a name, a station with no record of one that it had must have lost its store. */
  get hasDropped(): boolean {
    return this.dropped.get(DROPPED) === true;
  }

  of(listener: string): Location | undefined {
    const known = this.recordOf(listener);
    if (!known) return undefined;
    const { epoch, station, phase, lived, standby, warrants, instance: stored } = known;
    const ageMs = Math.max(this.storage.timers.poweredMs - (stored?.beganAtMs ?? 0), 0);
    const instance = stored && { id: stored.id, isFirst: stored.isFirst, ageMs: Math.min(ageMs, 2 ** 47) };
    return { epoch, station, phase, registration: registrationOf(known), lived, standby, warrants, instance };
  }

  marksOf(listener: string): Marks {
    return this.recordOf(listener) ?? {};
  }

  /** Whether this station can vouch for where the listener went. */
  wasHere(listener: string): boolean {
    const known = this.recordOf(listener);
    return known !== undefined && known.wasHere !== false;
  }

  firstEventOf(listener: string): number {
    return this.marksOf(listener).firstEvent ?? 0;
  }

  /** Whether the listener's station has lost its store since the listener was first said to be there. */
  hasStationReset(listener: string): boolean {
    const known = this.recordOf(listener);
    return known !== undefined && this.peerRuns.hasResetSince(known.station, known);
  }

  /** The station that the listener moved to from here, until a claim names any other station. */
  wentTo(listener: string): number | undefined {
    return this.recordOf(listener)?.wentTo;
  }

  setWentTo(listener: string, station: number): void {
    const location = this.recordOf(listener);
    if (location?.station === station) this.put(listener, { ...location, wentTo: station }, true);
  }

  /** Which listener of that name this is, and how many moves it is known to have made. */
  successionOf(listener: string): { registration: number; moves: number } {
    const known = this.recordOf(listener) ?? { epoch: 0, inherited: false };
    return { registration: registrationOf(known), moves: known.inherited ? 0 : movesOf(known) };
  }

  /** Whether the location was learnt in this run. */
  isFresh(listener: string): boolean {
    return this.fresh.has(listener);
  }

  isKept(listener: string): boolean {
    return this.kept.get(encodeURIComponent(listener)) !== undefined;
  }

  set(listener: string, location: Location, keep: boolean): void {
    const { epoch, station, phase, registration, lived, standby, warrants, instance } = location;
    const known = this.recordOf(listener);
    const isSame = known !== undefined && registrationOf(known) === registration;
    const isSameStay = isSame && known.station === station;
    const { resets } = isSameStay ? known : this.peerRuns.of(station);
    const inherited = known?.epoch === epoch && known.station === station && (known.inherited || !isSameStay);
    // A lower claim is for a new use of the name, which the earlier listener's senders cannot be told to follow.
    const isLower = known !== undefined && epoch < known.epoch && station !== known.station;
    if (isLower) this.noteDropped(listener);
    const beganAtMs = this.storage.timers.poweredMs - (instance?.ageMs ?? 0);
    const stored: StoredLocation = {
      ...{ epoch, station, phase, registration, lived, standby, warrants },
      instance: instance && { id: instance.id, isFirst: instance.isFirst, beganAtMs },
      resets: resets || undefined,
      inherited: inherited || undefined,
      wentTo: known?.wentTo === station ? station : undefined,
      wasHere: this.wasHere(listener) && !isLower,
      yielded: known?.yielded,
      isFirstHeard: isSame ? known.isFirstHeard : undefined,
      firstEvent: known?.firstEvent,
    };
    this.fresh.set(listener, true);
    this.put(listener, stored, keep);
  }

  mark(listener: string, marks: Marks): void {
    this.put(listener, { ...this.recordOf(listener)!, ...marks }, false);
  }

  keep(listener: string): void {
    const location = this.heard.get(encodeURIComponent(listener));
    if (location) this.put(listener, location, true);
  }

  remove(listener: string): void {
    this.noteDropped(listener);
    this.kept.delete(encodeURIComponent(listener));
  }

  trim(isNeeded: (listener: string) => boolean): void {
    this.heard.trim(() => true);
    this.kept.trim((key) => {
      const listener = decodeURIComponent(key);
      if (isNeeded(listener)) return false;
      this.noteDropped(listener);
      return true;
    });
  }

  *queueAll(): Work {
    for (const table of [this.kept, this.heard]) yield* table.queueAll();
  }

  private noteDropped(listener: string): void {
    if (this.wasHere(listener) && !this.hasDropped) this.dropped.put(DROPPED, true);
  }

  private put(listener: string, location: StoredLocation, keep: boolean): void {
    const key = encodeURIComponent(listener);
    const record = Object.fromEntries(Object.entries(location).filter(([, value]) => value !== undefined));
    if (keep && this.heard.get(key)) this.heard.delete(key);
    (keep || this.isKept(listener) ? this.kept : this.heard).put(key, record as unknown as StoredLocation);
  }

  private recordOf(listener: string): StoredLocation | undefined {
    const key = encodeURIComponent(listener);
    return this.kept.get(key) ?? this.heard.get(key);
  }
}

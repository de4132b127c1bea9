import type { Location } from "../../../protocol/event-records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { provenFrom } from "./heirs.js";
import type { ListenerParts } from "./parts.js";

const MAX_REMEMBERED = 256;

/** Why a station has no listener of a name. It is the `registration` of its disclaimer. */
export const DISCLAIMS = { dropped: 0, lost: 1, yielded: 2 } as const;

/** The lowest possible claim, by which a station says that it does not answer for the name. */
export const isDisclaimer = ({ epoch, phase }: Location): boolean => epoch === 0 && phase === "vacant";

/** Asks and answers single stations about where a listener is. */
export class Doubts {
  /** Names whose station has been asked, and until when its answer counts. */
  private readonly checks = new BoundedMap<string, number>(MAX_REMEMBERED);
  private readonly logged = new BoundedMap<string, true>(MAX_REMEMBERED);

  constructor(private readonly parts: ListenerParts) {}

  /** Checks a location with its station, since an `unlisten` can be missed. Only a wrong location is answered. */
  check(listener: string): void {
    const known = this.parts.locations.of(listener);
    if (!known || known.phase === "vacant") return;
    this.tell(known.station, listener, known);
    this.checks.set(listener, this.parts.context.timers.nowMs + 2 * this.parts.flood.roundTripMs);
  }

  isChecking(listener: string): boolean {
    return this.parts.context.timers.nowMs < (this.checks.get(listener) ?? -Infinity);
  }

  /** Answers a check with a later claim or a disclaimer only, so two stations cannot correct each other for ever. */
  answerCheck(listener: string, claim: Location, from: number, isLater: boolean): void {
    const { locations } = this.parts;
    if (locations.marksOf(listener).yielded === claim.registration) this.disclaim(from, listener, DISCLAIMS.yielded);
    else if (isLater && locations.wasHere(listener)) this.tell(from, listener, locations.of(listener)!, claim.epoch);
    else if (claim.phase === "live" && !locations.wasHere(listener)) this.disclaim(from, listener);
  }

  /** Only a station that has had the listener says where it went. Any other knows just what it was first told. */
  tellAbsent(station: number, listener: string): void {
    const { directory, locations } = this.parts;
    const known = locations.of(listener);
    if (!known || !locations.wasHere(listener)) this.disclaim(station, listener);
    else if (known.station !== directory.self) this.tell(station, listener, known);
  }

  /** `knownEpoch`: the station knows the claim at that epoch, and is sent the warrants since. */
  tell(station: number, listener: string, location: Location, knownEpoch = Infinity): void {
    this.parts.peers.sendLocation(station, listener, provenFrom(location, knownEpoch));
  }

  /** Logs once that a station's claim was refused. */
  logRefusal(listener: string, station: number, known: Location): void {
    const { context, directory, heirs } = this.parts;
    const key = `${station} ${listener}`;
    if (this.logged.has(key)) return;
    this.logged.set(key, true);
    const [name, stations] = [directory.name(station), heirs.names(known).join(", ")];
    const advice =
      known.station === directory.self
        ? `which lives here. Each sender stays with the one that it heard of first. Run "wilco unlisten" at the station that is not to have it`
        : `which only ${stations} may have. If ${name} is right, move the listener to one of those. If not, run "wilco unlisten" at ${name}, or remove ${name}`;
    context.outputs.warn(`refused ${name}'s claim to the listener "${listener}", ${advice}`);
  }

  private disclaim(to: number, listener: string, why?: number): void {
    const { directory, locations } = this.parts;
    // Any member can make a claim give way, so that must not look like a name that was freed.
    const mayBeFreed = locations.hasDropped && locations.marksOf(listener).yielded === undefined;
    const registration = why ?? (mayBeFreed ? DISCLAIMS.dropped : DISCLAIMS.lost);
    this.tell(to, listener, { epoch: 0, station: directory.self, phase: "vacant", registration });
  }
}

import { MAX_LIVED } from "../../../protocol/claim-terms.js";
import { isWarrantTrue, signWarrant } from "../../../protocol/warrant.js";
import type { Standby, Terms, Warrant } from "../../../protocol/claim-terms.js";
import type { Location } from "../../../protocol/event-records.js";
import { EVERYONE } from "../../../protocol/roster.js";
import type { Directory, Membership } from "../membership/index.js";

export const NO_STANDBY: Standby = { stations: [], groups: [] };

/** The listener's earlier stations, once it has gone from where it was to `station`. */
export function livedAfter(before: Pick<Location, "station" | "lived">, station: number): number[] | undefined {
  const earlier = (before.lived ?? []).filter((other) => other !== before.station);
  const lived = [...earlier, before.station].filter((other) => other !== station).slice(-MAX_LIVED);
  return lived.length > 0 ? lived : undefined;
}

/** The location with only the warrants that a station needs which knows the claim at `epoch`. */
export function provenFrom(location: Location, epoch: number): Location {
  const warrants = location.warrants?.filter((warrant) => warrant.epoch >= epoch);
  return { ...location, warrants: warrants?.length ? warrants : undefined };
}

/**
 * Knows who may have a listener: its station, those where it has lived, and its standby. These are its heirs. A station
 * that makes new heirs signs a warrant, which proves that to anybody who missed it.
 */
export class Heirs {
  private readonly directory: Directory;

  constructor(private readonly membership: Membership) {
    this.directory = membership.directory;
  }

  /** Refuses a name that is no station or group. */
  resolve(names: readonly string[]): Standby | undefined {
    const { directory } = this;
    if (names.length === 0) return undefined;
    directory.resolve(names);
    const groups = directory.groupsAmong(names).sort();
    const stations = directory.resolve(names.filter((name) => !groups.includes(name.toLowerCase())));
    return { stations: stations.sort((a, b) => a - b), groups };
  }

  has(location: Location, station: number): boolean {
    return this.isIn(this.of(location), station);
  }

  /** The heirs that are still in the net, for a person to read. */
  names(location: Location): string[] {
    const { stations, groups } = this.of(location);
    const members = [...new Set(stations)].filter((station) => this.directory.has(station));
    const isGroup = (name: string): boolean => name === EVERYONE || this.membersOf(name).length > 0;
    return [...members.map((station) => this.directory.name(station)), ...groups.filter(isGroup)];
  }

  /** Whether anybody may take the name: it was freed, or all of its heirs have left the net. */
  isFree(location: Location): boolean {
    return location.phase === "vacant" || (!this.directory.has(location.station) && this.names(location).length === 0);
  }

  /**
   * Whether a claim may follow the known one. Its earlier stations must be heirs too, because a standby that had not
   * heard of the listener can be given a false past for it.
   */
  allow(listener: string, known: Location, claim: Pick<Location, "station" | "lived" | "warrants">): boolean {
    if (claim.station === known.station) return true;
    const sets = [this.of(known)];
    const isHeir = (station: number): boolean => sets.some((set) => this.isIn(set, station));
    const named = [claim.station, ...(claim.lived ?? []).filter((station) => this.directory.has(station))];
    for (const warrant of claim.warrants ?? []) {
      if (named.every(isHeir)) break;
      // An older warrant may be for a standby that has been dropped since.
      const counts = warrant.epoch >= known.epoch && isHeir(warrant.by);
      if (counts && isWarrantTrue(listener, warrant, this.membership.keyring)) sets.push(warrant.heirs);
    }
    return named.every(isHeir);
  }

  /** The heirs that `after` has and `before` lacks. Undefined if there are none. */
  added(before: Location, after: Location): Standby | undefined {
    const { stations, groups } = after.standby ?? NO_STANDBY;
    const old = this.of(before);
    const heirs = {
      stations: [...new Set([after.station, ...stations])].filter((station) => !this.isIn(old, station)),
      groups: groups.filter((group) => !old.groups.includes(group) && !old.groups.includes(EVERYONE)),
    };
    return heirs.stations.length + heirs.groups.length > 0 ? heirs : undefined;
  }

  /** Gives a claim of this station the earlier warrants, and one for its new heirs. */
  warrant(listener: string, before: Location, after: Location): Location {
    const heirs = this.added(before, after);
    const signed: Warrant[] = heirs ? [signWarrant(listener, after.epoch, heirs, this.membership.keyring)] : [];
    const warrants = [...(before.warrants ?? []), ...signed].slice(-MAX_LIVED);
    return { ...after, warrants: warrants.length > 0 ? warrants : undefined };
  }

  /** The warrants to store with another station's claim. Only an heir may have to show them. */
  keptWarrants(before: Location | undefined, claim: Location): Terms["warrants"] {
    if (claim.phase === "vacant" || !this.has(claim, this.directory.self)) return undefined;
    const first = claim.warrants?.[0]?.epoch ?? claim.epoch + 1;
    const earlier = before?.warrants?.filter(({ epoch }) => epoch < first) ?? [];
    const warrants = [...earlier, ...(claim.warrants ?? [])].slice(-MAX_LIVED);
    return warrants.length > 0 ? warrants : undefined;
  }

  private of({ station, lived = [], standby = NO_STANDBY }: Location): Standby {
    return { stations: [station, ...lived, ...standby.stations], groups: standby.groups };
  }

  private isIn({ stations, groups }: Standby, station: number): boolean {
    return (
      stations.includes(station) || groups.some((name) => name === EVERYONE || this.membersOf(name).includes(station))
    );
  }

  private membersOf(group: string): number[] {
    return this.directory.roster.groups.find(({ name }) => name === group)?.members ?? [];
  }
}

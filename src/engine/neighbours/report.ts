import type { BeaconItem, RouteEntry } from "../../../protocol/beacon.js";
import { withoutSpan, withSpan, type Span } from "../base/index.js";

/** What one neighbour has said in its beacons on one link, in its present run. */
export class Report {
  readonly entries = new Map<number, RouteEntry>();
  /** The versions of its advertisement that have not been heard. */
  missed: Span[] = [];
  relays = false;
  rosterVersion = 0;
  /** The stations that it hears, once it has said. */
  hears: Set<number> | undefined;
  /** Its beacons in a row that did not list us as heard. */
  omissions = 0;
  hearsAtMs = -Infinity;
  private version = 0;

  constructor(readonly runTag: number) {}

  takeRoutes({ relays, rosterVersion, after, through, entries }: BeaconItem & { kind: "routes" }): void {
    this.relays = relays;
    this.rosterVersion = rosterVersion;
    this.missed = withoutSpan(withSpan(this.missed, { after: this.version, through }), { after, through });
    this.version = Math.max(this.version, through);
    for (const entry of entries) this.entries.set(entry.station, entry);
  }

  /** Returns whether it is news. */
  takeHears({ first, last, stations }: BeaconItem & { kind: "hears" }): boolean {
    const before = this.hears;
    const hears = new Set([...[...(before ?? [])].filter((station) => station < first || station > last), ...stations]);
    this.hears = hears;
    return before?.size !== hears.size || stations.some((station) => !before.has(station));
  }
}

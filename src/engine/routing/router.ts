import { MAX_SEQ, type BeaconItem } from "../../../protocol/beacon.js";
import type { Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { seemsAbsent, type Links, type LinkView, type Neighbour } from "../neighbours/index.js";
import type { Counters } from "../storage/index.js";
import type { Said } from "./advert.js";
import { LinkRouter } from "./link-router.js";
import { RouteTable } from "./route-table.js";

/** A station that nobody has heard of is tried directly for this long before a relay is asked to keep its parcels. */
const DEPOT_AFTER_MS = 20_000;
const CROWDED_DEPOT_AFTER_MS = 20 * 60_000;
/** An absence that has just been announced is not ended by the neighbours that are still here. */
const LEAVING_MS = 60_000;

/** Where to send next. Unless `live`, it is only the best guess. */
export interface Way {
  hop: number;
  live: boolean;
}

/** Answers where a station's parcels go next, and keeps the neighbours told. It stores no parcels. */
export class Router {
  readonly table: RouteTable;
  relays = false;
  private readonly onLinks = new Map<LinkView, LinkRouter>();
  private away = { sinceMs: -Infinity, untilMs: -Infinity };

  constructor(
    private readonly context: Context,
    private readonly counters: Pick<Counters, "routeSeq" | "saidAway">,
    private readonly directory: Directory,
    readonly links: Links,
  ) {
    this.table = new RouteTable(context, directory, links);
    if (counters.saidAway) this.setAway(0);
  }

  get awayForMs(): number {
    return Math.max(this.away.untilMs - this.context.timers.nowMs, 0);
  }

  on(link: LinkView): LinkRouter {
    return this.onLinks.get(link)!;
  }

  setRelays(relays: boolean): void {
    this.relays = relays;
    for (const router of this.onLinks.values()) router.setRelays(relays);
  }

  add(link: LinkView): void {
    this.onLinks.set(link, new LinkRouter(this.context, this.directory, this.table, link, this.relays));
    this.links.all = [...this.onLinks.keys()];
  }

  /** The link must be down, so that a last survey gives up the routes over it. */
  remove(link: LinkView): void {
    this.on(link).survey();
    this.onLinks.delete(link);
    this.links.all = [...this.onLinks.keys()];
  }

  /** 0 ends an absence. */
  setAway(forMs: number): void {
    const { counters } = this;
    const { nowMs } = this.context.timers;
    if (forMs === 0 && !counters.saidAway) return;
    this.away = { sinceMs: nowMs, untilMs: forMs > 0 ? nowMs + forMs : -Infinity };
    counters.saidAway = Number(forMs > 0);
    this.raiseSeq(counters.routeSeq);
  }

  heard(link: LinkView, neighbour: Neighbour, item: BeaconItem): void {
    const { self } = this.directory;
    for (const { station, seq, request } of item.kind === "routes" ? item.entries : []) {
      const wanted = Math.max(seq, request?.seq ?? 0);
      if (station === self && wanted > this.counters.routeSeq) this.raiseSeq(wanted);
    }
    this.on(link).heard(neighbour, item);
  }

  /** A parcel or a frame from `station` came by way of the neighbour `hop`, which shows a way back. */
  heardFrom(station: number, hop: number, ageMs: number): void {
    const destination = this.table.ensure(station);
    const atMs = this.context.timers.nowMs - ageMs;
    if (atMs < (destination.heardAtMs ?? -Infinity)) return;
    destination.heardAtMs = atMs;
    if (!destination.route) destination.lastVia = hop;
  }

  /** The station has restarted or is sending, so whatever it said, it is not away. */
  heardAtWork(station: number): void {
    if (!this.table.isAway(station)) return;
    this.table.ensure(station).awayUntilMs = -Infinity;
    this.table.reconsider(station);
  }

  /** Once a step. Returns the stations to which there is a new way. */
  advance(): number[] {
    const { context, table } = this;
    const routers = [...this.onLinks.values()];
    const met = routers.filter((router) => router.survey()).length > 0;
    if (met && context.timers.nowMs > this.away.sinceMs + LEAVING_MS) this.setAway(0);
    const { changed, found } = table.select();
    const own = this.ownEntry();
    for (const router of routers) router.review(changed, own);
    for (const station of changed) if (!this.directory.has(station)) table.destinations.delete(station);
    return found;
  }

  /** Whether the links have learnt something of a neighbour since `advance`. */
  isUnsettled(): boolean {
    return this.links.all.some((link) =>
      [...link.usable].some((neighbour) => !neighbour.silent && seemsAbsent(neighbour)),
    );
  }

  /** Undefined while the station is away, unless it is urgent. */
  wayTo(station: number, precedence: number): Way | undefined {
    const destination = this.table.destinations.get(station);
    if (precedence > 0 && this.table.isAway(station)) return undefined;
    if (destination?.route) return { hop: destination.route.hop, live: true };
    const hop = destination?.lastVia ?? station;
    const gone = hop !== station && (!this.directory.has(hop) || this.table.isAway(hop) || this.isSilent(hop));
    return { hop: gone ? station : hop, live: false };
  }

  /** For a station that nobody has heard of and that does not answer: the best connected relay in reach. */
  depotFor(station: number): number | undefined {
    if (this.table.destinations.get(station)?.lastVia !== undefined) return undefined;
    const tried = this.links.open.map((link) => link.about(station));
    if (
      !tried.every(
        (neighbour) => seemsAbsent(neighbour) && neighbour.failingSinceMs + DEPOT_AFTER_MS <= this.context.timers.nowMs,
      )
    )
      return undefined;
    // On a crowded channel, silence is more likely to be collisions.
    const crowded = this.links.all.some((link) => link.crowdedAtMs + DEPOT_AFTER_MS > this.context.timers.nowMs);
    if (
      crowded &&
      tried.some(({ failingSinceMs }) => failingSinceMs + CROWDED_DEPOT_AFTER_MS > this.context.timers.nowMs)
    )
      return undefined;
    const reach = ({ report }: Neighbour): number => (report?.entries.size ?? 0) + (report?.hears?.size ?? 0);
    const relays = this.links.all.flatMap((link) => [...link.usable].filter(({ relaying }) => relaying));
    return relays.sort((a, b) => reach(b) - reach(a) || a.station - b.station)[0]?.station;
  }

  /** The roster has changed. */
  reconsiderAll(): void {
    for (const station of this.table.destinations.keys()) this.table.reconsider(station);
    for (const router of this.onLinks.values()) router.resetTrickle();
  }

  /** Forgets all that was said under the last net key. Each station does so as it takes the new one. */
  startAfresh(): void {
    const { counters } = this;
    counters.routeSeq = counters.saidAway = Number(this.awayForMs > 0);
    this.table.forgetHearsay();
    for (const router of this.onLinks.values()) router.startAfresh();
  }

  private isSilent(station: number): boolean {
    return this.links.all.some((link) => link.neighbours.get(station)?.silent);
  }

  private raiseSeq(above: number): void {
    this.counters.routeSeq = Math.min(above + 1, MAX_SEQ);
  }

  /** Hearing a station says all that there is to say of it, until it has raised its `seq`. */
  private ownEntry(): Said | undefined {
    const { routeSeq: seq } = this.counters;
    const { self: station, roster } = this.directory;
    return seq === 0
      ? undefined
      : { station, seq, metric: 0, rosterVersion: roster.version, awayUntilMs: this.away.untilMs };
  }
}

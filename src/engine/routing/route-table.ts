import { MAX_METRIC, MAX_SEQ, type RouteEntry } from "../../../protocol/beacon.js";
import type { Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Links, LinkView, Report } from "../neighbours/index.js";

/** An unsafe route must be cheaper than the safe one by this factor before a new `seq` is asked for. */
const WORTH_ASKING = 1.5;

export interface Route {
  hop: number;
  link: LinkView;
  /** The report that offered it, which a restart of the hop replaces. Undefined for a direct route. */
  report?: Report;
  seq: number;
  metric: number;
}

/** What is known of the way to one station. */
export class Destination {
  route: Route | undefined;
  /** The highest `seq` that a route has had. */
  seq: number | undefined;
  /** The best that we have offered at the latest `seq`. Only a better route is sure not to lead back through us. */
  feasible: { seq: number; metric: number } | undefined;
  /** The `seq` that we are asking a neighbour for, and the highest that a neighbour has asked us for. */
  request: RouteEntry["request"];
  requested = 0;
  /** Where it was last reached or heard through, and when. That is itself if it was in direct reach. */
  lastVia: number | undefined;
  heardAtMs: number | undefined;
  rosterVersion = 0;
  /** Its latest word on being away, and the `seq` that came with it. */
  awayUntilMs = -Infinity;
  awaySeq = 0;
  hasBeenAway = false;

  constructor(readonly station: number) {}
}

/**
 * Distance-vector routes that cannot loop, by Babel's feasibility rule (RFC 8966, 2.4 and 2.5). A station whose only
 * routes are unsafe asks the destination for a new sequence number, which makes them safe again.
 */
export class RouteTable {
  readonly destinations = new Map<number, Destination>();
  private readonly stale = new Set<number>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly links: Links,
  ) {}

  ensure(station: number): Destination {
    let destination = this.destinations.get(station);
    if (!destination) this.destinations.set(station, (destination = new Destination(station)));
    return destination;
  }

  isAway(station: number): boolean {
    return (this.destinations.get(station)?.awayUntilMs ?? -Infinity) > this.context.timers.nowMs;
  }

  reconsider(station: number): void {
    if (station !== this.directory.self) this.stale.add(station);
  }

  forgetHearsay(): void {
    for (const [station, { lastVia, heardAtMs, rosterVersion }] of this.destinations) {
      const kept = { lastVia, heardAtMs, rosterVersion: Math.min(rosterVersion, this.directory.roster.version - 1) };
      this.destinations.set(station, Object.assign(new Destination(station), kept));
      this.reconsider(station);
    }
  }

  /** Takes what an entry says of its station, whichever way the route goes. */
  learn({ station, seq, rosterVersion, awaySeconds, request }: RouteEntry): void {
    const destination = this.ensure(station);
    destination.rosterVersion = Math.max(destination.rosterVersion, rosterVersion);
    destination.hasBeenAway ||= awaySeconds > 0;
    if (seq > destination.awaySeq) {
      destination.awaySeq = seq;
      destination.awayUntilMs = awaySeconds > 0 ? this.context.timers.nowMs + awaySeconds * 1000 : -Infinity;
    }
    if (request?.from === this.directory.self) destination.requested = Math.max(destination.requested, request.seq);
    this.reconsider(station);
  }

  /** Call before a neighbour is told of the route. A station that offers none is on no loop, and may take any. */
  offered(destination: Destination, { seq, metric }: Route): void {
    const { feasible } = destination;
    if (!feasible || seq > feasible.seq || metric < feasible.metric) destination.feasible = { seq, metric };
  }

  /** Chooses again wherever something has changed. Returns those stations, and which of them have become reachable. */
  select(): { changed: number[]; found: number[] } {
    const changed = [...this.stale];
    this.stale.clear();
    return { changed, found: changed.filter((station) => this.selectRoute(this.ensure(station))) };
  }

  /** Returns whether it now goes another way. */
  private selectRoute(destination: Destination): boolean {
    const { station, route: before, feasible } = destination;
    let best: Route | undefined;
    let unsafe: Route | undefined;
    for (const offer of this.directory.has(station) ? this.offers(station) : []) {
      const { route, advertised } = offer;
      // Staying with a next hop that has grown dearer makes no new path, and so no loop.
      const safe =
        route.hop === station ||
        route.report === before?.report ||
        !feasible ||
        route.seq > feasible.seq ||
        (route.seq === feasible.seq && advertised < feasible.metric);
      if (!safe && route.metric < (unsafe?.metric ?? Infinity)) unsafe = route;
      if (safe && (!best || route.metric < best.metric || (route.metric === best.metric && route.hop === before?.hop)))
        best = route;
    }
    // A station whose store was wiped counts from 0 again, and must be told where it had got to.
    const wanted = Math.max(destination.requested, best?.hop === station ? (destination.seq ?? 0) : 0);
    if (best && wanted > best.seq) destination.request = { seq: wanted, from: best.hop };
    else if (unsafe && feasible && unsafe.metric * WORTH_ASKING < (best?.metric ?? Infinity)) {
      const seq = unsafe.seq < feasible.seq ? feasible.seq : Math.min(feasible.seq + 1, MAX_SEQ);
      destination.request = { seq, from: unsafe.hop };
    } else destination.request = undefined;
    if (!best || best.seq >= destination.requested) destination.requested = 0;
    destination.route = best && { ...best, seq: Math.max(best.seq, best.hop === station ? (destination.seq ?? 0) : 0) };
    if (!destination.route) return false;
    const { hop, seq } = destination.route;
    if (seq > (destination.seq ?? -1)) [destination.seq, destination.heardAtMs] = [seq, this.context.timers.nowMs];
    destination.lastVia = hop;
    return hop !== before?.hop;
  }

  private *offers(station: number): Generator<{ route: Route; advertised: number }> {
    for (const link of this.links.all) {
      for (const { station: hop, cost, relaying, report } of link.usable) {
        const entry = report?.entries.get(station);
        if (hop === station) yield { route: { hop, link, seq: entry?.seq ?? 0, metric: cost }, advertised: 0 };
        else if (relaying && entry && entry.metric + cost <= MAX_METRIC) {
          yield { route: { hop, link, report, seq: entry.seq, metric: entry.metric + cost }, advertised: entry.metric };
        }
      }
    }
  }
}

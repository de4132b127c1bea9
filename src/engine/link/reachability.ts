import { wholeSpan } from "../../../protocol/api/units.js";
import { PRECEDENCE_RANKS } from "../base/index.js";
import type { StoredParcel } from "../custody/index.js";
import type { Neighbour } from "../neighbours/index.js";
import { METRIC_MS, type Way } from "../routing/index.js";
import type { PortParts } from "./parts.js";
import type { Port } from "./port.js";
import type { Pace } from "./sender.js";

const NO_LINK: Pace = { roundTripMs: 1000, bytesPerMs: 1 };
/** One lost answer is not worth reporting. */
const FAILURES_TO_REPORT = 2;
/** On a crowded channel, relays pause between their retries. */
const CROWDED_SLOWDOWN = 2;
/** Where reports fill the channels of a large net, most exchanges on the way take several tries. */
const LARGE_SLOWDOWN = 8;

/** Answers other modules' questions about the way to a station, from what routing and the links know. */
export class Reachability {
  constructor(
    private readonly parts: Pick<PortParts, "timers" | "directory" | "router" | "forwarder">,
    private readonly ports: ReadonlyMap<string, Port>,
  ) {}

  /** Whether a link is up and none is under EMCON, so that whoever is heard can be answered. */
  get canAnswer(): boolean {
    const { all, open } = this.parts.router.links;
    return open.length > 0 && !all.some(({ emcon }) => emcon);
  }

  /** How long a receipt may take, with the retries on its way. */
  receiptMs(station: number): number {
    const { timers, router } = this.parts;
    const isSlow = router.bridges.isNetLarge && router.links.open.some((link) => link.isOvercrowded(timers.nowMs));
    return (isSlow && !this.isOnQuietLink(station) ? LARGE_SLOWDOWN : 1) * this.roundTripMs(station);
  }

  /** Whether the station is a neighbour whose traffic crosses no crowded channel. */
  private isOnQuietLink(station: number): boolean {
    const { timers, router } = this.parts;
    const way = router.wayTo(station, 0);
    return way?.hop === station && way.isLive && router.links.best(station)?.isCrowded(timers.nowMs) === false;
  }

  roundTripMs(station: number): number {
    const route = this.parts.router.relayedMetric(station);
    if (!route) return this.pace(station).roundTripMs;
    const slowdown = route.link.isCrowded(this.parts.timers.nowMs) ? CROWDED_SLOWDOWN : 1;
    return this.pace(station).roundTripMs + 2 * slowdown * route.metric * METRIC_MS;
  }

  isBeyondReach(station: number): boolean {
    const { router } = this.parts;
    const way = router.wayTo(station, 1);
    return !way || (!way.isLive && (way.hop !== station || router.depotFor(station) !== undefined));
  }

  /** How long nothing has come from a station that a leaf leaves to its bridge to find. It is 0 for any other station. */
  quietBeyondWayOutMs(station: number): number {
    const { timers, router } = this.parts;
    const { route, heardAtMs = -Infinity } = router.table.destinations.get(station) ?? {};
    return route || !router.bridges.wayOut ? 0 : timers.nowMs - heardAtMs;
  }

  /** Says in words what keeps parcels from a station. Without a precedence, any refusal by a relay counts. */
  obstacle(station: number, precedence?: number): string | undefined {
    const { timers, router, directory } = this.parts;
    if (station === directory.self) return undefined;
    const { awayUntilMs = -Infinity } = router.table.destinations.get(station) ?? {};
    const way = router.wayTo(station, 1);
    if (!way) return `it is away, and is due back in ${wholeSpan(awayUntilMs - timers.nowMs)}`;
    const faults = [this.wayFault(station, way), this.refusal(station, precedence)].filter(
      (each) => each !== undefined,
    );
    return this.linkFault() ?? (faults.join(", and ") || undefined);
  }

  /** The share of a parcel that has probably reached its next hop. */
  share(parcel: StoredParcel, station: number): number {
    const assigned = this.parts.forwarder.legOf(parcel, station);
    if (!assigned) return 0;
    const shares = [...this.ports.values()].map(({ sender }) => sender?.flights.share(assigned.leg, assigned.hop) ?? 0);
    return Math.max(0, ...shares);
  }

  /** Ends the pause before the next try towards a station. */
  hurry(station: number): void {
    for (const link of this.parts.router.links.all) link.hurry(this.hopTo(station));
  }

  private hopTo(station: number): number {
    return this.parts.router.wayTo(station, 0)?.hop ?? station;
  }

  private linkFault(): string | undefined {
    const { all, open } = this.parts.router.links;
    if (all.length === 0) return "this station has no links";
    if (open.length === 0) return all.some((link) => link.emcon) ? "this station is under EMCON" : "no link is up";
    return open.every((link) => link.isResting) ? "the radio has used up its duty cycle for now" : undefined;
  }

  private wayFault(station: number, { hop, isLive }: Way): string | undefined {
    if (hop === station) return this.hopFault(station);
    const { timers, directory, router } = this.parts;
    const { heardAtMs = timers.startedAtMs, lastVia } = router.table.destinations.get(station) ?? {};
    if (!isLive && hop === lastVia)
      return `last heard via ${directory.name(hop)} ${wholeSpan(timers.nowMs - heardAtMs)} ago`;
    const hopFault = this.hopFault(hop);
    return hopFault && `the way is through ${directory.name(hop)}: ${hopFault}`;
  }

  /** A refusal gives no reason, but the relay's beacons say whether it relays at all. */
  private refusal(station: number, precedence: number | undefined): string | undefined {
    const { directory, router, forwarder } = this.parts;
    const ranks = precedence === undefined ? PRECEDENCE_RANKS : [precedence];
    const [hop] = ranks.flatMap((rank) => forwarder.refuser(station, rank) ?? []);
    if (hop === undefined) return undefined;
    const name = directory.name(hop);
    const [report] = router.links.all.flatMap((link) => router.on(link).adjacencies.get(hop)?.report ?? []);
    if (!report) return `${name} has no room or does not relay`;
    return report.relays ? `the relay ${name} has no room` : `${name} does not relay`;
  }

  private hopFault(station: number): string | undefined {
    const { nowMs, startedAtMs } = this.parts.timers;
    const neighbours = this.parts.router.links.open.map((link) => link.about(station));
    const isWorking = ({ failures, isSilent, heardAtMs }: Neighbour): boolean =>
      !isSilent && failures < (heardAtMs === undefined ? 1 : FAILURES_TO_REPORT);
    if (neighbours.some(isWorking)) return undefined;
    if (neighbours.some(({ isSilent }) => isSilent)) return "it announced radio silence";
    const heardAtMs = Math.max(...neighbours.map((neighbour) => neighbour.heardAtMs ?? -Infinity));
    if (heardAtMs === -Infinity) return `not heard in the ${wholeSpan(nowMs - startedAtMs)} since this gateway started`;
    const age = wholeSpan(nowMs - heardAtMs);
    const isHeardSince = neighbours.some(({ failingSinceMs }) => heardAtMs > failingSinceMs);
    return isHeardSince ? `heard ${age} ago, but it does not answer` : `not heard for ${age}`;
  }

  /** How fast the best link gets things to the next hop towards a station. */
  pace(station: number): Pace {
    const { links } = this.parts.router;
    const hop = this.hopTo(station);
    const link = links.best(hop) ?? links.all.find(({ channel }) => channel);
    return (link && this.ports.get(link.name)?.sender?.pace(hop)) ?? NO_LINK;
  }
}

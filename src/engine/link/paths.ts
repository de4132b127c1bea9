import { PRECEDENCE_RANKS, type Context } from "../base/index.js";
import type { Forwarder, StoredParcel } from "../custody/index.js";
import type { Directory } from "../membership/index.js";
import { METRIC_MS, type Router, type Way } from "../routing/index.js";
import type { Port } from "./port.js";
import type { Pace } from "./sender.js";

const NO_LINK: Pace = { roundTripMs: 1000, bytesPerMs: 1 };
/** One lost answer is no news. */
const FAILURES_TO_REPORT = 2;

function duration(ms: number): string {
  const units = [
    ["d", 86_400_000],
    ["h", 3_600_000],
    ["min", 60_000],
  ] as const;
  const [unit, size] = units.find(([, length]) => ms >= 2 * length) ?? ["s", 1000];
  return `${Math.floor(ms / size)} ${unit}`;
}

/** Answers delivery's questions about the way to a station, from what routing and the links know. Only `hurry` changes anything. */
export class Paths {
  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly router: Router,
    private readonly forwarder: Forwarder,
    private readonly ports: ReadonlyMap<string, Port>,
  ) {}

  roundTripMs(station: number): number {
    const route = this.router.table.destinations.get(station)?.route;
    return this.pace(station).roundTripMs + (route && route.hop !== station ? 2 * route.metric * METRIC_MS : 0);
  }

  bytesPerMs(station: number): number {
    return this.pace(station).bytesPerMs;
  }

  isBeyondReach(station: number): boolean {
    const way = this.router.wayTo(station, 1);
    return !way || (!way.live && (way.hop !== station || this.router.depotFor(station) !== undefined));
  }

  /** Without a precedence, a relay's refusal of any counts. */
  obstacle(station: number, precedence?: number): string | undefined {
    const { context, router, directory } = this;
    if (station === directory.self) return undefined;
    const destination = router.table.destinations.get(station);
    const way = router.wayTo(station, 1);
    if (!way) return `it is away, and is due back in ${duration(destination!.awayUntilMs - context.timers.nowMs)}`;
    const fault = this.linkFault();
    if (fault) return fault;
    const faults = [this.wayFault(station, way), this.refusal(station, precedence)];
    return faults.filter((each) => each !== undefined).join(", and ") || undefined;
  }

  share(parcel: StoredParcel, station: number): number {
    const assigned = this.forwarder.legOf(parcel, station);
    return Math.max(
      0,
      ...[...this.ports.values()].map(
        ({ sender }) => (assigned && sender?.flights.share(assigned.leg, assigned.hop)) ?? 0,
      ),
    );
  }

  hurry(station: number): void {
    for (const link of this.router.links.all) link.neighbours.get(this.hopTo(station))?.hurry();
  }

  private hopTo(station: number): number {
    return this.router.wayTo(station, 0)!.hop;
  }

  private linkFault(): string | undefined {
    const { all } = this.router.links;
    const usable = all.filter((link) => link.traits && !link.emcon);
    if (all.length === 0) return "this station has no links";
    if (usable.length === 0) return all.some((link) => link.emcon) ? "this station is under EMCON" : "no link is up";
    return usable.every((link) => link.resting) ? "the radio has used up its duty cycle for now" : undefined;
  }

  private wayFault(station: number, { hop, live }: Way): string | undefined {
    if (hop === station) return this.hopFault(station);
    const { nowMs, startedAtMs } = this.context.timers;
    const via = this.directory.name(hop);
    const heardAtMs = this.router.table.destinations.get(station)?.heardAtMs ?? startedAtMs;
    if (!live) return `last heard via ${via} ${duration(nowMs - heardAtMs)} ago`;
    const hopFault = this.hopFault(hop);
    return hopFault && `the way is through ${via}: ${hopFault}`;
  }

  /** A refusal gives no reason, but the relay's beacons say whether it relays at all. */
  private refusal(station: number, precedence: number | undefined): string | undefined {
    const ranks = precedence === undefined ? PRECEDENCE_RANKS : [precedence];
    const [hop] = ranks.flatMap((rank) => this.forwarder.refuser(station, rank) ?? []);
    if (hop === undefined) return undefined;
    const name = this.directory.name(hop);
    const [report] = this.router.links.all.flatMap((link) => link.neighbours.get(hop)?.report ?? []);
    if (!report) return `${name} has no room or does not relay`;
    return report.relays ? `the relay ${name} has no room` : `${name} does not relay`;
  }

  private hopFault(station: number): string | undefined {
    const neighbours = this.router.links.all
      .filter((link) => link.traits && !link.emcon)
      .map((link) => link.about(station));
    if (
      neighbours.some(
        ({ failures, silent, heardAtMs }) => !silent && failures < (heardAtMs === undefined ? 1 : FAILURES_TO_REPORT),
      )
    )
      return undefined;
    if (neighbours.some(({ silent }) => silent)) return "it announced radio silence";
    const { nowMs, startedAtMs } = this.context.timers;
    const heardAtMs = Math.max(...neighbours.map((neighbour) => neighbour.heardAtMs ?? -Infinity));
    if (heardAtMs === -Infinity) return `not heard in the ${duration(nowMs - startedAtMs)} since this gateway started`;
    const heardSince = neighbours.some(({ failingSinceMs }) => heardAtMs > failingSinceMs);
    return heardSince
      ? `heard ${duration(nowMs - heardAtMs)} ago, but it does not answer`
      : `not heard for ${duration(nowMs - heardAtMs)}`;
  }

  private pace(station: number): Pace {
    const { links } = this.router;
    const hop = this.hopTo(station);
    const link = links.best(hop) ?? links.all.find(({ traits }) => traits);
    return (link && this.ports.get(link.name)?.sender?.pace(hop)) ?? NO_LINK;
  }
}

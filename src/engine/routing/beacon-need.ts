import type { Context } from "../base/index.js";
import type { Channel } from "../neighbours/index.js";
import type { Adjacency } from "./adjacency.js";
import type { Bridges } from "./bridges.js";
import type { Neighbourhood } from "./neighbourhood.js";
import type { RouteTable } from "./route-table.js";

/** A station whose other frames show that it is there, and that has no news, rests this many times as long. */
const BUSY_RESTS = 3;
/** A leaf that has a way out rests this many times as long, since its bridge's beacons show when it is missed. */
export const LEAF_RESTS = 2;
/** A bridge lets its leaves' channel be silent for this share of a resting interval, so that a newcomer hears somebody. */
const SILENCE_SHARE = 1 / 5;
/** Most neighbours have had news the first time. So its repeat waits up to this many times `patienceMs` for more news. */
const REPEAT_WAITS = 2;

/**
 * Holds back the beacons on a radio in a large net until a neighbour lacks something. Stations that report regularly
 * need none, since their reports show the way to them.
 */
export class BeaconNeed {
  /** The next beacon has news that somebody waits for. */
  isPressing = true;
  private owesRepeat = false;
  private sentAtMs = -Infinity;
  private othersSentAtMs = -Infinity;
  private heardAtMs = -Infinity;
  private listed = new Set<number>();
  /** A random factor for each wait, so that stations which wait for the same thing do not collide. */
  private spread: number | undefined;

  constructor(
    private readonly context: Pick<Context, "timers" | "random">,
    private readonly router: Neighbourhood,
    private readonly table: RouteTable,
    private readonly bridges: Bridges,
  ) {}

  /** `left` says whether the beacon's news is to be continued, or sent once more in case it was lost. */
  sent(listed: number[], left: "more" | "repeat" | undefined): void {
    this.sentAtMs = this.context.timers.nowMs;
    this.listed = new Set(listed);
    this.owesRepeat = this.isPressing && left === "repeat";
    this.isPressing &&= left === "more";
    this.spread = undefined;
  }

  sentOthers(): void {
    this.othersSentAtMs = this.context.timers.nowMs;
  }

  heardFrame(): void {
    this.heardAtMs = this.context.timers.nowMs;
  }

  /** Notes news of a station, or a wish that it has. */
  noteConcern(station: number): void {
    this.isPressing ||= !this.table.isReporting(station);
  }

  /** Notes that a neighbour has missed our last beacon, or forgotten it. */
  listAgain(station: number): void {
    this.listed.delete(station);
  }

  /** Whether a neighbour depends on our beacons. Two leaves that a bridge hears can do without each other's. */
  private concerns({ station, isBridge }: Adjacency): boolean {
    if (this.table.isReporting(station)) return false;
    if (this.bridges.includesSelf || isBridge) return true;
    return ![...this.router.usable].some((other) => other.isBridge && other.hears(station));
  }

  /** Returns when the next beacon is wanted. */
  plan(channel: Channel): number {
    const { context, router, bridges } = this;
    const spread = (this.spread ??= (1 + context.random.fraction()) / 2);
    // A leaf with nothing to send listens first, so that its first beacon can list its bridges.
    if (Math.max(this.sentAtMs, this.othersSentAtMs) === -Infinity && !bridges.includesSelf)
      return context.timers.startedAtMs + spread * router.patienceMs;
    const audible = router.audibleAdjacencies;
    if (this.isPressing) return -Infinity;
    // A station that nobody is known to hear may need its hails to be taken in.
    if (router.usable.size === 0) return this.sentAtMs + spread * router.patienceMs;
    const restMs = spread * channel.maxBeaconMs(audible.length) * (bridges.wayOut ? LEAF_RESTS : 1);
    const isKnown = this.othersSentAtMs > this.sentAtMs && !router.hasNews;
    const times = [
      Math.min((isKnown ? this.othersSentAtMs : this.sentAtMs) + restMs, this.sentAtMs + BUSY_RESTS * restMs),
    ];
    if (this.owesRepeat) times.push(this.sentAtMs + spread * REPEAT_WAITS * router.patienceMs);
    if (bridges.includesSelf && audible.some(({ report }) => report?.isBridge !== true))
      times.push(Math.max(this.heardAtMs, this.sentAtMs, this.othersSentAtMs) + SILENCE_SHARE * restMs);
    for (const neighbour of audible) {
      const { station, report, metAtMs, isBridge } = neighbour;
      // A leaf that hears a bridge and passes on no routes can do without those that it has missed.
      const needsRoutes = bridges.includesSelf || !isBridge || router.advertiser.hasAdvertised;
      if (report?.missed.length && router.usable.has(neighbour) && needsRoutes && this.concerns(neighbour))
        return -Infinity;
      if (this.listed.has(station) || neighbour.isFaded || !this.concerns(neighbour)) continue;
      // A leaf gives its bridges time to list a new neighbour.
      times.push(bridges.includesSelf || isBridge ? -Infinity : metAtMs + spread * router.patienceMs);
    }
    return Math.min(...times);
  }
}

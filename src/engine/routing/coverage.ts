import type { Context } from "../base/index.js";
import type { LinkView, Neighbour } from "../neighbours/index.js";
import type { Route } from "./route-table.js";

const FEW_NEIGHBOURS = 4;
const LONGEST_DOUBT_MS = 20 * 60_000;

/** Decides whether a route is worth saying on a link. Where everybody hears its next hop, it is not. */
export class Coverage {
  /** When a neighbour's word on whom it hears will have had time to catch up. */
  settledAtMs = Infinity;
  private readonly deaf = new Map<number, Neighbour[]>();

  constructor(
    private readonly context: Context,
    private readonly self: number,
    private readonly link: LinkView,
  ) {}

  /** Call when anybody's neighbours have changed. */
  reset(): void {
    this.deaf.clear();
    this.settledAtMs = Infinity;
  }

  needs(station: number, route: Route): boolean {
    const { usable } = this.link;
    const unserved = this.deaf.get(route.hop) ?? [...usable];
    const deaf = unserved.filter((neighbour) => neighbour.station !== station);
    if (deaf.length === 0) return false;
    const others = [...usable].filter(({ station: other, relaying, report }) => {
      const metric = other === station ? 0 : relaying ? (report?.entries.get(station)?.metric ?? Infinity) : Infinity;
      return metric < route.metric || (metric === route.metric && other < this.self);
    });
    // One that offers as good a route itself needs ours only if ours comes by this link, and so may outlast its own.
    const covers = (other: Neighbour, neighbour: Neighbour): boolean =>
      other === neighbour ? route.link !== this.link : neighbour.report?.hears?.has(other.station) === true;
    return deaf.some((neighbour) => !others.some((other) => covers(other, neighbour)));
  }

  /** Works out which neighbours do not hear this next hop. */
  assess(station: number, settleMs: number): void {
    const hop = this.link.neighbours.get(station);
    if (!hop || !this.link.usable.has(hop) || this.deaf.has(station)) return;
    const deaf = [...this.link.usable].filter((neighbour) => {
      if (neighbour === hop || neighbour.report?.hears?.has(hop.station) !== false) return false;
      // Among many, somebody always misses a frame or two, and on a crowded channel its word comes late.
      const few = this.link.usable.size <= FEW_NEIGHBOURS;
      const metAtMs = Math.max(
        neighbour.metAtMs,
        few ? hop.metAtMs : Math.min(hop.familiarAtMs, hop.metAtMs + LONGEST_DOUBT_MS),
      );
      const stated = !few && neighbour.report.hearsAtMs > metAtMs + settleMs;
      const calmAtMs =
        few || stated ? metAtMs : Math.min(Math.max(this.link.crowdedAtMs, metAtMs), metAtMs + LONGEST_DOUBT_MS);
      const settledAtMs = calmAtMs + settleMs;
      if (settledAtMs > this.context.timers.nowMs) this.settledAtMs = Math.min(this.settledAtMs, settledAtMs);
      return settledAtMs <= this.context.timers.nowMs;
    });
    this.deaf.set(hop.station, deaf);
  }
}

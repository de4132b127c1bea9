import type { Context } from "./context.js";
import type { Held } from "./custody/custody.js";
import type { Paths } from "./delivery/transit.js";
import type { Routes } from "./routing/routes.js";
import type { Port } from "./transfer/port.js";
import type { Pace } from "./transfer/sender.js";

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

/** Answers delivery's questions about the way to a station from what the links know. */
export class LinkPaths implements Paths {
  constructor(
    private readonly context: Context,
    private readonly self: number,
    private readonly routes: Routes,
    private readonly ports: ReadonlyMap<string, Port>,
  ) {}

  roundTripMs(station: number): number {
    return this.pace(station).roundTripMs;
  }

  bytesPerMs(station: number): number {
    return this.pace(station).bytesPerMs;
  }

  obstacle(station: number): string | undefined {
    if (station === this.self) return undefined;
    const { links } = this.routes;
    const usable = links.filter((link) => link.traits && !link.emcon);
    if (links.length === 0) return "this station has no links";
    if (usable.length === 0) return links.some((link) => link.emcon) ? "this station is under EMCON" : "no link is up";
    if (usable.every((link) => link.resting)) return "the radio has used up its duty cycle for now";
    const neighbours = usable.map((link) => link.neighbour(station));
    if (
      neighbours.some(
        ({ failures, silent, heardAtMs }) => !silent && failures < (heardAtMs === undefined ? 1 : FAILURES_TO_REPORT),
      )
    )
      return undefined;
    if (neighbours.some(({ silent }) => silent)) return "it announced radio silence";
    const { nowMs, startedAtMs } = this.context;
    const heardAtMs = Math.max(...neighbours.map((neighbour) => neighbour.heardAtMs ?? -Infinity));
    if (heardAtMs === -Infinity) return `not heard in the ${duration(nowMs - startedAtMs)} since this gateway started`;
    const heardSince = neighbours.some(({ failingSinceMs }) => heardAtMs > failingSinceMs);
    return heardSince
      ? `heard ${duration(nowMs - heardAtMs)} ago, but it does not answer`
      : `not heard for ${duration(nowMs - heardAtMs)}`;
  }

  share(parcel: Held, station: number): number {
    return Math.max(0, ...[...this.ports.values()].map(({ sender }) => sender?.flights.share(parcel, station) ?? 0));
  }

  hurry(station: number): void {
    for (const link of this.routes.links) link.neighbours.get(station)?.hurry();
  }

  private pace(station: number): Pace {
    const link = this.routes.best(station) ?? this.routes.links.find(({ traits }) => traits);
    return (link && this.ports.get(link.name)?.sender?.pace(station)) ?? NO_LINK;
  }
}

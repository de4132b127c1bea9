import type { Info, NeighbourInfo, RosterStatus, RouteInfo } from "../../../protocol/api/types.js";
import { WIRE_VERSION } from "../../../protocol/hop-seal.js";
import type { Context } from "../base/index.js";
import type { Custody } from "../custody/index.js";
import type { Port } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import type { LinkView } from "../neighbours/index.js";
import type { Delivery } from "../outbox/index.js";
import { METRIC_MS, type Router } from "../routing/index.js";
import { STORE_FORMAT } from "../storage/index.js";

interface Described {
  context: Context;
  options: { version: string };
  limitBytes: number;
  directory: Directory;
  router: Router;
  ports: ReadonlyMap<string, Port>;
  custody: Custody;
  delivery: Delivery;
}

/** The answer to `info`. */
export function describe(station: Described): Info {
  const { context, options, limitBytes, directory, router, ports, custody, delivery } = station;
  const { roster, self } = directory;
  const refusals = context.refusals.standing((number) => directory.name(number));
  return {
    name: directory.name(self),
    net: Buffer.from(roster.net).toString("hex"),
    versions: { gateway: options.version, wire: WIRE_VERSION, store: STORE_FORMAT, roster: roster.version },
    uptimeMs: Math.round(context.nowMs - context.startedAtMs),
    stations: roster.members.map(({ name }) => name),
    groups: Object.fromEntries(
      roster.groups.map(({ name, members }) => [name, members.map((member) => directory.name(member))]),
    ),
    links: [...ports.values()].map((port) => port.info()),
    neighbours: router.links.all.flatMap((link) => neighboursOn(link, station)),
    routes: roster.members.flatMap(({ number }) => routeTo(number, station) ?? []),
    relay: router.relays,
    awayForMs: router.awayForMs > 0 ? Math.round(router.awayForMs) : undefined,
    queues: {
      outbox: context.counters.unsettledMessages,
      inbox: delivery.inboxCount,
      unapproved: delivery.orders.unapproved(),
      parcels: custody.all.size,
      relayed: custody.relayedCount,
    },
    store: {
      usedBytes: context.counters.usedBytes,
      maxBytes: Math.floor(limitBytes),
      refusals: refusals.length > 0 ? refusals : undefined,
    },
  };
}

/** The answer to `roster`. */
export function describeRoster({ directory, router }: Described): RosterStatus {
  const { version, keyGeneration, members } = directory.roster;
  const stations = members.map(({ number, name }) => {
    if (number === directory.self) return { name, version, reachable: true };
    const destination = router.table.destinations.get(number);
    return { name, version: destination?.rosterVersion || undefined, reachable: destination?.route !== undefined };
  });
  return { version, keyGeneration, stations };
}

function neighboursOn(link: LinkView, { context, directory }: Described): NeighbourInfo[] {
  return [...link.neighbours.values()].flatMap((neighbour) => {
    const { station, heardAtMs, failures, silent, loss } = neighbour;
    if (heardAtMs === undefined || !directory.has(station)) return [];
    const answering = failures === 0 && (neighbour.answeredAtMs !== undefined || link.usable.has(neighbour));
    const lastHeardMs = Math.round(context.nowMs - heardAtMs);
    return {
      name: directory.name(station),
      link: link.name,
      lastHeardMs,
      answering,
      hearsUs: (failures === 0 && neighbour.answeredAtMs !== undefined) || neighbour.report?.hears?.has(directory.self),
      silent,
      loss: Number(loss.share.toFixed(3)),
    };
  });
}

function routeTo(station: number, { context, directory, router }: Described): RouteInfo | undefined {
  const destination = router.table.destinations.get(station);
  if (destination?.lastVia === undefined) return undefined;
  const { route, lastVia, awayUntilMs } = destination;
  return {
    to: directory.name(station),
    via: directory.name(lastVia),
    reachable: route !== undefined,
    link: route?.link.name,
    costMs: route && route.metric * METRIC_MS,
    awayForMs: awayUntilMs > context.nowMs ? Math.round(awayUntilMs - context.nowMs) : undefined,
  };
}

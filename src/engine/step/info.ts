import type { Info, NeighbourInfo, RosterStatus, RouteInfo, ShareInfo } from "../../../protocol/api/types.js";
import { WIRE_VERSION } from "../../../protocol/hop-seal.js";
import type { LinkView } from "../neighbours/index.js";
import { METRIC_MS } from "../routing/index.js";
import { STORE_FORMAT } from "../storage/index.js";
import type { Modules } from "./modules.js";

/** The answer to `info`. */
export function describe(modules: Modules, version: string, application: string | undefined): Info {
  const info = describeStation(modules, version);
  return application === undefined ? info : narrowed(info, modules, application);
}

/** An application is told of the net and the links, but only of its own messages. */
function narrowed(info: Info, { inbox, outbox }: Modules, application: string): Info {
  const { parcels, relayed } = info.queues;
  const shares = info.store.shares?.filter((share) => share.application === application);
  const { usedBytes, maxBytes } = shares![0]!;
  const refusals = info.store.refusals?.filter((refusal) => refusal.application === application);
  const sent = outbox.shares.sentBy(application).unsettledMessages;
  const queues = { outbox: sent, inbox: inbox.ownership.count(application), parcels, relayed };
  return { ...info, queues, store: { usedBytes, maxBytes, shares, refusals: refusals?.length ? refusals : undefined } };
}

function describeStation(modules: Modules, version: string): Info {
  const { context, storage, membership, router, links, custody, inbox } = modules;
  const { directory } = membership;
  const { roster, self } = directory;
  const refusals = storage.refusals.current((number) => directory.name(number));
  return {
    name: directory.name(self),
    net: Buffer.from(roster.net).toString("hex"),
    versions: { gateway: version, wire: WIRE_VERSION, store: STORE_FORMAT, roster: roster.version },
    uptimeMs: Math.round(context.timers.nowMs - context.timers.startedAtMs),
    stations: roster.members.map(({ name }) => name),
    groups: Object.fromEntries(
      roster.groups.map(({ name, members }) => [name, members.map((member) => directory.name(member))]),
    ),
    links: links.info(),
    neighbours: router.links.all.flatMap((link) => neighboursOn(link, modules)),
    routes: [...router.table.destinations.keys()].sort((a, b) => a - b).flatMap((to) => routeTo(to, modules) ?? []),
    wayOut: wayOutOf(modules),
    relay: router.relays,
    awayForMs: router.awayForMs > 0 ? Math.round(router.awayForMs) : undefined,
    queues: {
      outbox: storage.counters.unsettledMessages,
      inbox: inbox.messages.count,
      unapproved: inbox.approvals.unapproved(),
      parcels: custody.parcels.all.size,
      relayed: custody.parcels.relayedByAge.size,
    },
    store: {
      usedBytes: storage.counters.usedBytes,
      maxBytes: Math.floor(storage.budget.maxBytes),
      journal: { usedBytes: modules.journal.books.bytes, maxBytes: modules.journal.books.maxBytes },
      refusals: refusals.length > 0 ? refusals : undefined,
      shares: sharesOf(modules),
    },
  };
}

function sharesOf({ outbox: { shares } }: Modules): ShareInfo[] | undefined {
  const all = shares.applications.map((application) => ({
    application,
    usedBytes: shares.usedBytes(application),
    maxBytes: Math.floor(shares.maxBytes(application)),
    outbox: shares.sentBy(application).unsettledMessages,
  }));
  return all.length > 0 ? all : undefined;
}

/** The answer to `roster`. */
export function describeRoster(modules: Modules): RosterStatus {
  const { router } = modules;
  const { directory } = modules.membership;
  const { version, keyGeneration, members } = directory.roster;
  const stations = members.map(({ number, name }) => {
    if (number === directory.self) return { name, version, reachable: true };
    const destination = router.table.destinations.get(number);
    return { name, version: destination?.rosterVersion || undefined, reachable: destination?.route !== undefined };
  });
  return { version, keyGeneration, stations, wayOut: wayOutOf(modules) };
}

function wayOutOf({ membership, router }: Modules): string | undefined {
  const bridge = router.bridges.wayOut?.bridge;
  return bridge === undefined ? undefined : membership.directory.name(bridge);
}

function neighboursOn(link: LinkView, { context, membership: { directory }, router }: Modules): NeighbourInfo[] {
  const { adjacencies, usable } = router.on(link);
  return [...link.neighbours.values()].flatMap(({ station, heardAtMs, answeredAtMs, failures, isSilent, loss }) => {
    const adjacency = adjacencies.get(station);
    if (heardAtMs === undefined || !adjacency || !directory.has(station)) return [];
    const hasAnswered = failures === 0 && answeredAtMs !== undefined;
    return {
      name: directory.name(station),
      link: link.name,
      lastHeardMs: Math.round(context.timers.nowMs - heardAtMs),
      answering: hasAnswered || (failures === 0 && usable.has(adjacency)),
      hearsUs: hasAnswered || adjacency.hears(directory.self),
      silent: isSilent,
      loss: Number(loss.share.toFixed(3)),
    };
  });
}

function routeTo(station: number, { context, membership: { directory }, router }: Modules): RouteInfo | undefined {
  const destination = router.table.destinations.get(station);
  if (destination?.lastVia === undefined || !directory.has(station)) return undefined;
  const { route, lastVia, awayUntilMs } = destination;
  const to = directory.name(station);
  const awayForMs = awayUntilMs > context.timers.nowMs ? Math.round(awayUntilMs - context.timers.nowMs) : undefined;
  // In a large net, routes are not kept up for a station whose reports show the way.
  const way = router.bridges.isNetLarge && router.reportsOf(station) ? router.wayTo(station, 0) : undefined;
  if (way) {
    const link = way.isLive ? router.links.best(way.hop)?.name : undefined;
    return { to, via: directory.name(way.hop), reachable: way.isLive, link, awayForMs };
  }
  // A leaf's bridge may have a route that the leaf lacks, so the station is not known to be lost.
  if (!route && awayForMs === undefined && router.bridges.wayOut) return undefined;
  const costMs = route && route.metric * METRIC_MS;
  return {
    to,
    via: directory.name(lastVia),
    reachable: route !== undefined,
    link: route?.link.name,
    costMs,
    awayForMs,
  };
}

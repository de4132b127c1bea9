import type { Info, NeighbourInfo } from "../../protocol/api/types.js";
import { WIRE_VERSION } from "../../protocol/hop-seal.js";
import type { Context } from "./context.js";
import type { Custody } from "./custody/custody.js";
import type { Delivery } from "./delivery/delivery.js";
import type { Directory } from "./net/directory.js";
import type { LinkView, Routes } from "./routing/routes.js";
import { STORE_FORMAT } from "./store.js";
import type { Port } from "./transfer/port.js";

interface Described {
  context: Context;
  options: { version: string };
  limitBytes: number;
  directory: Directory;
  routes: Routes;
  ports: ReadonlyMap<string, Port>;
  custody: Custody;
  delivery: Delivery;
}

/** The answer to `info`. */
export function describe({
  context,
  options,
  limitBytes,
  directory,
  routes,
  ports,
  custody,
  delivery,
}: Described): Info {
  const { roster, self } = directory;
  const neighboursOn = (link: LinkView): NeighbourInfo[] =>
    [...link.neighbours.values()].flatMap(({ station, heardAtMs, answeredAtMs, failures, silent, loss }) => {
      if (heardAtMs === undefined) return [];
      const answering = answeredAtMs !== undefined && failures === 0;
      const lastHeardMs = Math.round(context.nowMs - heardAtMs);
      return {
        name: directory.name(station),
        link: link.name,
        lastHeardMs,
        answering,
        silent,
        loss: Number(loss.share.toFixed(3)),
      };
    });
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
    neighbours: routes.links.flatMap(neighboursOn),
    routes: roster.members.flatMap(({ number, name }) => {
      const link = routes.best(number);
      return link?.neighbours.get(number)?.heardAtMs === undefined ? [] : { to: name, via: name, link: link.name };
    }),
    queues: { outbox: context.counters.unsettledMessages, inbox: delivery.inboxCount, parcels: custody.count },
    store: { usedBytes: context.counters.usedBytes, maxBytes: Math.floor(limitBytes) },
  };
}

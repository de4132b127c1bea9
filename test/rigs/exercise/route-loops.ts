import type { Station } from "../../../src/sim/index.js";

/** For each station, its live next hop to each destination. */
export type NextHops = Map<string, Map<string, string>>;

/** Asks every station at the same moment. One that loses its power meanwhile is left out. */
export async function nextHopsOf(stations: Station[]): Promise<NextHops> {
  const hops: NextHops = new Map();
  const powered = stations.filter((station) => station.powered);
  let unanswered = powered.length;
  for (const { name, connection } of powered) {
    connection.request("info", {}, ({ result }) => {
      unanswered--;
      const live = result?.routes.filter(({ reachable }) => reachable);
      if (live) hops.set(name, new Map(live.map(({ to, via }) => [to, via])));
    });
  }
  await stations[0]!.time.runUntil(() => unanswered === 0);
  return hops;
}

/** Follows the hops from every station to every destination. `stranded` lists the pairs for which they give out. */
export function followRoutes(hops: NextHops): { loops: string[]; stranded: [string, string][] } {
  const loops: string[] = [];
  const stranded: [string, string][] = [];
  for (const to of new Set([...hops].flatMap(([name, routes]) => [name, ...routes.keys()]))) {
    const arrives = new Map([[to, true]]);
    for (const from of hops.keys()) {
      const path: string[] = [];
      let at: string | undefined = from;
      for (; at !== undefined && !arrives.has(at) && !path.includes(at); at = hops.get(at)?.get(to)) path.push(at);
      if (at !== undefined && path.includes(at)) {
        loops.push(`the route to ${to} loops: ${[...path.slice(path.indexOf(at)), at].join(" > ")}`);
      }
      const arrived = at !== undefined && arrives.get(at) === true;
      for (const name of path) arrives.set(name, arrived);
      if (!arrived && hops.has(to)) stranded.push([from, to]);
    }
  }
  return { loops, stranded };
}

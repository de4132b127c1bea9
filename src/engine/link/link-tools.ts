import { Refusal } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { Caller } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Port } from "./port.js";

export function unknownLink(link: string, known: Iterable<string>): Refusal {
  return new Refusal("unknown_link", `There is no link "${link}". Links here: ${[...known].join(", ") || "none"}.`);
}

export function portNamed(ports: ReadonlyMap<string, Port>, link: string): Port {
  const port = ports.get(link);
  if (!port) throw unknownLink(link, ports.keys());
  return port;
}

/** The caller is answered when the test ends. */
export function beginTest(port: Port, directory: Directory, caller: Caller, { to, forMs }: Params["testLink"]): void {
  const station = to === undefined ? likeliestNeighbour(port, directory) : directory.station(to);
  if (station === directory.self) throw new Refusal("invalid_params", `${to} is this station. Name a neighbour.`);
  port.beginTest(caller, station, forMs);
}

function likeliestNeighbour({ link }: Port, directory: Directory): number {
  const others = directory.roster.members.filter(({ number }) => number !== directory.self);
  const [latest] = [...link.neighbours.values()]
    .filter(({ heardAtMs, station, silent }) => heardAtMs !== undefined && directory.has(station) && !silent)
    .sort((a, b) => b.heardAtMs! - a.heardAtMs!);
  const station = latest?.station ?? (others.length === 1 ? others[0]!.number : undefined);
  if (station !== undefined) return station;
  throw new Refusal("invalid_params", `No station has been heard on ${link.name} yet. Name the one to test with.`);
}

import { runTak } from "../../adapters/tak/run.js";
import { homePaths, resolveHome } from "../../gateway/home.js";
import type { StationOptions } from "../station.js";
import { runAdapter } from "./run-adapter.js";

interface TakOptions extends StationOptions {
  listen?: { host: string; port: number };
  to?: string[];
  ttl?: number;
  state?: string;
}

const DAY_MS = 86_400_000;

export function tak(options: TakOptions): Promise<void> {
  const { listen = { host: "127.0.0.1", port: 8087 }, to, ttl = DAY_MS } = options;
  const statePath = options.state ?? homePaths(resolveHome(options.home)).takState;
  return runAdapter("tak", options, (surroundings) =>
    runTak({ ...listen, to: to?.map((name) => name.toLowerCase()), ttlMs: ttl, statePath }, surroundings),
  );
}

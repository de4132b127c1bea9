import { WilcoError } from "../core/errors.js";
import type { Client } from "../core/types.js";
import type { StartOptions } from "./types.js";

/** What a host gives the agents that it runs. */
export interface Place {
  client: Client;
  station: string;
  /** The net's stations, as of the latest start or arrival. */
  stations: readonly string[];
  start(kind: string, name: string, options: StartOptions | undefined, parent: string): Promise<string>;
}

export function checkStation({ stations }: Place, station: string): void {
  if (!stations.includes(station)) throw new WilcoError("unknown_station", `The net has no station "${station}".`);
}

import { covers } from "../../../protocol/grant.js";
import { socketOf } from "../../client/core/socket.js";
import type { Client } from "../../client/index.js";
import { homePaths } from "../../home/home.js";
import { socketOptions, type StationOptions } from "./station.js";

/** A source or listener that a command names by itself. For an application it is moved under a pattern of its grant. */
export async function ownName(client: Client, options: StationOptions, name: string): Promise<string> {
  if (socketOf(socketOptions(options)) === homePaths(options.home).socket) return name;
  const granted = (await client.info()).application?.events.be ?? [];
  if (covers(granted, name)) return name;
  return (granted.find((pattern) => pattern.endsWith("*"))?.slice(0, -1) ?? "") + name;
}

import type { EmitParams } from "../../client/index.js";
import { readBody, type BodyOptions } from "../support/read-body.js";
import { withClient, type StationOptions } from "../support/station.js";
import { reportAccepted } from "../support/wait.js";

type Passed = Pick<EmitParams, "source" | "to" | "stations" | "replaces" | "precedence" | "key">;
type Own = { local?: boolean; unordered?: boolean; ttl?: number; wait?: boolean };
type EmitOptions = StationOptions & BodyOptions & Passed & Own;

export async function emit(type: string, options: EmitOptions): Promise<void> {
  const { source, to, stations, local, replaces, precedence, ttl, key, unordered, wait } = options;
  if (to === undefined && (wait || unordered)) {
    throw new Error(`${wait ? "--wait" : "--unordered"} is for a unicast event. Name a listener with --to.`);
  }
  if (stations?.length === 0) throw new Error("--stations names nobody. To keep the event here, use --local.");
  const settings = { to, stations: local ? [] : stations, replaces, precedence, ttlMs: ttl, key, ordered: !unordered };
  await withClient(options, async (client) => {
    const { id } = await client.emit({ source, type, body: await readBody(options), ...settings });
    await reportAccepted(client, id, options);
  });
}

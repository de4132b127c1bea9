import type { EmitParams, SendParams } from "../../client/index.js";
import { splitNames } from "../../common/names.js";
import { readBody, type BodyOptions } from "../support/read-body.js";
import { withClient, type StationOptions } from "../support/station.js";
import { reportAccepted } from "../support/wait.js";

/** The options that send and emit share. */
type Shared = StationOptions & BodyOptions & { unordered?: boolean; ttl?: number; wait?: boolean };
type SendOptions = Shared &
  Pick<SendParams, "topic" | "subject" | "precedence" | "holdOnExpiry" | "key" | "retain" | "replyTo"> & {
    header?: [string, string][];
  };
type EmitOptions = Shared &
  Pick<EmitParams, "source" | "to" | "stations" | "replaces" | "signed" | "precedence" | "key">;

export async function send(to: string[], options: SendOptions): Promise<void> {
  const { topic, subject, precedence, unordered, ttl, holdOnExpiry, key, retain, header, replyTo } = options;
  if (holdOnExpiry && ttl === undefined) throw new Error("--hold-on-expiry does nothing without --ttl. Add one.");
  const settings = { topic, subject, precedence, ordered: !unordered, ttlMs: ttl, holdOnExpiry, key, retain, replyTo };
  const headers = header && Object.fromEntries(header);
  await withClient(options, async (client) => {
    const { id } = await client.send({ to: splitNames(...to), body: await readBody(options), headers, ...settings });
    await reportAccepted(client, id, options);
  });
}

export async function emit(type: string, options: EmitOptions & { local?: boolean }): Promise<void> {
  const { source, to, stations, local, replaces, signed, precedence, ttl, key, unordered, wait } = options;
  if (to === undefined && (wait || unordered)) {
    throw new Error(`${wait ? "--wait" : "--unordered"} is for a unicast event. Name a listener with --to.`);
  }
  if (stations?.length === 0) throw new Error("--stations names nobody. To keep the event here, use --local.");
  const settings = {
    to,
    stations: local ? [] : stations,
    replaces,
    signed,
    precedence,
    ttlMs: ttl,
    key,
    ordered: !unordered,
  };
  await withClient(options, async (client) => {
    const { id } = await client.emit({ source, type, body: await readBody(options), ...settings });
    await reportAccepted(client, id, options);
  });
}

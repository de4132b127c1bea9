import type { SendParams } from "../../client/index.js";
import { splitNames } from "../../common/names.js";
import { readBody, type BodyOptions } from "../support/read-body.js";
import { withClient, type StationOptions } from "../support/station.js";
import { reportAccepted } from "../support/wait.js";

type Passed = Pick<SendParams, "topic" | "subject" | "precedence" | "holdOnExpiry" | "key" | "retain">;
type SendOptions = StationOptions & BodyOptions & Passed & { unordered?: boolean; ttl?: number; wait?: boolean };

export async function send(to: string[], options: SendOptions): Promise<void> {
  const { topic, subject, precedence, unordered, ttl, holdOnExpiry, key, retain } = options;
  if (holdOnExpiry && ttl === undefined) throw new Error("--hold-on-expiry does nothing without --ttl. Add one.");
  const settings = { topic, subject, precedence, ordered: !unordered, ttlMs: ttl, holdOnExpiry, key, retain };
  await withClient(options, async (client) => {
    const { id } = await client.send({ to: splitNames(...to), body: await readBody(options), ...settings });
    await reportAccepted(client, id, options);
  });
}

import { randomBytes } from "node:crypto";
import type { Client, Subscription } from "../core/types.js";
import type { AgentReport } from "./types.js";
import { isStatus, ROLL_CALL } from "./vocabulary.js";

export interface FollowOptions {
  /** False sends nothing, so agents appear only with their next event. */
  rollCall?: boolean;
  signal?: AbortSignal;
}

/** The lifecycle events of every agent in reach. */
export function followAgents(
  client: Client,
  { rollCall = true, signal }: FollowOptions = {},
): Subscription<AgentReport> {
  const listener = client.listen(`monitor-${randomBytes(6).toString("hex")}`, { types: ["agent"], signal });
  const ready = listener.ready.then(async () => {
    if (rollCall) await client.emit({ source: "monitor", type: ROLL_CALL, body: {} });
  });
  // The loop throws the same error, so nobody has to await this.
  ready.catch(() => listener.close());
  return {
    ready,
    close: () => listener.close(),
    async *[Symbol.asyncIterator]() {
      await ready;
      for await (const { source, station, type, body } of listener) {
        const status: unknown = body;
        if (!isStatus(status)) continue;
        // Field by field, since another station may have put anything else in the body.
        const { state, itinerary, stop, vocal, parent, note, command } = status;
        yield { agent: source, type, station, state, itinerary, stop, vocal, parent, note, command };
      }
    },
  };
}

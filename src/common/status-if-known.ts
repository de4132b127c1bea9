import type { Status } from "../../protocol/api/types.js";

/** Returns undefined if the gateway has dropped the status, or lost it with its store. */
export function statusIfKnown(
  client: { status(id: string): Promise<Status> },
  id: string,
): Promise<Status | undefined> {
  return client.status(id).catch((error: { code?: string }) => {
    if (error.code === "unknown_message") return undefined;
    throw error as Error;
  });
}

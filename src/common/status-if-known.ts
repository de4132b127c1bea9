import { WilcoError, type Client, type Status } from "../client/index.js";

/** Undefined if the gateway has dropped the status, or lost it with its store. */
export function statusIfKnown(client: Client, id: string): Promise<Status | undefined> {
  return client.status(id).catch((error: unknown) => {
    if (error instanceof WilcoError && error.code === "unknown_message") return undefined;
    throw error;
  });
}

import { createClient } from "./core/client.js";
import { dial, socketOf } from "./core/socket.js";
import type { Client, ConnectOptions } from "./core/types.js";

export { LIMITS } from "../../protocol/api/limits.js";
export { decodeUtf8 } from "../../protocol/api/utf8.js";
export type {
  Cause,
  DeviceReport,
  EventHead,
  MessageHeaders,
  InboxEntry,
  Info,
  LinkCounters,
  LinkFault,
  LinkInfo,
  MessageHead,
  NotSilent,
  Unproven,
  ValueHead,
} from "../../protocol/api/types.js";
export type { NeighbourInfo, Outcome, Page, Precedence, Progress } from "../../protocol/api/types.js";
export type { Imported, RecipientStatus, RosterStatus, RouteInfo, Stage, Status } from "../../protocol/api/types.js";
export type { EntryHead, EntryKind } from "../../protocol/api/journal-types.js";
export type * from "../../protocol/api/link-types.js";
export type * from "../../protocol/api/results.js";
export * from "./agents/index.js";
export { WilcoError, type WilcoErrorCode } from "./core/errors.js";
export { JsonText } from "./core/json-text.js";
export type * from "./core/types.js";

/** Connects to this box's gateway. Throws `no_gateway` if none is running; after that the client reconnects by itself. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const endpoint = { path: socketOf(options), reconnectForMs: options.reconnectForMs ?? Infinity };
  return createClient(endpoint, await dial(endpoint.path), options);
}

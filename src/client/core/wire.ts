import type { Socket } from "node:net";
import type { ErrorCode } from "../../../protocol/api/errors.js";
import type { EntryHead } from "../../../protocol/api/journal-types.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import { LineSplitter } from "../../../protocol/api/lines.js";
import type { EventHead, MessageHead, Notification } from "../../../protocol/api/types.js";
import { orUndefined } from "../../common/or-undefined.js";
import { parseJson } from "./json.js";
import type { JsonValue } from "./types.js";

export interface WireBody {
  body?: JsonValue;
  bodyBase64?: string;
}
export type WireMessage = MessageHead & WireBody;
export type WireEvent = EventHead & WireBody;
export type WireEntry = EntryHead & WireBody;
export type Notice =
  | Exclude<Notification, { method: "message" | "event" | "entry" }>
  | { method: "entry"; params: WireEntry }
  | { method: "event"; params: WireEvent }
  | { method: "message"; params: WireMessage };

export interface Reply {
  id: number;
  result?: unknown;
  error?: { message: string; data: { code: ErrorCode; id?: string } };
}

const GOODBYE_MS = 5000;

/** Gives `take` each line that the gateway sends. An error, or a line that is not JSON, ends the connection. */
export function readLines(socket: Socket, take: (item: Reply | Notice, line: Buffer) => void): void {
  // A message is a little longer than the line that sent it.
  const lines = new LineSplitter(2 * LIMITS.lineBytes);
  socket.on("error", () => socket.destroy());
  socket.on("data", (chunk) => {
    lines.push(chunk);
    for (let line = lines.next(); line && !socket.destroyed; line = lines.next()) {
      const item = orUndefined(() => parseJson(line.bytes) as Reply | Notice);
      if (item) take(item, line.bytes);
      else socket.destroy();
    }
  });
}

/** The gateway answers what it has been sent, frees what the connection held, and only then closes its end. */
export async function hangUp(socket: Socket): Promise<void> {
  if (socket.closed) return;
  const patience = setTimeout(() => socket.destroy(), GOODBYE_MS);
  await new Promise((resolve) => socket.once("close", resolve).resume().end());
  clearTimeout(patience);
}

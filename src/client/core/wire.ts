import { once } from "node:events";
import { createConnection, type Socket } from "node:net";
import type { ErrorCode } from "../../../protocol/api/errors.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import { LineSplitter } from "../../../protocol/api/lines.js";
import { socketPathFault } from "../../../protocol/api/socket-path.js";
import type { EventHead, MessageHead, Notification } from "../../../protocol/api/types.js";
import { LineWriter } from "../../common/line-writer.js";
import { WilcoError } from "./errors.js";
import { parseJson } from "./json.js";
import type { JsonValue } from "./types.js";

export interface WireBody {
  body?: JsonValue;
  bodyBase64?: string;
}
export type WireMessage = MessageHead & WireBody;
export type WireEvent = EventHead & WireBody;
export type Notice =
  | Exclude<Notification, { method: "message" | "event" }>
  | { method: "event"; params: WireEvent }
  | { method: "message"; params: WireMessage };

export interface Reply {
  id: number;
  result?: unknown;
  error?: { message: string; data: { code: ErrorCode; id?: string } };
}

export interface WireListener {
  reply(reply: Reply): void;
  notice(notice: Notice, line: Buffer): void;
  closed(): void;
}

const GOODBYE_MS = 5000;

/** One socket to the gateway, for as long as it lasts. */
export class Wire {
  /** A message is a little longer than the line that sent it. */
  private readonly lines = new LineSplitter(2 * LIMITS.lineBytes);
  private readonly writer: LineWriter;

  constructor(
    private readonly socket: Socket,
    private readonly listener: WireListener,
  ) {
    this.writer = new LineWriter(socket);
    socket.on("data", (chunk) => this.read(chunk));
    socket.on("error", () => socket.destroy());
    socket.on("close", () => listener.closed());
  }

  write(line: string): void {
    this.writer.write(line);
  }

  setReading(on: boolean): void {
    if (on) this.socket.resume();
    else this.socket.pause();
  }

  /** The gateway answers what it has been sent, frees what the connection held, and only then closes its end. */
  async end(): Promise<void> {
    if (this.socket.closed) return;
    this.writer.flush();
    const patience = setTimeout(() => this.drop(), GOODBYE_MS);
    await new Promise((resolve) => this.socket.once("close", resolve).resume().end());
    clearTimeout(patience);
  }

  drop(): void {
    this.socket.destroy();
  }

  private read(chunk: Buffer): void {
    this.lines.push(chunk);
    for (let line = this.lines.next(); line && !this.socket.destroyed; line = this.lines.next()) {
      let item: Reply | Notice;
      try {
        item = parseJson(line.bytes) as Reply | Notice;
      } catch {
        return this.drop();
      }
      if ("method" in item) this.listener.notice(item, line.bytes);
      else this.listener.reply(item);
    }
  }
}

/** Throws `no_gateway`, saying what to do. */
export async function dial(path: string): Promise<Socket> {
  const fault = socketPathFault(path);
  if (fault) throw new WilcoError("no_gateway", fault);
  const socket = createConnection({ path });
  try {
    await once(socket, "connect");
    return socket;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new WilcoError("no_gateway", explain(path, code ?? message), { cause: error });
  }
}

function explain(path: string, cause: string): string {
  if (cause === "ENOENT" || cause === "ECONNREFUSED") {
    return `No gateway is running at ${path}. Start one with "wilco run", or name another home.`;
  }
  if (cause === "EACCES") return `This user may not open ${path}. Check the permissions of the socket and its folder.`;
  return `The gateway at ${path} cannot be reached (${cause}).`;
}

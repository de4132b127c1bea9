import type { Socket } from "node:net";
import { METHODS, type Call, type Method } from "../../protocol/api/methods.js";
import { Refusal } from "../../protocol/api/errors.js";
import { isSpace } from "../../protocol/api/json-scanner.js";
import { LIMITS } from "../../protocol/api/limits.js";
import { LineSplitter, type Line } from "../../protocol/api/lines.js";
import { formatNotification, formatRefusal, formatResult } from "../../protocol/api/replies.js";
import { readRequest } from "../../protocol/api/request.js";
import type { Notification } from "../../protocol/api/types.js";
import type { Answer, Application, Session, SessionHost } from "./session.js";
import { LineWriter } from "../common/line-writer.js";

/**
 * The memory that a connection's unanswered calls and unread replies may use before reading pauses. Notifications do
 * not count, because the engine paces them, and a consumer that is behind must still be able to give its verdicts.
 */
const MAX_USED_BYTES = 32 * 1024 * 1024;
const CALL_BYTES = 4096;
const PAGE_ENTRY_BYTES = 1024;
const INFO_BYTES = 64 * 1024;
const EXPORT_BYTES = 1024 * 1024;

/** Room is set aside for a reply when its call is read, because a short call can have a long one. */
function roomForReply({ method, params }: Call): number {
  if (method === "outbox" || method === "inbox") return CALL_BYTES + params.limit * PAGE_ENTRY_BYTES;
  if (method === "listen") return CALL_BYTES + LIMITS.eventBytes;
  if (method === "export") return EXPORT_BYTES;
  return method === "info" || method === "roster" || method === "monitor" ? INFO_BYTES : CALL_BYTES;
}

/** One application's socket, joined to its session in the gateway. */
export class Connection implements Application {
  private readonly lines = new LineSplitter(LIMITS.lineBytes);
  private readonly writer: LineWriter;
  private readonly session: Session;
  private usedBytes = 0;
  private unanswered = 0;
  private inputEnded = false;
  private reading = false;
  private closed = false;

  constructor(
    private readonly socket: Socket,
    host: SessionHost,
    private readonly admin: boolean,
  ) {
    this.writer = new LineWriter(socket);
    this.session = host.open(this);
    socket.on("data", (chunk) => {
      this.lines.push(chunk);
      this.read();
    });
    socket.on("end", () => {
      this.inputEnded = true;
      this.lines.end();
      this.read();
      // An empty write fails if the application has also closed its reading side. That ends the connection at once.
      if (!this.closed) socket.write("");
    });
    socket.on("error", () => this.closeSession());
    socket.on("close", () => this.closeSession());
  }

  notify(notification: Notification): void {
    if (!this.closed) for (const piece of formatNotification(notification)) this.writer.write(piece);
  }

  whenDrained(done: () => void): void {
    this.writer.write("", done);
  }

  hangUp(): void {
    this.closeSession();
    this.writer.flush();
    this.socket.destroy();
  }

  private read(): void {
    if (this.reading || this.closed) return;
    this.reading = true;
    while (!this.closed && this.usedBytes < MAX_USED_BYTES) {
      const line = this.lines.next();
      if (!line) break;
      this.serve(line);
    }
    this.reading = false;
    if (this.usedBytes >= MAX_USED_BYTES) this.socket.pause();
    else if (this.inputEnded && this.unanswered === 0) this.finish();
    else this.socket.resume();
  }

  private serve(line: Line): void {
    if (!line.isCut && line.bytes.every(isSpace)) return;
    const request = readRequest(line);
    const { id } = request;
    if ("refusal" in request) return this.reply(id, request);
    const { call } = request;
    if (!this.admin && METHODS[call.method].admin) {
      const refusal = new Refusal("admin_only", `${call.method} changes the station. Call it on admin.sock.`);
      return this.reply(id, { refusal });
    }
    const bytes = line.bytes.length + roomForReply(call);
    this.usedBytes += bytes;
    this.unanswered++;
    this.session.call(call, (answer) => {
      this.unanswered--;
      this.reply(id, answer, call.method);
      this.release(bytes);
    });
  }

  private reply(id: string | undefined, answer: Answer, method?: Method): void {
    if (id === undefined || this.closed) return;
    const line = "refusal" in answer ? formatRefusal(id, answer.refusal) : formatResult(id, answer.result, method);
    const { length } = line;
    this.usedBytes += length;
    this.writer.write(line, () => this.release(length));
  }

  private release(bytes: number): void {
    const wasFull = this.usedBytes >= MAX_USED_BYTES;
    this.usedBytes -= bytes;
    // Reading resumes in a microtask, so that no new call is made while the gateway is giving out answers.
    if (wasFull ? this.usedBytes < MAX_USED_BYTES : this.inputEnded && this.unanswered === 0) {
      queueMicrotask(() => this.read());
    }
  }

  /** Ends a half-closed connection after its replies. The application may be dead, so it must not keep a topic. */
  private finish(): void {
    this.closeSession();
    this.writer.flush();
    this.socket.end();
  }

  private closeSession(): void {
    if (this.closed) return;
    this.closed = true;
    this.session.close();
  }
}

import type { Socket } from "node:net";
import { METHODS, refusalOfAdmin, type Call, type Method } from "../../protocol/api/methods.js";
import { isSpace } from "../../protocol/api/json-scanner.js";
import { LIMITS } from "../../protocol/api/limits.js";
import { LineSplitter, type Line } from "../../protocol/api/lines.js";
import { formatNotification, formatRefusal, formatResult } from "../../protocol/api/replies.js";
import { readRequest } from "../../protocol/api/request.js";
import type { Notification } from "../../protocol/api/types.js";
import type { Allowance } from "./allowance.js";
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
const BODIES_BYTES = 1024 * 1024;
/** A body in base64. */
const RETAINED_BYTES = 4 * Math.ceil(LIMITS.bodyBytes / 3);

/** Room is set aside for a reply when its call is read, because a short call can have a long one. */
function roomForReply({ method, params }: Call): number {
  if (method === "outbox" || method === "inbox") return CALL_BYTES + params.limit * PAGE_ENTRY_BYTES;
  if (method === "listen") return CALL_BYTES + LIMITS.eventBytes;
  if (method === "retained") return RETAINED_BYTES;
  if (method === "export" || "limit" in params) return BODIES_BYTES;
  return method === "info" || method === "roster" || method === "monitor" ? INFO_BYTES : CALL_BYTES;
}

/** The application whose own socket a connection came by. */
export interface Owner {
  name: string;
  allowance: Allowance;
}

/** One application's socket, joined to its session in the gateway. */
export class Connection implements Application {
  readonly name: string | undefined;
  private readonly allowance: Allowance | undefined;
  private readonly lines = new LineSplitter(LIMITS.lineBytes);
  private readonly writer: LineWriter;
  private readonly session: Session;
  private usedBytes = 0;
  /** What has been read, and is not yet part of a whole line. */
  private pendingBytes = 0;
  /** Its part of what the allowance has counted. */
  private chargedBytes = 0;
  private isPaused = false;
  private unanswered = 0;
  private inputEnded = false;
  private reading = false;
  private closed = false;

  constructor(
    private readonly socket: Socket,
    host: SessionHost,
    readonly isAdmin: boolean,
    owner?: Owner,
  ) {
    this.name = owner?.name;
    this.allowance = owner?.allowance;
    const read = (): void => this.read();
    this.writer = new LineWriter(socket);
    this.session = host.open(this);
    socket.on("data", (chunk) => {
      this.lines.push(chunk);
      if (!this.allowance) return read();
      socket.pause();
      this.setPending(this.pendingBytes + chunk.length);
      this.allowance.inTurn(read);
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

  private get isFull(): boolean {
    return this.usedBytes >= MAX_USED_BYTES || this.allowance?.pauses(this.usedBytes) === true;
  }

  private read(): void {
    if (this.reading || this.closed) return;
    this.reading = true;
    while (!this.closed && !this.isFull) {
      const line = this.lines.next();
      if (!line) break;
      if (this.allowance) this.setPending(line.isCut ? 0 : Math.max(this.pendingBytes - line.bytes.length - 1, 0));
      this.serve(line);
    }
    this.reading = false;
    this.isPaused = this.isFull;
    if (this.isPaused) this.socket.pause();
    else if (this.inputEnded && this.unanswered === 0) this.finish();
    else this.socket.resume();
  }

  private serve(line: Line): void {
    if (!line.isCut && line.bytes.every(isSpace)) return;
    const request = readRequest(line);
    const { id } = request;
    if ("refusal" in request) return this.reply(id, request);
    const { call } = request;
    if (!this.isAdmin && METHODS[call.method].admin)
      return this.reply(id, { refusal: refusalOfAdmin(call.method, this.name) });
    const bytes = line.bytes.length + roomForReply(call);
    // The loop answers few of an application's calls at a time, so its allowance need count a reply only once it exists.
    const charged = line.bytes.length + CALL_BYTES;
    this.use(bytes, charged);
    this.unanswered++;
    this.session.call(call, (answer) => {
      this.unanswered--;
      this.reply(id, answer, call.method);
      this.release(bytes, charged);
    });
  }

  private reply(id: string | undefined, answer: Answer, method?: Method): void {
    if (id === undefined || this.closed) return;
    const line = "refusal" in answer ? formatRefusal(id, answer.refusal) : formatResult(id, answer.result, method);
    const { length } = line;
    this.writer.write(line, () => this.release(length));
    this.use(length);
  }

  private use(bytes: number, charged = bytes): void {
    this.usedBytes += bytes;
    this.charge(charged);
  }

  /** A line that is too long is not kept past the limit. */
  private setPending(bytes: number): void {
    const before = this.pendingBytes;
    this.pendingBytes = Math.min(bytes, LIMITS.lineBytes);
    this.charge(this.pendingBytes - before);
  }

  private charge(bytes: number): void {
    if (!this.allowance || this.closed) return;
    this.chargedBytes += bytes;
    this.allowance.usedBytes += bytes;
    if (bytes > 0 && this.allowance.isExceeded) this.hangUp();
  }

  private release(bytes: number, charged = bytes): void {
    this.use(-bytes, -charged);
    // Reading resumes in a microtask, so that no new call is made while the gateway is giving out answers.
    if (this.isPaused ? !this.isFull : this.inputEnded && this.unanswered === 0) {
      this.isPaused = false;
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
    this.charge(-this.chargedBytes);
    this.closed = true;
    this.session.close();
  }
}

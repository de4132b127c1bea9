import type { Socket } from "node:net";
import type { Line } from "../device.js";
import { BURST_BYTES } from "./reader.js";

const BUSY_BYTES = 256 * 1024;
const MAX_UNREAD_BYTES = 4 * 1024 * 1024;
const STALL_MS = 30_000;
/** A client that is heard this long after a write was still in reach for it. */
const ARRIVAL_MS = 2000;
/** The first write to what may be a script waits until it has had time to start, and then for a lull. Only a file keeps it past `most`. */
const HOLD_MS = { start: 2000, lull: 300, most: 10_000 };
const MAX_UNCONFIRMED = 16_384;

type Done = (error?: Error | null) => void;

/**
 * What is written to one connection. A script that hangs up with something unread, or is written to afterwards, loses
 * what it has yet to transmit. So the first write is held back.
 */
export class Writer implements Line {
  private hasFailed = false;
  private isReader = false;
  private hasWritten = false;
  private readonly openedAtMs = performance.now();
  private heardAtMs: number | undefined;
  private burstAtMs = -Infinity;
  private holding: NodeJS.Timeout | undefined;
  private stall: NodeJS.Timeout | undefined;
  private readonly unfinished = new Set<(isWritten: boolean) => void>();
  private readonly unconfirmed: { atMs: number; then: () => unknown }[] = [];

  /** Calls `onFailure` when no more can be written, with a reason if the connection stays open. */
  constructor(
    private readonly socket: Socket,
    private readonly onFailure: (reason?: string) => void,
  ) {
    // Node closes a socket whose write fails, and so discards what the client sent before it hung up.
    const survive =
      (done: Done): Done =>
      (error) => {
        if (error) this.fail();
        done();
      };
    const [write, writev] = [socket._write.bind(socket), socket._writev!.bind(socket)];
    socket._write = (chunk, encoding, done) => write(chunk, encoding, survive(done));
    socket._writev = (chunks, done) => writev(chunks, survive(done));
  }

  /** The client has shown that it reads. */
  release(): void {
    this.isReader = true;
    this.holding = void clearTimeout(this.holding);
    this.socket.uncork();
  }

  get busy(): boolean {
    return this.socket.writableLength > BUSY_BYTES;
  }

  write(text: string): Promise<boolean> {
    const { socket } = this;
    if (socket.writableLength > MAX_UNREAD_BYTES) this.giveUp("it does not read what it is sent");
    if (!socket.writable || this.hasFailed) return Promise.resolve(false);
    if (!this.hasWritten && !this.isReader) {
      socket.cork();
      this.hold(performance.now() + HOLD_MS.most);
    }
    this.hasWritten = true;
    this.stall ??= setTimeout(() => this.giveUp("it has stopped reading"), STALL_MS).unref();
    return new Promise((resolve) => {
      this.unfinished.add(resolve);
      socket.write(Buffer.from(text), (error) => {
        this.unfinished.delete(resolve);
        if (socket.writableLength > 0 && !socket.destroyed) this.stall?.refresh();
        else this.stall = void clearTimeout(this.stall);
        // Node reports no error for a write that destroying the socket cut short.
        resolve(!error && !socket.destroyed && !socket.readableEnded);
      });
    });
  }

  onceArrived(then: () => unknown): void {
    if (this.unconfirmed.length < MAX_UNCONFIRMED) this.unconfirmed.push({ atMs: performance.now(), then });
  }

  heardFrom(bytes: number): void {
    this.heardAtMs = performance.now();
    if (bytes >= BURST_BYTES) this.burstAtMs = this.heardAtMs;
    this.confirm(this.heardAtMs - ARRIVAL_MS);
  }

  /**
   * A client that leaves something unread resets the connection. Node reports a reset that comes with data as an
   * ordinary end, and an empty write tells the two apart.
   */
  ended(): void {
    if (this.socket.writable) this.socket.write("", (error) => error || this.confirm(Infinity));
  }

  private hold(latestMs: number): void {
    const [nowMs, { start, lull }] = [performance.now(), HOLD_MS];
    const lullAtMs = Math.max(this.openedAtMs + start, (this.heardAtMs ?? -Infinity) + lull);
    const fileEndsAtMs = (this.socket.isPaused() ? nowMs : this.burstAtMs) + lull;
    const waitMs = Math.max(Math.min(lullAtMs, latestMs), fileEndsAtMs) - nowMs;
    this.stall?.refresh();
    if (waitMs <= 0) return this.socket.uncork();
    // Timers run before sockets are read, so after a long task a script would seem to have stopped.
    this.holding = setTimeout(() => setImmediate(() => this.hold(latestMs)), waitMs).unref();
  }

  /** A feed need not read, and dropping it would lose what it sends. One that does read finds the stream ended. */
  private giveUp(reason: string): void {
    if (this.hasFailed) return;
    if (this.isReader || this.heardAtMs === undefined) return void this.socket.destroy(new Error(reason));
    this.socket.end();
    this.fail(reason);
  }

  private fail(reason?: string): void {
    this.hasFailed = true;
    for (const resolve of this.unfinished) resolve(false);
    this.onFailure(reason);
  }

  private confirm(untilMs: number): void {
    if (this.hasFailed) return;
    while (this.unconfirmed[0] && this.unconfirmed[0].atMs <= untilMs) this.unconfirmed.shift()!.then();
  }
}

import type { Notification } from "../../../protocol/api/types.js";
import type { Context } from "./context.js";

/** What may be given to a connection before it must have read it. */
const UNREAD_BYTES = 1024 * 1024;
const NOTIFICATION_BYTES = 300;
const STUCK_AFTER_MS = 10_000;

/** Keeps notifications to the pace at which each application reads, so a stuck one costs bounded memory. */
export class Connections {
  private readonly unread = new Map<number, number>();
  private readonly pausedAtMs = new Map<number, number>();

  constructor(private readonly context: Context) {}

  hasRoom(connection: number): boolean {
    return (this.unread.get(connection) ?? 0) < UNREAD_BYTES;
  }

  isStuck(connection: number): boolean {
    return (this.pausedAtMs.get(connection) ?? Infinity) + STUCK_AFTER_MS < this.context.nowMs;
  }

  notify(connection: number, notification: Notification, extraBytes = 0): void {
    const hadRoom = this.hasRoom(connection);
    this.unread.set(connection, (this.unread.get(connection) ?? 0) + NOTIFICATION_BYTES + extraBytes);
    this.context.output({ kind: "notify", connection, notification });
    if (!hadRoom || this.hasRoom(connection)) return;
    this.pausedAtMs.set(connection, this.context.nowMs);
    this.context.output({ kind: "drain", connection });
  }

  /** The connection has read everything, or has closed. */
  clear(connection: number): void {
    this.unread.delete(connection);
    this.pausedAtMs.delete(connection);
  }
}

import type { Notification } from "../../../protocol/api/types.js";
import type { Outputs } from "./outputs.js";
import type { Timers } from "./timers.js";

/** A connection gets no more notifications once this much is unread. */
const MAX_UNREAD_BYTES = 1024 * 1024;
const NOTIFICATION_BYTES = 300;
const STUCK_AFTER_MS = 10_000;

/** Sends notifications only as fast as each application reads, so that a stuck one costs bounded memory. */
export class Connections {
  private readonly unread = new Map<number, number>();
  private readonly pausedAtMs = new Map<number, number>();
  private readonly applications = new Map<number, string>();

  constructor(
    private readonly timers: Timers,
    private readonly outputs: Outputs,
  ) {}

  /** Notes whose a connection is. */
  identify(connection: number, application: string): void {
    this.applications.set(connection, application);
  }

  applicationOf(connection: number): string | undefined {
    return this.applications.get(connection);
  }

  /** The connections of the applications that pass a test. */
  of(test: (application: string) => boolean): number[] {
    return [...this.applications].filter(([, application]) => test(application)).map(([connection]) => connection);
  }

  hasRoom(connection: number): boolean {
    return (this.unread.get(connection) ?? 0) < MAX_UNREAD_BYTES;
  }

  isStuck(connection: number): boolean {
    return (this.pausedAtMs.get(connection) ?? Infinity) + STUCK_AFTER_MS < this.timers.nowMs;
  }

  notify(connection: number, notification: Notification, extraBytes = 0): void {
    const hadRoom = this.hasRoom(connection);
    this.unread.set(connection, (this.unread.get(connection) ?? 0) + NOTIFICATION_BYTES + extraBytes);
    this.outputs.add({ kind: "notify", connection, notification });
    if (!hadRoom || this.hasRoom(connection)) return;
    this.pausedAtMs.set(connection, this.timers.nowMs);
    this.outputs.add({ kind: "drain", connection });
  }

  closed(connection: number): void {
    this.clear(connection);
    this.applications.delete(connection);
  }

  /** The connection has read everything. */
  clear(connection: number): void {
    this.unread.delete(connection);
    this.pausedAtMs.delete(connection);
  }
}

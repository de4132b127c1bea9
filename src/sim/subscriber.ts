import type { Notification } from "../../protocol/api/types.js";
import type { Box } from "./box.js";
import type { Connection } from "./connection.js";

const RECONNECT_MS = 100;

/** An application that keeps one connection open, and comes back after a hang-up or a restart. */
export abstract class Subscriber {
  /** Stations that it was told had lost their state. */
  readonly resets: string[] = [];
  protected connection: Connection | undefined;
  private stopped = false;
  private awayMs = RECONNECT_MS;

  constructor(
    protected readonly box: Box,
    private readonly application?: string,
  ) {}

  start(): this {
    this.box.whenOn(() => {
      if (this.stopped) return;
      const connection = (this.connection = this.box.connect(this.application));
      connection.onNotification = (notification) => {
        if (notification.method === "reset") this.resets.push(notification.params.station);
        this.hear(notification, connection);
      };
      connection.onClose(() => {
        this.box.time.after(this.awayMs, () => this.start());
        this.awayMs = RECONNECT_MS;
      });
      this.subscribe(connection);
    });
    return this;
  }

  /** Crashes, and is back after `awayMs`. */
  disconnect(awayMs = RECONNECT_MS): void {
    if (!this.connection?.open) return;
    this.awayMs = awayMs;
    this.connection.close();
  }

  stop(): void {
    this.stopped = true;
    this.connection?.close();
  }

  protected abstract subscribe(connection: Connection): void;
  protected abstract hear(notification: Notification, connection: Connection): void;
}

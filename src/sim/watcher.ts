import type { Notification, Notifications } from "../../protocol/api/types.js";
import type { Box } from "./box.js";
import type { Connection } from "./connection.js";
import { Subscriber } from "./subscriber.js";

export type Update = Notifications["status"];

export interface WatcherOptions {
  application?: string;
  topic?: string;
  after?: string;
  onUpdate?: (update: Update) => void;
  /** Is told of each station that has lost its state. */
  onReset?: (station: string) => void;
}

/** An application that follows statuses, and resumes from its cursor. */
export class Watcher extends Subscriber {
  /** Collects updates unless `onUpdate` is given. */
  readonly updates: Update[] = [];
  private cursor: string | undefined;

  constructor(
    box: Box,
    private readonly options: WatcherOptions,
  ) {
    super(box, options.application);
    this.cursor = options.after;
  }

  protected subscribe(connection: Connection): void {
    connection.request("watch", { topic: this.options.topic, after: this.cursor }, ({ result, refusal }) => {
      this.cursor ??= result?.cursor;
      if (refusal) connection.close();
    });
  }

  protected hear(notification: Notification): void {
    if (notification.method === "reset") this.options.onReset?.(notification.params.station);
    if (notification.method !== "status") return;
    this.cursor = notification.params.cursor;
    if (this.options.onUpdate) this.options.onUpdate(notification.params);
    else this.updates.push(notification.params);
  }
}

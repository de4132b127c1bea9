import { Channel, type Callbacks, type Endpoint } from "./channel.js";
import { Feed } from "./feed.js";
import { Queue } from "./queue.js";
import type { Arrival } from "./types.js";

/** A `host`. Each new connection is told again of the listeners that still wait. */
export class Host {
  readonly feed: Feed<Arrival>;
  private unread = new Queue<Arrival>();

  constructor(endpoint: Endpoint, prefix: string, signal: AbortSignal | undefined, onClosed: () => void) {
    const release = (): Promise<void> => channel.close().then(onClosed);
    this.feed = new Feed({ take: () => this.unread.shift(), release }, signal);
    const callbacks: Callbacks<unknown> = {
      resolve: () => this.feed.started(),
      reject: (error) => this.feed.fail(error),
    };
    const channel: Channel = new Channel(endpoint, {
      subscribes: true,
      opened: () => channel.request("host", { prefix }, callbacks, false),
      notice: (notice) => {
        if (notice.method === "arriving") this.unread.push(notice.params);
        this.feed.wake();
      },
      lost: () => (this.unread = new Queue()),
      failed: (error) => this.feed.fail(error),
    });
    channel.open();
  }
}

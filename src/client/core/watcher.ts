import { Channel, type Endpoint } from "./channel.js";
import { Feed } from "./feed.js";
import { Queue } from "./queue.js";
import type { StatusChange, WatchOptions } from "./types.js";
import type { Notice } from "./wire.js";

/** With this many unread, the socket is left alone, and the gateway coalesces what follows. */
const UNREAD_CHANGES = 4096;

/** A `watch` that goes on from its cursor after each reconnection. */
export class Watcher {
  readonly feed: Feed<StatusChange>;
  private readonly channel: Channel;
  private readonly unread = new Queue<StatusChange>();
  private cursor: string | undefined;

  constructor(
    endpoint: Endpoint,
    private readonly options: WatchOptions,
    onClosed: () => void,
  ) {
    this.cursor = options.after;
    const release = (): Promise<void> => this.channel.close().then(onClosed);
    this.feed = new Feed({ take: () => this.take(), release }, options.signal);
    this.channel = new Channel(endpoint, {
      subscribes: true,
      opened: () => this.subscribe(),
      notice: (notice) => this.hear(notice),
      failed: (error) => this.feed.fail(error),
    });
    this.channel.open();
  }

  private subscribe(): void {
    const resolve = ({ cursor }: { cursor: string }): void => {
      this.cursor = cursor;
      this.feed.started();
    };
    const params = { topic: this.options.topic, after: this.cursor };
    this.channel.request("watch", params, { resolve, reject: (error) => this.feed.fail(error) }, false);
  }

  private hear(notice: Notice): void {
    if (notice.method === "reset") this.options.onReset?.(notice.params.station);
    if (notice.method !== "status" || this.feed.closed) return;
    this.cursor = notice.params.cursor;
    this.unread.push(notice.params);
    if (this.unread.length >= UNREAD_CHANGES) this.channel.setReading(false);
    this.feed.wake();
  }

  private take(): StatusChange | undefined {
    if (this.unread.length === UNREAD_CHANGES / 2) this.channel.setReading(true);
    return this.unread.shift();
  }
}

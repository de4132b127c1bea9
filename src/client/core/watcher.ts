import { Feed } from "./feed.js";
import type { StatusChange, WatchOptions } from "./types.js";
import type { Notice } from "./wire.js";

/** With this many unread, the socket is left alone, and the gateway coalesces what follows. */
const UNREAD_CHANGES = 4096;

/** A `watch` that goes on from its cursor after each reconnection. */
export class Watcher extends Feed<StatusChange, WatchOptions> {
  private readonly unread: StatusChange[] = [];
  private cursor = this.options.after;

  protected subscribe(): void {
    const resolve = ({ cursor }: { cursor: string }): void => {
      this.cursor = cursor;
      this.started();
    };
    const params = { topic: this.options.topic, after: this.cursor };
    this.channel.request("watch", params, { resolve, reject: (error) => this.fail(error) }, false);
  }

  protected hear(notice: Notice): void {
    if (notice.method !== "status" || this.closed) return;
    this.cursor = notice.params.cursor;
    this.unread.push(notice.params);
    if (this.unread.length >= UNREAD_CHANGES) this.channel.socket?.pause();
  }

  protected take(): StatusChange | undefined {
    if (this.unread.length === UNREAD_CHANGES / 2) this.channel.socket?.resume();
    return this.unread.shift();
  }
}

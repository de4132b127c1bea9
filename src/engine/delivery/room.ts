import type { Context } from "../context.js";
import type { Message } from "./message.js";
import type { Messages } from "./messages.js";
import { SETTLED_SHARE } from "./space.js";

/** Whether the store has room, and making more of it by letting settled statuses go. */
export class StoreRoom {
  constructor(
    private readonly context: Context,
    private readonly messages: Messages,
    readonly configuredBytes: () => number,
    /** The configured limit, or less when the disk is nearly full. */
    private readonly limitBytes: () => number,
    /** The last change that every watcher which is reading has been told of. */
    private readonly toldThrough: () => number,
  ) {}

  get maxBytes(): number {
    return this.limitBytes();
  }

  /** What is left of a share, counting the settled statuses that could go. The latest always stay, and their keys. */
  leftIn(share: number): number {
    const { usedBytes, evictableBytes } = this.context.counters;
    return share * this.maxBytes - usedBytes + Math.max(evictableBytes - SETTLED_SHARE * this.maxBytes, 0);
  }

  /** Lets statuses go, the longest settled first and never `spared`, until `bytes` more fit within a share. */
  make(bytes: number, share: number, spared?: Message): boolean {
    const { counters } = this.context;
    if (bytes > this.leftIn(share)) return false;
    while (counters.usedBytes + bytes > share * this.maxBytes) {
      const oldest = this.messages.longestSettled(spared);
      if (!oldest || oldest.filed!.change > this.toldThrough()) return false;
      this.messages.remove(oldest);
    }
    return true;
  }
}

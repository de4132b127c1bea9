import type { Context } from "../base/index.js";
import { SETTLED_SHARE } from "../storage/index.js";
import type { SentMessage } from "./message.js";
import type { Messages } from "./messages.js";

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

  /**
   * Lets statuses go, the longest settled first and never `spared`, until `bytes` more fit within a share.
   * If that would not be enough, none goes.
   */
  make(bytes: number, share: number, spared?: SentMessage): boolean {
    if (bytes > this.leftIn(share)) return false;
    let excess = this.context.counters.usedBytes + bytes - share * this.maxBytes;
    const leaving: SentMessage[] = [];
    for (const oldest of excess > 0 ? this.messages.longestSettled(spared) : []) {
      if (oldest.filed!.change > this.toldThrough()) break;
      leaving.push(oldest);
      if ((excess -= oldest.filed!.bytes) <= 0) break;
    }
    if (excess > 0) return false;
    for (const message of leaving) this.messages.remove(message);
    return true;
  }
}

import type { Storage } from "../storage/index.js";
import type { SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import type { Watchers } from "./watchers.js";

/** Makes room in the store by evicting settled statuses. The inbox uses this too. */
export class StoreRoom {
  constructor(
    private readonly storage: Storage,
    private readonly messages: Messages,
    private readonly watchers: Watchers,
  ) {}

  /**
   * Evicts statuses, the longest settled first and never `spared`, until `bytes` more fit within a share. If that would
   * not be enough, evicts none and returns false.
   */
  make(bytes: number, share: number, spared?: SentMessage): boolean {
    if (bytes > this.storage.budget.leftIn(share)) return false;
    let excess = this.storage.counters.usedBytes + bytes - share * this.storage.budget.maxBytes;
    const leaving: SentMessage[] = [];
    for (const oldest of excess > 0 ? this.messages.longestSettled(spared) : []) {
      if (oldest.indexed!.change > this.watchers.toldThrough()) break;
      leaving.push(oldest);
      excess -= oldest.indexed!.bytes;
      if (excess <= 0) break;
    }
    if (excess > 0) return false;
    for (const message of leaving) this.messages.remove(message);
    return true;
  }
}

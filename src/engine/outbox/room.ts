import { SHARES, type Storage } from "../storage/index.js";
import type { SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import type { Shares } from "./shares.js";
import type { Watchers } from "./watchers.js";

/** An application that is far over its share gives up this many times what it adds, so that no step is long. */
const EVICTED_FOR_EACH_BYTE = 2;

/** Makes room in the store, and in an application's share of it, by evicting settled statuses. The inbox uses this too. */
export class StoreRoom {
  constructor(
    private readonly storage: Storage,
    private readonly messages: Messages,
    private readonly watchers: Watchers,
    readonly shares: Shares,
  ) {}

  /** Whether `bytes` more would fit below a level of the store, and of the application's share. */
  fits(bytes: number, level: number, application: string | undefined): boolean {
    return bytes <= this.storage.budget.leftIn(level) && this.fitsShare(bytes, level, application);
  }

  fitsShare(bytes: number, level: number, application: string | undefined): boolean {
    return application === undefined || bytes <= this.shares.leftIn(application, level);
  }

  /**
   * Evicts statuses, the longest settled first and never `spared`, until `bytes` more fit. If that would not be enough,
   * evicts none and returns false.
   */
  make(bytes: number, level: number, application: string | undefined, spared?: SentMessage): boolean {
    if (!this.fits(bytes, level, application)) return false;
    const { storage, shares } = this;
    const isSending = level <= SHARES.flash;
    const excess = storage.counters.usedBytes + bytes - level * storage.budget.maxBytes;
    const overShare =
      application === undefined ? 0 : shares.usedBytes(application) + bytes - level * shares.maxBytes(application);
    if (excess <= 0 && overShare <= 0) return true;
    const leaving = new Map<number, SentMessage>();
    let freed = this.choose(application, Math.min(overShare, EVICTED_FOR_EACH_BYTE * bytes), leaving, spared);
    // An application whose own watcher keeps its statuses must wait for that, and not use the others' room.
    if (isSending && freed < Math.min(overShare, bytes)) return false;
    for (const holder of freed < excess ? this.holders(isSending ? application : undefined) : [])
      freed += this.choose(holder, excess - freed, leaving, spared);
    if (freed < excess) return false;
    for (const message of leaving.values()) this.messages.remove(message);
    return true;
  }

  /** Whose statuses make way, the fullest share first. A `sender` takes none from a share less full than its own. */
  private holders(sender: string | undefined): (string | undefined)[] {
    const { shares } = this;
    const fullness = (holder: string | undefined): number =>
      (holder === undefined ? shares.spareBytes(holder) : shares.usedBytes(holder)) / (shares.maxBytes(holder) || 1);
    const least = sender === undefined ? 0 : fullness(sender);
    const holders = [undefined, ...shares.applications.filter((holder) => fullness(holder) >= least)];
    return holders
      .map((holder) => ({ holder, fullness: fullness(holder) }))
      .sort((a, b) => b.fullness - a.fullness)
      .map(({ holder }) => holder);
  }

  /** Adds one holder's statuses to those that are `leaving`, until they free `bytes` more. Returns what they free. */
  private choose(
    holder: string | undefined,
    bytes: number,
    leaving: Map<number, SentMessage>,
    spared: SentMessage | undefined,
  ): number {
    let [freed, spare] = [0, bytes > 0 ? this.shares.spareBytes(holder) : 0];
    const toldThrough = this.watchers.toldThrough(holder);
    for (const number of spare > 0 ? this.messages.indexes.longestSettled(holder) : []) {
      if (number === spared?.number) continue;
      const message = this.messages.numbered(number);
      const indexed = message.indexed!;
      if (indexed.change > toldThrough) break;
      if (!leaving.has(number)) freed += indexed.bytes;
      leaving.set(number, message);
      spare -= indexed.bytes;
      if (freed >= bytes || spare <= 0) break;
    }
    return freed;
  }
}

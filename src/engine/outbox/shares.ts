import { ensureIn, type Grants } from "../base/index.js";
import { SETTLED_SHARE, SHARES, type Storage, type Table } from "../storage/index.js";
import { countMessage, noCounts, type Indexed, type SentCounts } from "./message.js";
import { OUTBOX_TABLES } from "./tables.js";

const NONE: Readonly<SentCounts> = noCounts();

/** How much of the store each application may use, and does use. A share has the same limits as a store of its size. */
export class Shares {
  private readonly table: Table<SentCounts>;
  private readonly sent: Map<string, SentCounts>;
  /** The room of the messages that wait in the inbox for each application. The inbox counts it again at each start. */
  private readonly received = new Map<string, number>();

  constructor(
    private readonly storage: Storage,
    private readonly grants: Grants,
  ) {
    this.table = storage.open(OUTBOX_TABLES.applications);
    this.sent = new Map(this.table.entries());
  }

  /** The applications in wilco.yaml, and then those that were removed and still have messages. */
  get applications(): string[] {
    return [...new Set([...this.grants.applications, ...this.sent.keys()])];
  }

  /** What belongs to no application counts as one more. */
  fractionOf(application: string | undefined): number {
    return application === undefined ? 1 / (this.grants.count + 1) : this.grants.storeShare(application);
  }

  maxBytes(application: string | undefined): number {
    return this.fractionOf(application) * this.storage.budget.maxBytes;
  }

  sentBy(application: string): Readonly<SentCounts> {
    return this.sent.get(application) ?? NONE;
  }

  usedBytes(application: string): number {
    return this.sentBy(application).usedBytes + (this.received.get(application) ?? 0);
  }

  /** The room of its statuses that may be evicted. The latest few may not. */
  spareBytes(application: string | undefined): number {
    let { evictableBytes } = application === undefined ? this.storage.counters : this.sentBy(application);
    if (application === undefined) for (const counts of this.sent.values()) evictableBytes -= counts.evictableBytes;
    return Math.max(evictableBytes - SETTLED_SHARE * this.maxBytes(application), 0);
  }

  /** The room left below that `level` of its share. Statuses that could be evicted count as room. */
  leftIn(application: string, level: number): number {
    const maxBytes = this.maxBytes(application);
    const keptBytes = this.sentBy(application).usedBytes - this.spareBytes(application);
    // A backlog from before the share was set may be over it, and must not keep the application from receiving.
    const sentBytes = level > SHARES.flash ? Math.min(keptBytes, SHARES.flash * maxBytes) : keptBytes;
    return level * maxBytes - sentBytes - (this.received.get(application) ?? 0);
  }

  countSent(application: string, indexed: Indexed, sign: 1 | -1): void {
    const counts = ensureIn(this.sent, application, noCounts);
    countMessage(counts, indexed, sign);
    if (counts.usedBytes > 0) return this.table.put(application, counts);
    this.sent.delete(application);
    this.table.delete(application);
  }

  countReceived(application: string, bytes: number): void {
    this.received.set(application, (this.received.get(application) ?? 0) + bytes);
  }
}

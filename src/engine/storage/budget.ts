import { PART_BYTES } from "../../../protocol/records.js";
import type { Timers } from "../base/index.js";
import type { Counters } from "./counters.js";

/**
 * How full the store may be for each kind of new work to be admitted. Each share leaves room for those above it,
 * so a full outbox still takes flash messages, still receives, and still settles. The rest is for parcels in
 * transit, verdicts and LMDB's copy-on-write.
 */
export const SHARES = { send: 0.7, flash: 0.75, receive: 0.8, shortStream: 0.84, streamHead: 0.88, streamRecord: 0.92 };
/** Of the store, what the inbox may hold in all and from one station. Flash and short streams get `favoured` more. */
export const INBOX_SHARES = { total: 0.4, station: 0.25, favoured: 0.1 };
/** The largest body that is sent. Two stores that are both full of such can still take each other's next message. */
export const SENT_BODY_SHARE = 0.17;
/** A larger body than this is rejected, since waiting would not make room for it. */
export const RECEIVED_BODY_SHARE = 0.6;
const SETTLED_SHARE = 0.03;
/** What waits for one station may be this many times the room that is left, so there is always some for the others. */
export const BACKLOG_TO_ROOM = 4;

const PAGE_BYTES = 4096;

/** What a record takes on disk: small ones share pages that are not full, and large ones get whole pages. */
export function footprint(bytes: number): number {
  const inPage = Math.floor(PAGE_BYTES / (bytes + 96));
  return inPage >= 2
    ? Math.ceil(PAGE_BYTES / (inPage * 0.9 - 0.8))
    : Math.ceil((bytes + 64) / PAGE_BYTES) * PAGE_BYTES + 64;
}

export function bodyFootprint(size: number): number {
  return Math.floor(size / PART_BYTES) * footprint(PART_BYTES) + footprint(size % PART_BYTES);
}

/** How much larger than the engine's reckoning LMDB's file can get. */
const DISK_MARGIN = 1.5;

/** How large the store may grow, and how much of that is left. */
export class Budget {
  private disk = { bytes: 0, atMs: -Infinity };

  constructor(
    private readonly timers: Timers,
    private readonly counters: Counters,
    /** From `store.maxBytes`. */
    public configuredBytes: number,
    private readonly diskBytes: () => number,
  ) {}

  /** The configured limit, or less when the disk is nearly full, so that old work still has room to settle. */
  get maxBytes(): number {
    const { nowMs } = this.timers;
    if (this.disk.atMs !== nowMs) this.disk = { bytes: this.diskBytes(), atMs: nowMs };
    return Math.min(this.configuredBytes, this.disk.bytes / DISK_MARGIN);
  }

  /** What is left of a share, counting the settled statuses that could go. The latest of those always stay. */
  leftIn(share: number): number {
    const { usedBytes, evictableBytes } = this.counters;
    return share * this.maxBytes - usedBytes + Math.max(evictableBytes - SETTLED_SHARE * this.maxBytes, 0);
  }
}

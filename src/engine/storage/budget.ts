import { PART_BYTES } from "../../../protocol/records.js";
import type { Timers } from "../base/index.js";
import type { Counters } from "./counters.js";

/**
 * How full the store may be for each kind of new work to be admitted. Each share is higher than the last, so a full
 * outbox still takes flash messages, still receives, and still settles. The rest of the store is for parcels in
 * transit, verdicts and LMDB's copy-on-write.
 */
export const SHARES = { send: 0.7, flash: 0.75, receive: 0.8, shortStream: 0.84, streamHead: 0.88, streamRecord: 0.92 };
/** This share of the store in settled statuses is never evicted. */
export const SETTLED_SHARE = 0.03;

export const PAGE_BYTES = 4096;

/** The room that a record takes on disk. Small records share part-filled pages, and large ones get whole pages. */
export function footprint(bytes: number): number {
  const inPage = Math.floor(PAGE_BYTES / (bytes + 96));
  return inPage >= 2
    ? Math.ceil(PAGE_BYTES / (inPage * 0.9 - 0.8))
    : Math.ceil((bytes + 64) / PAGE_BYTES) * PAGE_BYTES + 64;
}

export function bodyFootprint(size: number): number {
  return Math.floor(size / PART_BYTES) * footprint(PART_BYTES) + footprint(size % PART_BYTES);
}

/** LMDB's file can get this many times larger than the engine's estimate. */
const DISK_MARGIN = 1.5;
/** Large pages leave at least this share of the limit, so that a store that has outgrown it can still settle. */
const LEAST_SHARE = 0.25;

/** How large the store may grow, and how much of that is left. */
export class Budget {
  /** The journal's footprint at the end of the last step. It is not counted as used, and neither is its part of what large pages waste. */
  journalBytes = 0;
  private measured = { bytes: 0, wastedBytes: 0, journalWastedBytes: 0, atMs: -Infinity };

  constructor(
    private readonly timers: Timers,
    private readonly counters: Counters,
    /** From `store.maxBytes`. */
    public configuredBytes: number,
    private readonly diskBytes: () => number,
    private readonly pagedBytes: () => number = () => 0,
  ) {}

  /**
   * The configured limit, or less when the disk is nearly full, so that old work still has room to settle. It is also
   * less by what large pages take beyond the records' footprints, which are stored and so cannot change.
   */
  get maxBytes(): number {
    const { limitBytes } = this;
    return Math.max(limitBytes - this.disk.wastedBytes, LEAST_SHARE * limitBytes);
  }

  /** The footprint that the journal may have, if it and all that is used are to stay within this share of the limit. */
  journalRoomIn(share: number): number {
    const { wastedBytes, journalWastedBytes } = this.disk;
    return share * this.limitBytes - this.counters.usedBytes - wastedBytes - journalWastedBytes;
  }

  private get limitBytes(): number {
    return Math.min(this.configuredBytes, this.disk.bytes / DISK_MARGIN);
  }

  private get disk(): Budget["measured"] {
    const { nowMs } = this.timers;
    if (this.measured.atMs === nowMs) return this.measured;
    const { journalBytes } = this;
    const countedBytes = this.counters.usedBytes + journalBytes;
    const allBytes = Math.max(this.pagedBytes() - countedBytes, 0);
    const journalWastedBytes = journalBytes > 0 ? (allBytes * journalBytes) / countedBytes : 0;
    const wastedBytes = allBytes - journalWastedBytes;
    // eslint-disable-next-line no-restricted-syntax -- Only a cache.
    return (this.measured = { bytes: this.diskBytes(), wastedBytes, journalWastedBytes, atMs: nowMs });
  }

  /** The room left in a share of the store. Statuses that could be evicted count as room. */
  leftIn(share: number): number {
    const { usedBytes, evictableBytes } = this.counters;
    return share * this.maxBytes - usedBytes + Math.max(evictableBytes - SETTLED_SHARE * this.maxBytes, 0);
  }
}

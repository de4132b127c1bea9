import { PART_BYTES } from "../../../protocol/records.js";

/**
 * How full the store may be for each kind of new work to be admitted. Each share leaves room for those above it,
 * so a full outbox still takes flash messages, still receives, and still settles. The rest is for parcels in
 * transit, verdicts and LMDB's copy-on-write.
 */
export const SHARES = { send: 0.7, flash: 0.75, receive: 0.8, shortStream: 0.84, streamHead: 0.88, streamRecord: 0.92 };
/** Of the store, what the inbox may hold in all and from one station, short streams and stream heads aside. */
export const INBOX_SHARES = { total: 0.4, station: 0.25 };

const PAGE_BYTES = 4096;

/** What a record takes on disk: small ones share pages that are not full, and large ones get whole pages. */
export function footprint(bytes: number): number {
  return bytes < PAGE_BYTES / 2 - 128
    ? Math.ceil(1.25 * (bytes + 64))
    : Math.ceil((bytes + 64) / PAGE_BYTES) * PAGE_BYTES + 64;
}

export function bodyFootprint(size: number): number {
  return Math.floor(size / PART_BYTES) * footprint(PART_BYTES) + footprint(size % PART_BYTES);
}

import { decodeRecord, defineTable } from "./table-spec.js";

/** Everything that is a single durable number. They share one record, and each has one module that changes it. */
export interface Counters {
  /** Storage: the powered time when the record was last written. */
  poweredMs: number;
  /** Storage: the room that records take, and how much of it is settled statuses that could be evicted. */
  usedBytes: number;
  evictableBytes: number;
  /** Storage: every record that can be evicted is in its queue (see `Sweep`). */
  swept?: true;
  /** Membership: the serial of the next parcel that is sealed. */
  nextSerial: number;
  /** Routing: this station's sequence number, and 1 if the last thing said with it was an absence. */
  routeSeq: number;
  saidAway: number;
  /** Custody: the key of the next parcel that is stored. */
  nextParcel: number;
  /** Outbox: the numbers of the next message and the next change of a status. */
  nextMessage: number;
  nextChange: number;
  unsettledMessages: number;
  /** Inbox: the two ends of the log of settled ids. */
  nextSettledId: number;
  oldestSettledId: number;
  /** Inbox: the powered time when a damaged or restored store last lost ids of received messages. */
  idsLostAtMs?: number;
}

export const COUNTERS = defineTable<Counters>({ prefix: "c", rebuild: "module" });

/** The counters in that record, or those of a new store. */
export function readCounters(bytes: Uint8Array | undefined): Counters {
  return {
    poweredMs: 0,
    nextMessage: 0,
    nextChange: 1,
    nextSerial: 0,
    nextParcel: 0,
    nextSettledId: 0,
    oldestSettledId: 0,
    unsettledMessages: 0,
    routeSeq: 0,
    saidAway: 0,
    usedBytes: 0,
    evictableBytes: 0,
    ...(bytes && decodeRecord(COUNTERS, bytes)),
  };
}

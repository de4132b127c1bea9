import type { Work } from "../base/index.js";
import { defineTable, numberOf, storedAs, type RebuildContext } from "../storage/index.js";

/** The places of a stream that a parcel is about. Custody keeps these for the outbox, and does not read them. */
export interface CargoItem {
  station: number;
  stream: string;
  kind: "body" | "tombstone" | "probe" | "ping";
  first: number;
  count: number;
  /** With `body`: which part of a large one. */
  part: number;
}

export interface Label {
  from: number;
  precedence: number;
  overtakes: boolean;
  follows?: boolean;
  /** It is our own, and goes in front of our others, which have another application's backlog. */
  isAhead?: boolean;
  /** How many recipients the parcel's header names. */
  addressed: number;
  /** The relays that the parcel has been through, this station included. Empty for our own parcel. */
  via: number[];
  /** In powered time. */
  sealedAtMs: number;
  cargo: CargoItem[];
}

export interface ParcelRecord extends Label {
  id: number;
  size: number;
  recipients: number[];
  takenAtMs: number;
  /** Set for a fragment: how many its parcel was cut into. Each of them has the parcel's whole cargo. */
  fragments?: number;
  /** The wire version that the parcel was sealed in. Absent for version 1. */
  wire?: number;
}

export const CUSTODY_TABLES = {
  parcels: defineTable<ParcelRecord>({
    prefix: "h",
    rebuild: "module",
    needsBoxKeys: true,
    layout: storedAs(
      ({ cargo, ...rest }) => ({ ...rest, claims: cargo }),
      ({ claims, ...rest }: Omit<ParcelRecord, "cargo"> & { claims: CargoItem[] }) => ({ ...rest, cargo: claims }),
    ),
  }),
  parcelBytes: defineTable<Uint8Array>({ prefix: "b", rebuild: "module", needsBoxKeys: true }),
};

/** A parcel is kept if both of its records are. The sender of a lost parcel probes for it, and sends it again. */
export function* rebuildCustody(rebuild: RebuildContext): Work {
  const { parcels, parcelBytes } = CUSTODY_TABLES;
  for (const [key, record] of rebuild.scan(parcels)) {
    rebuild.raise("nextParcel", numberOf(key) + 1);
    rebuild.raise("poweredMs", record.takenAtMs);
    if (rebuild.copyAll(parcelBytes, [key])) rebuild.put(parcels, key, record);
    else rebuild.losses.parcels++;
    yield;
  }
  for (const [key] of rebuild.scan(parcelBytes)) {
    if (!rebuild.has(parcels, key)) rebuild.losses.parcels++;
    yield;
  }
}

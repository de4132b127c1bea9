// wire.md, "Short receipts".
import { createHmac } from "node:crypto";
import { PASSED_TAG_BYTES } from "./broadcast-items.js";
import { encodeContent } from "./content.js";
import { deriveKey } from "./keys.js";
import type { ParcelRecord, Receipt, StreamId } from "./records.js";

/** Consecutive places of one stream. */
export interface Places {
  stream: StreamId;
  first: number;
  count: number;
}

/** The places that a parcel's batches have for the recipient at this position in its `to`. */
export const placesIn = (records: ParcelRecord[], rank: number): Places[] =>
  records.flatMap((record) =>
    record.kind === "batch"
      ? { stream: record.stream, first: record.places[rank]!.seq, count: record.entries.length }
      : [],
  );

/** The receipt that a short one stands for. */
export const passOf = ({ stream, first, count }: Places): Receipt => ({
  kind: "receipt",
  stream,
  full: false,
  first,
  spans: [{ finding: "pass", count }],
});

/** Proves that receipt, as the content of a parcel with this run tag and serial. The pair key is from the recipient. */
export function passTag(
  pairKey: Uint8Array,
  net: Uint8Array,
  { runTag, serial }: { runTag: number; serial: number },
  places: Places,
): Uint8Array {
  const mac = createHmac("sha256", deriveKey("passed", pairKey, net));
  return mac
    .update(encodeContent(runTag, serial, [passOf(places)]))
    .digest()
    .subarray(0, PASSED_TAG_BYTES);
}

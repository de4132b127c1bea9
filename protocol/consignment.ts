// wire.md, "Consignments".
import { asStation, packAudience, unpackAudience } from "./audience.js";
import { asArray, decode, encode, itemEnd, Malformed } from "./cbor.js";

export const MAX_RELAYS = 24;

/** A parcel as it crosses one hop. */
export interface Consignment {
  /** The relays that the parcel has been through, in order. */
  via: number[];
  /** For a parcel with several recipients: which of them each next hop is to pass it on to. */
  onward: Map<number, number[]>;
  parcel: Uint8Array;
}

/** A consignment with no relays and no onward recipients is the parcel alone. */
export function encodeConsignment({ via, onward, parcel }: Consignment): Uint8Array {
  if (via.length === 0 && onward.size === 0) return parcel;
  const pairs = [...onward].flatMap(([hop, stations]) => [hop, packAudience(stations)]);
  return Buffer.concat([encode([via, ...pairs]), parcel]);
}

/** Throws `Malformed`. */
export function decodeConsignment(bytes: Uint8Array): Consignment {
  const end = itemEnd(bytes, 0);
  const [via, ...pairs] = asArray(decode(bytes.subarray(0, end)));
  const onward = new Map<number, number[]>();
  if (!Array.isArray(via)) return { via: [], onward, parcel: bytes };
  if (via.length > MAX_RELAYS) throw new Malformed("too many relays");
  for (let at = 0; at < pairs.length; at += 2) onward.set(asStation(pairs[at]), unpackAudience(pairs[at + 1]));
  return { via: via.map(asStation), onward, parcel: bytes.subarray(end) };
}

// wire.md, "Introductions".
import { Malformed } from "./cbor.js";
import { readParcelHeader, type ParcelHeader } from "./parcel.js";

const SEAL_KEY_BYTES = 32;

/** An offer for a station whose roster lacks the sender's keys. It brings the public key that opens it. */
export interface Introduction {
  sealKey: Uint8Array;
  header: ParcelHeader;
  parcel: Uint8Array;
}

export function encodeIntroduction(sealKey: Uint8Array, parcel: Uint8Array): Uint8Array {
  return Buffer.concat([sealKey, parcel]);
}

/** Throws `Malformed`. */
export function decodeIntroduction(bytes: Uint8Array): Introduction {
  const parcel = bytes.subarray(SEAL_KEY_BYTES);
  const header = readParcelHeader(parcel);
  if (header.to.length > 1 || header.generation !== undefined) throw new Malformed("not sealed for one station");
  return { sealKey: bytes.subarray(0, SEAL_KEY_BYTES), header, parcel };
}

// wire.md, "Couriers".
import { packAudience, unpackAudience } from "./audience.js";
import { asArray, asBytes, asUint, decode, encode } from "./cbor.js";
import { MAX_PARCEL_BYTES } from "./parcel.js";

/** A courier file is this line, then records, each behind its length in four bytes. A length of 0 ends it. */
export const COURIER_MAGIC = "wilco courier 2\n";
/** Starts a file of wire version 1, which is refused. */
export const OLD_COURIER_MAGIC = "wilco courier 1\n";
export const MAX_COURIER_RECORD_BYTES = MAX_PARCEL_BYTES + 1024;

/** The first byte of a record. An offer or an introduction has no hop seal, since its reader may lack the net key. */
export const COURIER_KINDS = { sealed: 0, offer: 1, introduction: 2 };

/** What a sealed record holds. */
export interface Carried {
  ageSeconds: number;
  /** The recipients that had yet to take the parcel. */
  recipients: number[];
  parcel: Uint8Array;
}

/** The record is an array, which cannot start a frame, so a record and a frame cannot be confused. */
export function encodeCarried({ ageSeconds, recipients, parcel }: Carried): Uint8Array {
  return encode([ageSeconds, packAudience(recipients), parcel]);
}

/** Throws `Malformed`. */
export function decodeCarried(bytes: Uint8Array): Carried {
  const [age, recipients, parcel] = asArray(decode(bytes));
  return { ageSeconds: asUint(age, 2 ** 32 - 1), recipients: unpackAudience(recipients), parcel: asBytes(parcel) };
}

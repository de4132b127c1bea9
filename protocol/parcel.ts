// wire.md, "Parcels".
import { createCipheriv, hash, sign, verify, type KeyObject } from "node:crypto";
import { aesSiv } from "./aes-siv.js";
import { asStation, packAudience, unpackAudience } from "./audience.js";
import { asArray, asUint, decode, encode, itemEnd, Malformed } from "./cbor.js";
import { deriveKey } from "./keys.js";

export const MAX_PARCEL_BYTES = 80 * 1024;
const SEED_BYTES = 16;
const WRAP_BYTES = 32;
const SIGNATURE_BYTES = 64;
const SIGNED_AS = Buffer.from("wilco/1 parcel");

/** The header is in clear so that relays can read it. The seal authenticates it. */
export interface ParcelHeader {
  precedence: number;
  /** Relays send the parcel first within its precedence, because it withdraws messages that they may have queued. */
  overtakes: boolean;
  codec: number;
  from: number;
  /** The recipients, in ascending order. */
  to: number[];
  /** Set when the parcel is sealed for everyone who holds this generation of the net key. */
  generation?: number;
}

/** A multicast parcel for everyone, whose `to` is undefined here, names its own sender as its only recipient. */
export const packMulticastRecipients = (from: number, to: number[] | undefined): number[] => to ?? [from];
export const unpackMulticastRecipients = ({ from, to }: ParcelHeader): number[] | undefined =>
  to[0] === from ? undefined : to;

/** The keys that one station can use. A key that it lacks is undefined. */
export interface ParcelKeys {
  net: Uint8Array;
  self: number;
  signSecret: KeyObject;
  pair(from: number, to: number): Uint8Array | undefined;
  everyone(generation: number): Uint8Array | undefined;
  signKey(station: number): KeyObject | undefined;
}

export function sealParcel(
  header: ParcelHeader,
  content: Uint8Array,
  keys: ParcelKeys,
  randomBytes: (length: number) => Uint8Array,
): Uint8Array {
  const { from, to, generation } = header;
  const fields = [header.codec * 8 + Number(header.overtakes) * 4 + header.precedence, from, packAudience(to)];
  const head = encode(generation === undefined ? fields : [...fields, generation]);
  if (generation !== undefined) {
    const sealed = Buffer.concat([head, aesSiv(required(keys.everyone(generation))).seal(head, content)]);
    return Buffer.concat([sealed, sign(null, signedBytes(keys, sealed), keys.signSecret)]);
  }
  if (to.length === 1) return Buffer.concat([head, aesSiv(required(keys.pair(from, to[0]!))).seal(head, content)]);
  const seed = randomBytes(SEED_BYTES);
  const sealed = Buffer.concat([head, keystream(seed, keys, content)]);
  const digest = hash("sha256", sealed, "buffer");
  return Buffer.concat([sealed, ...to.map((station) => aesSiv(required(keys.pair(from, station))).seal(digest, seed))]);
}

/** The header is not authentic until `openParcel` succeeds. Throws `Malformed`. */
export function readParcelHeader(parcel: Uint8Array): ParcelHeader {
  const [form, from, to, generation] = asArray(decode(parcel.subarray(0, itemEnd(parcel, 0))));
  const header = {
    precedence: asUint(form, 2047) & 3,
    overtakes: (asUint(form) & 4) !== 0,
    codec: asUint(form) >> 3,
    from: asStation(from),
    to: unpackAudience(to),
  };
  return generation === undefined ? header : { ...header, generation: asUint(generation) };
}

/** Throws `Malformed` unless `header.from` sealed exactly these bytes for this station. */
export function openParcel(parcel: Uint8Array, header: ParcelHeader, keys: ParcelKeys): Uint8Array {
  const { from, to, generation } = header;
  const head = parcel.subarray(0, itemEnd(parcel, 0));
  const rank = to.indexOf(keys.self);
  // A multicast for everyone names only its sender.
  if (rank < 0 && (generation === undefined || to[0] !== from)) throw new Malformed("not for this station");
  if (generation !== undefined) {
    const sealed = parcel.subarray(0, -SIGNATURE_BYTES);
    if (!verify(null, signedBytes(keys, sealed), required(keys.signKey(from)), parcel.subarray(-SIGNATURE_BYTES))) {
      throw new Malformed("the signature is wrong");
    }
    return aesSiv(required(keys.everyone(generation))).open(head, sealed.subarray(head.length));
  }
  const key = required(keys.pair(from, keys.self));
  if (to.length === 1) return aesSiv(key).open(head, parcel.subarray(head.length));
  const sealed = parcel.subarray(0, -WRAP_BYTES * to.length);
  const wrap = parcel.subarray(sealed.length + WRAP_BYTES * rank).subarray(0, WRAP_BYTES);
  return keystream(aesSiv(key).open(hash("sha256", sealed, "buffer"), wrap), keys, sealed.subarray(head.length));
}

function required<Key>(key: Key | undefined): Key {
  if (key === undefined) throw new Malformed("no key for that station or generation");
  return key;
}

/** Encrypts or decrypts with a fixed counter, since the key is used once. Each recipient's wrap authenticates it. */
function keystream(seed: Uint8Array, keys: ParcelKeys, bytes: Uint8Array): Uint8Array {
  return createCipheriv("aes-256-ctr", deriveKey("content", seed, keys.net), Buffer.alloc(16)).update(bytes);
}

function signedBytes(keys: ParcelKeys, sealed: Uint8Array): Uint8Array {
  return Buffer.concat([SIGNED_AS, keys.net, sealed]);
}

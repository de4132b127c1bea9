// wire.md, "Parcels".
import { createCipheriv, hash, sign, verify, type KeyObject } from "node:crypto";
import { aesSiv } from "./aes-siv.js";
import { asStation, packAudience, unpackAudience } from "./audience.js";
import { asArray, asUint, decode, encode, itemEnd, Malformed } from "./cbor.js";
import { contentKey } from "./keys.js";

export const MAX_PARCEL_BYTES = 80 * 1024;
const SEED_BYTES = 16;
const WRAP_BYTES = 32;
const SIGNATURE_BYTES = 64;
const SIGNED_AS = Buffer.from("wilco/1 parcel");

/** In clear, for relays, and authenticated by the seal. */
export interface ParcelHeader {
  precedence: number;
  /** Relays send it ahead of others of its precedence: it withdraws messages that may be in their queues. */
  overtakes: boolean;
  codec: number;
  from: number;
  /** Ascending. */
  to: number[];
  /** Set when the parcel is sealed for everyone who holds this generation of the net key. */
  generation?: number;
}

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
    const sealed = Buffer.concat([head, aesSiv(known(keys.everyone(generation))).seal(head, content)]);
    return Buffer.concat([sealed, sign(null, signedBytes(keys, sealed), keys.signSecret)]);
  }
  if (to.length === 1) return Buffer.concat([head, aesSiv(known(keys.pair(from, to[0]!))).seal(head, content)]);
  const seed = randomBytes(SEED_BYTES);
  const sealed = Buffer.concat([head, keystream(seed, keys, content)]);
  const digest = hash("sha256", sealed, "buffer");
  return Buffer.concat([sealed, ...to.map((station) => aesSiv(known(keys.pair(from, station))).seal(digest, seed))]);
}

/** Nothing here is authentic until `openParcel` succeeds. Throws `Malformed`. */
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
  const place = to.indexOf(keys.self);
  // A multicast for everyone names only its sender.
  if (place < 0 && (generation === undefined || to[0] !== from)) throw new Malformed("not for this station");
  if (generation !== undefined) {
    const sealed = parcel.subarray(0, -SIGNATURE_BYTES);
    if (!verify(null, signedBytes(keys, sealed), known(keys.signKey(from)), parcel.subarray(-SIGNATURE_BYTES))) {
      throw new Malformed("the signature is wrong");
    }
    return aesSiv(known(keys.everyone(generation))).open(head, sealed.subarray(head.length));
  }
  const key = known(keys.pair(from, keys.self));
  if (to.length === 1) return aesSiv(key).open(head, parcel.subarray(head.length));
  const sealed = parcel.subarray(0, -WRAP_BYTES * to.length);
  const wrap = parcel.subarray(sealed.length + WRAP_BYTES * place).subarray(0, WRAP_BYTES);
  return keystream(aesSiv(key).open(hash("sha256", sealed, "buffer"), wrap), keys, sealed.subarray(head.length));
}

function known<Key>(key: Key | undefined): Key {
  if (key === undefined) throw new Malformed("no key for that station or generation");
  return key;
}

/** The key is used once, and each recipient's wrap authenticates the result. */
function keystream(seed: Uint8Array, keys: ParcelKeys, bytes: Uint8Array): Uint8Array {
  return createCipheriv("aes-256-ctr", contentKey(seed, keys.net), Buffer.alloc(16)).update(bytes);
}

function signedBytes(keys: ParcelKeys, sealed: Uint8Array): Uint8Array {
  return Buffer.concat([SIGNED_AS, keys.net, sealed]);
}

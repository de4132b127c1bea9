import { createDecipheriv } from "node:crypto";
import { brotliDecompressSync, inflateRawSync } from "node:zlib";
import { aessiv } from "@noble/ciphers/aes.js";
import { must, readAudience, readValue, type Value } from "./cbor.js";
import { checkSignature, sha256, type Keys } from "./keys.js";

export const idOf = (parcel: Buffer): number => Math.max(sha256(parcel).readUInt32BE(), 64);

const openSiv = (key: Buffer, associated: Buffer, sealed: Buffer) =>
  Buffer.from(aessiv(key, associated).decrypt(sealed));

export function readParcel(parcel: Buffer, keys: Keys) {
  const [fields, start] = readValue(parcel);
  const [form, from, audience, generation] = fields as [number, number, Value, number?];
  const to = readAudience(audience);
  must(to.includes(keys.station), "a recipient");
  const header = { precedence: form % 4, overtakes: form % 8 >= 4, codec: Math.floor(form / 8), from, to, generation };
  const head = parcel.subarray(0, start);
  if (generation !== undefined) {
    const signed = [keys.roster.net, parcel.subarray(0, -64)];
    checkSignature(keys.member(from).signKey, "wilco/1 parcel", signed, parcel.subarray(-64));
    return { header, plain: openSiv(keys.everyone, head, parcel.subarray(start, -64)) };
  }
  if (to.length === 1) return { header, plain: openSiv(keys.pairFrom(from), head, parcel.subarray(start)) };
  const end = parcel.length - 32 * to.length;
  const wrapAt = end + 32 * to.indexOf(keys.station);
  const seed = openSiv(keys.pairFrom(from), sha256(parcel.subarray(0, end)), parcel.subarray(wrapAt, wrapAt + 32));
  const cipher = createDecipheriv("aes-256-ctr", keys.content(seed), Buffer.alloc(16));
  return { header, plain: cipher.update(parcel.subarray(start, end)) };
}

export function readIntroduction(wire: Buffer, keys: Keys) {
  return readParcel(wire.subarray(32), { ...keys, pairFrom: (from) => keys.pairFrom(from, wire.subarray(0, 32)) });
}

export function expand(codec: number, bytes: Buffer, dictionary: Buffer): Buffer {
  must(codec <= 2, "a known codec");
  if (codec === 0) return bytes;
  return codec === 1 ? inflateRawSync(bytes, { dictionary }) : brotliDecompressSync(bytes);
}

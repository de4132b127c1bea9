import { sign, verify } from "node:crypto";
import { z } from "zod";
import { asArray, decode, encode } from "./cbor.js";
import { privateKey, publicKey } from "./keys.js";

export interface Member {
  /** The station's number on air. It is never reused, and is at most `MAX_STATION_NUMBER`. */
  number: number;
  name: string;
  /** X25519, for sealing. */
  sealKey: Uint8Array;
  /** Ed25519, for parcels to everyone. */
  signKey: Uint8Array;
  /** The roster version that gave the station these keys. */
  since: number;
}

export interface Roster {
  net: Uint8Array;
  version: number;
  keyGeneration: number;
  netKeyHash: Uint8Array;
  members: Member[];
  groups: { name: string; members: number[] }[];
}

export interface SignedRoster {
  bytes: Uint8Array;
  signature: Uint8Array;
}

export const MAX_STATION_NUMBER = 4095;
/** The address of every station but the sender. */
export const EVERYONE = "all";

const SIGNED_AS = Buffer.from("wilco/1 roster");
const bytes = z.instanceof(Uint8Array);
const count = z.int().nonnegative();
const layout = z.tuple([
  bytes,
  count,
  count,
  bytes,
  z.array(z.tuple([count.min(1).max(MAX_STATION_NUMBER), z.string(), bytes, bytes, count])),
  z.array(z.tuple([z.string(), z.array(count)])),
]);

function packMember({ number, name, sealKey, signKey, since }: Member): unknown[] {
  return [number, name, sealKey, signKey, since];
}

/** With `base`, the roster is abridged: a member that was in that version is written only as its number. */
export function encodeRoster(roster: Roster, base = 0): Uint8Array {
  return encode([
    roster.net,
    roster.version,
    roster.keyGeneration,
    roster.netKeyHash,
    roster.members.map((member) => (member.since <= base ? member.number : packMember(member))),
    roster.groups.map((group) => [group.name, group.members]),
  ]);
}

/** Completes an abridged roster from the reader's own. Only the signature shows whether the result is right. */
export function completeRoster(abridged: Uint8Array, own: Roster): Uint8Array {
  const fields = asArray(decode(abridged));
  const members = new Map(own.members.map((member) => [member.number, packMember(member)]));
  const completed = asArray(fields[4]).map((member) => members.get(member as number) ?? member);
  return encode(fields.with(4, completed));
}

export function signRoster(roster: Roster, authoritySecret: Uint8Array): SignedRoster {
  const encoded = encodeRoster(roster);
  const signature = sign(null, Buffer.concat([SIGNED_AS, encoded]), privateKey("ed25519", authoritySecret));
  return { bytes: encoded, signature };
}

/** Throws unless the authority signed the roster. */
export function openRoster(signed: SignedRoster, authorityKey: Uint8Array): Roster {
  if (!verify(null, Buffer.concat([SIGNED_AS, signed.bytes]), publicKey("ed25519", authorityKey), signed.signature)) {
    throw new Error("the roster was not signed by this net's authority");
  }
  return decodeRoster(signed.bytes);
}

export function decodeRoster(encoded: Uint8Array): Roster {
  const [net, version, keyGeneration, netKeyHash, members, groups] = layout.parse(decode(encoded));
  return {
    net,
    version,
    keyGeneration,
    netKeyHash,
    members: members.map(([number, name, sealKey, signKey, since]) => ({ number, name, sealKey, signKey, since })),
    groups: groups.map(([name, members]) => ({ name, members })),
  };
}

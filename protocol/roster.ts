import { sign, verify } from "node:crypto";
import { z } from "zod";
import { decode, encode } from "./cbor.js";
import { privateKey, publicKey } from "./keys.js";

export interface Member {
  /** On air. Never reused, and at most `MAX_STATION_NUMBER`. */
  number: number;
  name: string;
  /** X25519, for sealing. */
  sealKey: Uint8Array;
  /** Ed25519, for parcels to everyone. */
  signKey: Uint8Array;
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
  z.array(z.tuple([count.min(1).max(MAX_STATION_NUMBER), z.string(), bytes, bytes])),
  z.array(z.tuple([z.string(), z.array(count)])),
]);

export function signRoster(roster: Roster, authoritySecret: Uint8Array): SignedRoster {
  const encoded = encode([
    roster.net,
    roster.version,
    roster.keyGeneration,
    roster.netKeyHash,
    roster.members.map((member) => [member.number, member.name, member.sealKey, member.signKey]),
    roster.groups.map((group) => [group.name, group.members]),
  ]);
  return {
    bytes: encoded,
    signature: sign(null, Buffer.concat([SIGNED_AS, encoded]), privateKey("ed25519", authoritySecret)),
  };
}

/** Throws unless the authority signed it. */
export function openRoster(signed: SignedRoster, authorityKey: Uint8Array): Roster {
  if (!verify(null, Buffer.concat([SIGNED_AS, signed.bytes]), publicKey("ed25519", authorityKey), signed.signature)) {
    throw new Error("the roster was not signed by this net's authority");
  }
  const [net, version, keyGeneration, netKeyHash, members, groups] = layout.parse(decode(signed.bytes));
  return {
    net,
    version,
    keyGeneration,
    netKeyHash,
    members: members.map(([number, name, sealKey, signKey]) => ({ number, name, sealKey, signKey })),
    groups: groups.map(([name, members]) => ({ name, members })),
  };
}

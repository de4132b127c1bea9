import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { z } from "zod";
import { binary, formatKeyFile, parseKeyFile, secretKey } from "./key-files.js";
import { publicKeyBytes } from "./keys.js";
import { openRoster, type Roster, type SignedRoster } from "./roster.js";

export const PAST_KEYS_KEPT = 32;

export interface PastKey {
  generation: number;
  key: Uint8Array;
}

/** One station's secrets and roster. */
export interface Fill {
  station: number;
  sealSecret: Uint8Array;
  signSecret: Uint8Array;
  /** Encrypts what the store holds. */
  storeKey: Uint8Array;
  /** They open the backups of the station's earlier boxes. Oldest first. */
  pastBackupKeys: Uint8Array[];
  netKey: Uint8Array;
  /** Earlier net keys, oldest first. They serve only to bring absentees up to date, and to open what was on its way. */
  pastKeys: PastKey[];
  authorityKey: Uint8Array;
  signedRoster: SignedRoster;
  roster: Roster;
}

export const pastKeyList = z.array(z.object({ generation: z.int().nonnegative(), key: secretKey }));

const fillFile = z.object({
  station: z.int(),
  sealSecret: secretKey,
  signSecret: secretKey,
  storeKey: secretKey,
  pastBackupKeys: z.array(secretKey).default([]),
  netKey: secretKey,
  pastKeys: pastKeyList,
  authorityKey: secretKey,
  roster: binary,
  rosterSignature: binary,
  check: binary,
});

/** The roster vouches for every key but the store's, so the file carries a digest of that one. */
const storeKeyCheck = (storeKey: Uint8Array): Uint8Array => sha256(storeKey).subarray(0, 6);
export const sameBytes = (a: Uint8Array, b: Uint8Array): boolean => Buffer.compare(a, b) === 0;

/** Backups have a key of their own, so that the authority can keep it without being able to open the store. */
export const backupKeyOf = ({ storeKey, roster }: Pick<Fill, "storeKey" | "roster">): Uint8Array =>
  hkdf(sha256, storeKey, roster.net, Buffer.from("wilco/1 backup"), 32);

/** The keys of a box's own backups. Up to release 0.3.0 they were made under the store's. */
export const ownBackupKeys = (fill: Fill): Uint8Array[] => [fill.storeKey, backupKeyOf(fill)];
export const allBackupKeys = (fill: Fill): Uint8Array[] => [...fill.pastBackupKeys, ...ownBackupKeys(fill)];

export function formatFill(fill: Fill): string {
  const { station, sealSecret, signSecret, storeKey, netKey, pastKeys, authorityKey, signedRoster } = fill;
  const roster = { roster: signedRoster.bytes, rosterSignature: signedRoster.signature };
  return formatKeyFile("fill", {
    station,
    sealSecret,
    signSecret,
    storeKey,
    pastBackupKeys: fill.pastBackupKeys.length > 0 ? fill.pastBackupKeys : undefined,
    netKey,
    pastKeys,
    authorityKey,
    ...roster,
    check: storeKeyCheck(storeKey),
  });
}

/** Throws a clause that says what is wrong with the file, and never quotes it. */
export function parseFill(text: string): Fill {
  const { roster: bytes, rosterSignature: signature, check, ...keys } = parseKeyFile(text, "fill", "a fill", fillFile);
  const roster = openRoster({ bytes, signature }, keys.authorityKey);
  const whole =
    lists(roster, keys) &&
    sameBytes(roster.netKeyHash, sha256(keys.netKey)) &&
    sameBytes(check, storeKeyCheck(keys.storeKey));
  if (!whole) throw new Error("its keys do not match its roster");
  return { ...keys, signedRoster: { bytes, signature }, roster };
}

function lists(roster: Roster, box: Pick<Fill, "station" | "sealSecret" | "signSecret">): boolean {
  const member = roster.members.find(({ number }) => number === box.station);
  return (
    member !== undefined &&
    sameBytes(member.sealKey, publicKeyBytes("x25519", box.sealSecret)) &&
    sameBytes(member.signKey, publicKeyBytes("ed25519", box.signSecret))
  );
}

/** A roster that follows the fill's. Throws a clause that says why it cannot. */
export function openNextRoster(fill: Fill, signed: SignedRoster): Roster {
  const roster = openRoster(signed, fill.authorityKey);
  if (!sameBytes(roster.net, fill.roster.net)) throw new Error("the roster is for another net");
  if (roster.version <= fill.roster.version) {
    throw new Error(
      `the roster has version ${roster.version}, and this station already has version ${fill.roster.version}`,
    );
  }
  if (!lists(roster, fill)) throw new Error("the roster removes or replaces this box, so apply it at another station");
  return roster;
}

/** The fill with a roster from `openNextRoster`. Throws a clause if the key is not that roster's. */
export function advanceFill(
  fill: Fill,
  signedRoster: SignedRoster,
  roster: Roster,
  netKey: Uint8Array,
  skipped: PastKey[] = [],
): Fill {
  if (!sameBytes(roster.netKeyHash, sha256(netKey))) throw new Error("the net key does not match the roster");
  const { keyGeneration: generation } = fill.roster;
  const later = new Map(skipped.filter((past) => past.generation > generation).map((past) => [past.generation, past]));
  const pastKeys = [...fill.pastKeys, { generation, key: fill.netKey }, ...later.values()].filter(
    (past) => past.generation < roster.keyGeneration,
  );
  return { ...fill, signedRoster, roster, netKey, pastKeys: pastKeys.slice(-PAST_KEYS_KEPT) };
}

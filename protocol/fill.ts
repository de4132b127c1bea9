import { sha256 } from "@noble/hashes/sha2.js";
import { z } from "zod";
import { binary, fieldsOf, formatKeyFile, parseKeyFile, rosterFields, secretKey } from "./key-files.js";
import { deriveKey, publicKeyBytes } from "./keys.js";
import { openRoster, type Roster, type SignedRoster } from "./roster.js";

export const MAX_PAST_KEYS = 32;

export const pastKey = z.object({ generation: z.int().nonnegative(), key: secretKey });
export type PastKey = z.output<typeof pastKey>;

const fillKeys = z.object({
  station: z.int(),
  sealSecret: secretKey,
  signSecret: secretKey,
  /** Encrypts what the store holds. */
  storeKey: secretKey,
  /** The keys that open the backups of the station's earlier boxes, oldest first. */
  pastBackupKeys: z.array(secretKey).default([]),
  netKey: secretKey,
  /** Earlier net keys, oldest first. They only update stations that were away, and open what was on its way. */
  pastKeys: z.array(pastKey),
  authorityKey: secretKey,
});
const fillFile = fillKeys.extend({ ...rosterFields, check: binary });

/** One station's secrets and roster. */
export interface Fill extends z.output<typeof fillKeys> {
  signedRoster: SignedRoster;
  roster: Roster;
}

/** The roster proves every key but the store's, so the file carries a digest of the store's key. */
const storeKeyCheck = (storeKey: Uint8Array): Uint8Array => sha256(storeKey).subarray(0, 6);
export const sameBytes = (a: Uint8Array, b: Uint8Array): boolean => Buffer.compare(a, b) === 0;

/** Backups have a key of their own, so that the authority can keep it without being able to open the store. */
export const backupKeyOf = ({ storeKey, roster }: Pick<Fill, "storeKey" | "roster">): Uint8Array =>
  deriveKey("backup", storeKey, roster.net);

/** The keys of a box's own backups. Up to release 0.3.0, backups were made under the store's key. */
export const ownBackupKeys = (fill: Fill): Uint8Array[] => [fill.storeKey, backupKeyOf(fill)];
export const allBackupKeys = (fill: Fill): Uint8Array[] => [...fill.pastBackupKeys, ...ownBackupKeys(fill)];

export function formatFill(fill: Fill): string {
  const { bytes: roster, signature: rosterSignature } = fill.signedRoster;
  const pastBackupKeys = fill.pastBackupKeys.length > 0 ? fill.pastBackupKeys : undefined;
  const check = storeKeyCheck(fill.storeKey);
  return formatKeyFile("fill", fieldsOf(fillFile, { ...fill, pastBackupKeys, roster, rosterSignature, check }));
}

/** Throws a clause that says what is wrong with the file, and never quotes it. */
export function parseFill(text: string): Fill {
  const { roster: bytes, rosterSignature: signature, check, ...keys } = parseKeyFile(text, "fill", "a fill", fillFile);
  const roster = openRoster({ bytes, signature }, keys.authorityKey);
  const isWhole =
    isListedIn(roster, keys) &&
    sameBytes(roster.netKeyHash, sha256(keys.netKey)) &&
    sameBytes(check, storeKeyCheck(keys.storeKey));
  if (!isWhole) throw new Error("its keys do not match its roster");
  return { ...keys, signedRoster: { bytes, signature }, roster };
}

function isListedIn(roster: Roster, box: Pick<Fill, "station" | "sealSecret" | "signSecret">): boolean {
  const member = roster.members.find(({ number }) => number === box.station);
  return (
    member !== undefined &&
    sameBytes(member.sealKey, publicKeyBytes("x25519", box.sealSecret)) &&
    sameBytes(member.signKey, publicKeyBytes("ed25519", box.signSecret))
  );
}

/** Opens a roster that can replace the fill's, or throws a clause that says why it cannot. */
export function openNextRoster(fill: Fill, signed: SignedRoster): Roster {
  const roster = openRoster(signed, fill.authorityKey);
  if (!sameBytes(roster.net, fill.roster.net)) throw new Error("the roster is for another net");
  const { version } = fill.roster;
  if (roster.version <= version)
    throw new Error(`the roster has version ${roster.version}, and this station already has version ${version}`);
  if (!isListedIn(roster, fill))
    throw new Error("the roster removes or replaces this box, so apply it at another station");
  return roster;
}

/** Returns the fill with a roster from `openNextRoster`. Throws a clause if the key is not that roster's. */
export function advanceFill(
  fill: Fill,
  signedRoster: SignedRoster,
  roster: Roster,
  netKey: Uint8Array,
  skipped: PastKey[],
): Fill {
  if (!sameBytes(roster.netKeyHash, sha256(netKey))) throw new Error("the net key does not match the roster");
  const { keyGeneration: generation } = fill.roster;
  const later = new Map(skipped.filter((past) => past.generation > generation).map((past) => [past.generation, past]));
  const pastKeys = [...fill.pastKeys, { generation, key: fill.netKey }, ...later.values()].filter(
    (past) => past.generation < roster.keyGeneration,
  );
  return { ...fill, signedRoster, roster, netKey, pastKeys: pastKeys.slice(-MAX_PAST_KEYS) };
}

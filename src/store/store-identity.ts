import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import type { Fill } from "../../protocol/fill.js";
import { isReadableFormat, STORE_FORMAT } from "../engine/storage/index.js";

/** The prefix of the store's own keys. Their values are plain text, so that any release can read them. */
export const IDENTITY_PREFIX = "!";

/**
 * The key of a random name for the clock of powered time. Two readings can be compared only if their clocks have the
 * same name. A store that lacks a name gets one with its next write.
 */
export const CLOCK_KEY = "!time";

export type Identity = Record<"!format" | "!net" | "!station" | "!key", string>;

const START_AFRESH = "move it aside to start with an empty store, which loses the messages in it";

function derive(fill: Fill, purpose: string, length: number): Uint8Array {
  return hkdf(sha256, fill.storeKey, fill.roster.net, Buffer.from(`wilco/1 ${purpose}`), length);
}

export const cipherKeyOf = (fill: Fill): Uint8Array => derive(fill, "store", 32);

export function identityOf(fill: Fill): Identity {
  return {
    "!format": String(STORE_FORMAT),
    "!net": Buffer.from(fill.roster.net).toString("hex"),
    "!station": String(fill.station),
    "!key": Buffer.from(derive(fill, "store check", 8)).toString("hex"),
  };
}

export const newerStore = (what: string, format: string): Error =>
  new Error(
    `${what} has ${format}, from a newer release, and was left untouched. This release reads format ${STORE_FORMAT}. ` +
      "Install the newer release again, or restore a backup from before the update: wilco store restore FILE",
  );

type Stored = (key: keyof Identity) => string | undefined;

export const ANOTHER_FILL = "another fill of this station";

/** Describes the owner of a store that does not belong to this fill. Returns undefined if it does belong to it. */
export function otherOwnerOf(fill: Fill, stored: Stored): string | undefined {
  const expected = identityOf(fill);
  const differs = (key: keyof Identity): boolean => stored(key) !== expected[key];
  const member = fill.roster.members.find(({ number }) => String(number) === stored("!station"));
  if (differs("!net")) return "another net";
  if (differs("!station")) return member ? `station ${member.name}` : "another station";
  return differs("!key") ? ANOTHER_FILL : undefined;
}

/** Throws a sentence unless the store at `path` has a format that this release reads and belongs to this fill. */
export function checkIdentity(path: string, fill: Fill, stored: Stored): void {
  const format = stored("!format");
  if (format === undefined) throw new Error(`${path} is not a Wilco store. Move it aside, and a new one is made.`);
  if (!isReadableFormat(format)) throw newerStore(`The store ${path}`, `format ${format}`);
  const otherOwner = otherOwnerOf(fill, stored);
  if (otherOwner) {
    throw new Error(`The store ${path} belongs to ${otherOwner}. Put back the fill that made it, or ${START_AFRESH}.`);
  }
}

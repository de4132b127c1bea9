import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import type { Fill } from "../../protocol/fill.js";
import { STORE_FORMAT } from "../engine/store.js";

/** Starts the keys that the store keeps for itself. Their values are bare text, so that any release can read them. */
export const IDENTITY_PREFIX = "!";

export type Identity = Record<"!format" | "!net" | "!station" | "!key", string>;

export const START_AFRESH = "move it aside to start with an empty store, which loses the messages in it";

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

/** Throws a sentence unless the store at `path` has this release's format and belongs to this fill. */
export function checkIdentity(path: string, fill: Fill, stored: (key: keyof Identity) => string | undefined): void {
  const expected = identityOf(fill);
  const differs = (key: keyof Identity): boolean => stored(key) !== expected[key];
  const format = stored("!format");
  if (format === undefined) throw new Error(`${path} is not a Wilco store. Move it aside, and a new one is made.`);
  if (differs("!format")) {
    throw new Error(
      `The store ${path} has format ${format}, and this release reads format ${STORE_FORMAT}. ` +
        `Run the release that wrote it, or ${START_AFRESH}.`,
    );
  }
  const member = fill.roster.members.find(({ number }) => String(number) === stored("!station"));
  const stranger =
    (differs("!net") && "another net") ||
    (differs("!station") && (member ? `station ${member.name}` : "another station")) ||
    (differs("!key") && "another fill of this station");
  if (stranger) {
    throw new Error(`The store ${path} belongs to ${stranger}. Put back the fill that made it, or ${START_AFRESH}.`);
  }
}

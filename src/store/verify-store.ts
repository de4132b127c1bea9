import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Fill } from "../../protocol/fill.js";
import { isReadableFormat } from "../engine/storage/index.js";
import { checkIdentity, identityOf, IDENTITY_PREFIX, newerStore, otherOwnerOf } from "./store-identity.js";
import type { StoreReader } from "./store-reader.js";

/** Part of a store cannot be read. A full disk, a wrong owner or a newer format gives another error. */
export class StoreDamaged extends Error {
  constructor(path: string) {
    super(`The store ${path} is damaged. The gateway sets it aside and recovers what can be read.`);
  }
}

/** The names of empty files that count the starts in a row that ended before the whole store had been read. */
export const UNREAD_MARKERS = ["unread-1", "unread-2"] as const;
export const hasUnfinishedChecks = (path: string): boolean => existsSync(join(path, UNREAD_MARKERS[1]));

export const UNNAMED = "the records that name its owner are garbled";

/**
 * A key's check with at most this many of its 16 digits wrong is damaged. Another fill's would differ in nearly all.
 */
const MAX_DAMAGED_DIGITS = 4;

/** Whether the store's identity records are whole and name this fill. Throws a sentence if it is newer or another's. */
export function hasIdentity(reader: StoreReader, path: string, fill: Fill): boolean {
  if (reader.file.isOfLaterLmdb) throw newerStore(`The store ${path}`, "a later kind of file");
  const stored = (key: string): string | undefined => reader.get(key)?.toString();
  const expected = identityOf(fill);
  if (isReadableFormat(stored("!format")) && !otherOwnerOf(fill, stored)) return true;
  const [format = "", check] = [stored("!format"), stored("!key")];
  if (Number(format) > Number(expected["!format"])) checkIdentity(path, fill, stored);
  if (check !== undefined) {
    const wrongDigits = [...expected["!key"]].filter((digit, at) => check[at] !== digit).length;
    if (wrongDigits <= MAX_DAMAGED_DIGITS) return false;
  }
  const [first] = reader.entries(IDENTITY_PREFIX);
  const isUnreadable = check === undefined && (!first || format !== "" || !reader.file.headersAgree);
  // The store is ours if any secret record opens, since only the fill that wrote a record can decrypt it.
  for (const entry of isUnreadable ? [] : reader.entries("A", "[")) if (entry) return false;
  if (!isUnreadable) checkIdentity(path, fill, stored);
  return false;
}

/** Checks the records from a key on, until the time is up. Returns the key to go on from, or the result. */
export function checkFrom(reader: StoreReader, from: string, forMs: number): { next: string } | "whole" | "damaged" {
  if (!reader.file.headersAgree || !reader.excludeFreePages()) return "damaged";
  const untilMs = performance.now() + forMs;
  let count = 0;
  for (const entry of reader.entries(from)) {
    if (!entry) return "damaged";
    count++;
    if (entry.key > from && performance.now() > untilMs) return { next: entry.key };
  }
  return from === "" && count !== reader.file.meta?.main.entries ? "damaged" : "whole";
}

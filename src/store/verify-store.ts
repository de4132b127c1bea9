import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Fill } from "../../protocol/fill.js";
import { isReadableFormat } from "../engine/storage/index.js";
import { checkIdentity, identityOf, IDENTITY_PREFIX, newerStore, strangerOf } from "./store-identity.js";
import type { StoreReader } from "./store-reader.js";

/** Something in a store cannot be read. A full disk, a wrong owner or a newer format is never this. */
export class StoreDamaged extends Error {
  constructor(path: string) {
    super(`The store ${path} is damaged. The gateway sets it aside and recovers what can be read.`);
  }
}

/** Empty files, one for each start in a row that ended before all of the store had been read. */
export const MARKS = ["unread-1", "unread-2"] as const;
export const isMarkedSuspect = (path: string): boolean => existsSync(join(path, MARKS[1]));

export const UNNAMED = "the records that name its owner are garbled";

/** Of the 16 digits of a key's check, another fill's would differ in nearly all. */
const MAX_DAMAGED_DIGITS = 4;

/** Throws a sentence for a store that is newer or not ours. False if it is ours, or may be, but no longer says so. */
export function hasIdentity(reader: StoreReader, path: string, fill: Fill): boolean {
  if (reader.file.isOfLaterLmdb) throw newerStore(`The store ${path}`, "a later kind of file");
  const stored = (key: string): string | undefined => reader.get(key)?.toString();
  const expected = identityOf(fill);
  if (isReadableFormat(stored("!format")) && !strangerOf(fill, stored)) return true;
  const [format = "", check] = [stored("!format"), stored("!key")];
  if (Number(format) > Number(expected["!format"])) checkIdentity(path, fill, stored);
  if (check !== undefined) {
    const wrongDigits = [...expected["!key"]].filter((digit, at) => check[at] !== digit).length;
    if (wrongDigits <= MAX_DAMAGED_DIGITS) return false;
  }
  const [first] = reader.entries(IDENTITY_PREFIX);
  const isUnreadable = check === undefined && (!first || format !== "" || !reader.file.headersAgree);
  // A secret record opens only under the fill that wrote it.
  for (const entry of isUnreadable ? [] : reader.entries("A", "[")) if (entry) return false;
  if (!isUnreadable) checkIdentity(path, fill, stored);
  return false;
}

/** Reads on from a key until the time is up, and says where to go on from. */
export function readOn(reader: StoreReader, from: string, forMs: number): { next: string } | "whole" | "damaged" {
  if (!reader.file.headersAgree || !reader.shunFreePages()) return "damaged";
  const untilMs = performance.now() + forMs;
  let count = 0;
  for (const entry of reader.entries(from)) {
    if (!entry) return "damaged";
    count++;
    if (entry.key > from && performance.now() > untilMs) return { next: entry.key };
  }
  return from === "" && count !== reader.file.meta?.main.entries ? "damaged" : "whole";
}

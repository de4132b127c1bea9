import { accessSync, chmodSync, constants, mkdirSync } from "node:fs";
import type { RootDatabase, RootDatabaseOptionsWithPath } from "lmdb";
import type { Fill } from "../../protocol/fill.js";
import { PAGE_BYTES } from "../engine/storage/index.js";

export type Database = RootDatabase<Buffer, string>;

export interface StoreOptions {
  path: string;
  fill: Fill;
  /** Sizes the memory map. The engine enforces the limit. */
  maxBytes: number;
}

/** Keys are ASCII, written straight into LMDB's buffer. Byte order is then string order. */
const asciiKeys = {
  writeKey(key: string, target: Uint8Array, start: number): number {
    for (let at = 0; at < key.length; at++) target[start + at] = key.charCodeAt(at);
    return start + key.length;
  },
  readKey: (source: Buffer, start: number, end: number): string => source.toString("latin1", start, end),
};

// With overlappingSync or eventTurnBatching on, a full disk ends the process with a rejection that cannot be caught.
export const OPTIONS = {
  encoding: "binary",
  keyEncoder: asciiKeys,
  overlappingSync: false,
  eventTurnBatching: false,
  permissionsMode: 0o600,
  // The engine counts space in pages of this size, and LMDB's default is the kernel's. An existing file keeps its own.
  pageSize: PAGE_BYTES,
} as RootDatabaseOptionsWithPath;

export function prepareDirectory(path: string, files: string[]): void {
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    chmodSync(path, 0o700);
    for (const file of [path, ...files]) accessSync(file, constants.R_OK | constants.W_OK);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Error(
      `Cannot use ${path} as the store (${code}). It must be a directory that this user owns, on a disk with room.`,
      { cause: error },
    );
  }
}

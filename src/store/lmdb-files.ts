import { accessSync, chmodSync, constants, existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { open, type RootDatabase, type RootDatabaseOptionsWithPath } from "lmdb";
import type { Fill } from "../../protocol/fill.js";
import { freeBytes, syncPath } from "../common/files.js";
import { identityOf } from "./store-identity.js";
import { StoreReader } from "./store-reader.js";
import { hasIdentity, StoreDamaged } from "./verify-store.js";

export type Database = RootDatabase<Buffer, string>;

export interface StoreOptions {
  path: string;
  fill: Fill;
  /** Sizes the memory map. The engine enforces the limit. */
  maxBytes: number;
}

const MIB = 1024 * 1024;
const ROOM_TO_CREATE_BYTES = MIB / 4;
/** Growing the map uses up a 32-bit address space, and this much still fits in one. */
const LARGEST_FIRST_MAP_MIB = 1280;

/** Keys are ASCII, written straight into LMDB's buffer. Byte order is then string order. */
const asciiKeys = {
  writeKey(key: string, target: Uint8Array, start: number): number {
    for (let at = 0; at < key.length; at++) target[start + at] = key.charCodeAt(at);
    return start + key.length;
  },
  readKey: (source: Buffer, start: number, end: number): string => source.toString("latin1", start, end),
};

// With either flag at its default, a full disk ends the process through a rejection that cannot be caught.
export const OPTIONS = {
  encoding: "binary",
  keyEncoder: asciiKeys,
  overlappingSync: false,
  eventTurnBatching: false,
  permissionsMode: 0o600,
  // The engine reckons room in pages of this size, and LMDB would take the kernel's. An existing file keeps its own.
  pageSize: 4096,
} as RootDatabaseOptionsWithPath;

/** Creates the database if there is none. One that is newer or not ours is refused before LMDB sees it. */
export async function openDatabase({ path, fill, maxBytes }: StoreOptions): Promise<Database> {
  const dataFile = join(path, "data.mdb");
  const isNew = !existsSync(dataFile);
  prepareDirectory(path, isNew ? [] : [dataFile]);
  if (isNew || !existsSync(join(path, "lock.mdb"))) checkRoom(path);
  if (isNew) await create(dataFile, fill);
  else checkHeaders(path, dataFile, fill);

  const mapSize = Math.min(Math.ceil((1.25 * maxBytes) / MIB), LARGEST_FIRST_MAP_MIB) * MIB;
  return open({ ...OPTIONS, path, noSubdir: false, mapSize });
}

function checkHeaders(path: string, dataFile: string, fill: Fill): void {
  const reader = new StoreReader(dataFile, fill);
  try {
    if (!hasIdentity(reader, path, fill) || !reader.file.headersAgree) throw new StoreDamaged(path);
  } finally {
    reader.close();
  }
}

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

/** LMDB dies of SIGBUS if the disk cannot hold the files that it creates. */
function checkRoom(path: string): void {
  if (freeBytes(path) < ROOM_TO_CREATE_BYTES) {
    throw new Error(`The disk that holds ${path} is full. Free some space and start the gateway again.`);
  }
}

/** Under another name first, so that a power cut leaves either no store or one with its identity. */
async function create(dataFile: string, fill: Fill): Promise<void> {
  const draft = `${dataFile}.new`;
  const draftLock = `${draft}-lock`;
  for (const file of [draft, draftLock]) rmSync(file, { force: true });
  const db: Database = open({ ...OPTIONS, path: draft, noSubdir: true });
  try {
    db.transactionSync(() => {
      for (const [key, text] of Object.entries(identityOf(fill))) db.putSync(key, Buffer.from(text));
    });
  } finally {
    await db.close();
  }
  rmSync(draftLock);
  renameSync(draft, dataFile);
  syncPath(dirname(dataFile));
  syncPath(dirname(dirname(dataFile)));
}

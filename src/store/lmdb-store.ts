import { randomUUID } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { ABORT, open } from "lmdb";
import type { Fill } from "../../protocol/fill.js";
import { freeBytes, syncPath } from "../common/files.js";
import { PAGE_BYTES, STORE_FORMAT, type Store, type Tx } from "../engine/storage/index.js";
import { DraftStore } from "./draft-store.js";
import { DraftTx } from "./draft-tx.js";
import { OPTIONS, prepareDirectory, type Database, type StoreOptions } from "./lmdb-files.js";
import { RecordCodec } from "./record-codec.js";
import { cipherKeyOf, CLOCK_KEY, IDENTITY_PREFIX } from "./store-identity.js";
import { StoreReader } from "./store-reader.js";
import { hasIdentity, StoreDamaged } from "./verify-store.js";

const MIB = 1024 * 1024;
const MIN_FREE_BYTES = MIB / 4;
/** The largest map that fits a 32-bit address space. The map starts large, because growing it uses up addresses. */
const MAX_FIRST_MAP_MIB = 1280;
const IDLE_AFTER_MS = 1000;
const BEFORE_ALL = "\x01";

export interface LmdbStore extends Store {
  close(): Promise<void>;
}

/**
 * Opens the store, or throws one line for a technician. The caller has the home's lock, since LMDB allows several
 * writers.
 */
export async function openLmdbStore(options: StoreOptions): Promise<LmdbStore> {
  const db = await openDatabase(options).catch((error: NodeJS.ErrnoException) => {
    // Errors from the system and from LMDB have a code, and do not name the store. This adds its path.
    if (error.code === undefined) throw error;
    throw new Error(`The store ${options.path} cannot be opened (${error.message}). Check the disk.`, { cause: error });
  });
  const codec = new RecordCodec(cipherKeyOf(options.fill));
  let wroteAtMs = performance.now();
  let commits = 0;
  const format = Buffer.from(String(STORE_FORMAT));
  let isOfEarlierFormat = !db.getBinary("!format")!.equals(format);
  let lacksClock = !db.doesExist(CLOCK_KEY);
  const measure = (): number => largePagesInUse(db.getStats() as PageStats);
  let pagedBytes = measure();
  async function commit<T>(work: (tx: Tx) => T): Promise<T> {
    const tx = new LmdbTx(db, codec, options.path);
    // A backup that was killed leaves its reader behind, and no page is reused until that is cleared.
    if (commits % 256 === 255) db.readerCheck();
    commits++;
    let result!: T;
    try {
      // Only a child transaction rolls back on a throw. Aborting one that wrote nothing saves the sync.
      await db.childTransaction(() => {
        result = work(tx);
        // The format is raised only with the first write, so that a box whose update fails to start can still go back.
        if (tx.wrote && isOfEarlierFormat) db.putSync("!format", format);
        if (tx.wrote && lacksClock) db.putSync(CLOCK_KEY, Buffer.from(randomUUID()));
        return tx.wrote ? undefined : ABORT;
      });
    } catch (error) {
      // A failed commit carries its cause as a second rejected promise, which would end the process if ignored.
      await (error as { commitError?: Promise<never> } | undefined)?.commitError;
      throw error;
    }
    if (tx.wrote) [wroteAtMs, isOfEarlierFormat, lacksClock] = [performance.now(), false, false];
    if (tx.wrote && pagedBytes > 0) pagedBytes = measure();
    return result;
  }
  return {
    async transact<T>(work: (tx: Tx) => T): Promise<T> {
      if (performance.now() < wroteAtMs + IDLE_AFTER_MS) return commit(work);
      // An idle gateway tries each step in memory first. Even an LMDB transaction that writes nothing changes the lock
      // file, which the kernel then writes to the card.
      await setImmediate();
      const draft = new DraftTx(new LmdbTx(db, codec, options.path));
      const result = work(draft);
      if (!draft.isEmpty) await commit((tx) => draft.applyTo(tx));
      return result;
    },
    diskBytes: () => freeBytes(options.path) + statSync(join(options.path, "data.mdb")).size,
    pagedBytes: () => pagedBytes,
    close: () => db.close(),
  };
}

type PageStats = Record<"pageSize" | "treeBranchPageCount" | "treeLeafPageCount" | "overflowPages", number>;

/** The bytes of the pages in use, if a kernel with large pages gave the store its page size. Otherwise 0. */
const largePagesInUse = ({ pageSize, treeBranchPageCount, treeLeafPageCount, overflowPages }: PageStats): number =>
  pageSize > PAGE_BYTES ? pageSize * (treeBranchPageCount + treeLeafPageCount + overflowPages) : 0;

/** Opens the database, and creates it if there is none. A newer or foreign store is refused before LMDB opens it. */
async function openDatabase({ path, fill, maxBytes }: StoreOptions): Promise<Database> {
  const dataFile = join(path, "data.mdb");
  const isNew = !existsSync(dataFile);
  prepareDirectory(path, isNew ? [] : [dataFile]);
  // LMDB dies of SIGBUS if the disk cannot hold the files that it creates.
  if ((isNew || !existsSync(join(path, "lock.mdb"))) && freeBytes(path) < MIN_FREE_BYTES)
    throw new Error(`The disk that holds ${path} is full. Free some space and start the gateway again.`);
  if (isNew) await create(path, fill);
  else if (!StoreReader.with(dataFile, fill, (reader) => hasIdentity(reader, path, fill) && reader.file.headersAgree))
    throw new StoreDamaged(path);

  const mapSize = Math.min(Math.ceil((1.25 * maxBytes) / MIB), MAX_FIRST_MAP_MIB) * MIB;
  return open({ ...OPTIONS, path, noSubdir: false, mapSize });
}

/** A draft is made first, so that a power cut leaves either no store or one with its identity. */
async function create(path: string, fill: Fill): Promise<void> {
  const draft = new DraftStore(path, fill, 0, MIN_FREE_BYTES);
  await draft.install("replaced").finally(() => draft.close());
  syncPath(dirname(path));
}

class LmdbTx implements Tx {
  wrote = false;

  constructor(
    private readonly db: Database,
    private readonly codec: RecordCodec,
    private readonly path: string,
  ) {}

  get(key: string): Uint8Array | undefined {
    const record = this.db.getBinary(key);
    if (record === undefined) return undefined;
    const value = this.codec.decode(key, record);
    if (value) return value;
    throw new StoreDamaged(this.path);
  }

  put(key: string, value: Uint8Array): void {
    this.db.putSync(key, this.codec.encode(key, value));
    this.wrote = true;
  }

  delete(key: string): void {
    if (this.db.removeSync(key)) this.wrote = true;
  }

  keys(start: string, end: string, limit: number, backwards = false): string[] {
    const keys: string[] = [];
    if (start >= end || limit < 1) return keys;
    // LMDB includes the start key and excludes the end key, in either direction.
    const range = backwards ? { start: end, end: BEFORE_ALL, reverse: true } : { start, end };
    for (const key of this.db.getKeys(range)) {
      if (key < start) break;
      if (key < end && !key.startsWith(IDENTITY_PREFIX)) keys.push(key);
      if (keys.length >= limit) break;
    }
    return keys;
  }
}

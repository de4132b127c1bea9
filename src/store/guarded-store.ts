import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Damage } from "../../protocol/api/types.js";
import type { Log } from "../common/log.js";
import { pause } from "../common/retry.js";
import { MissingRecord, type Tx } from "../engine/storage/index.js";
import { readDamage } from "./damage-report.js";
import { removeDraft } from "./draft-store.js";
import { prepareDirectory, type StoreOptions } from "./lmdb-files.js";
import { openLmdbStore, type LmdbStore } from "./lmdb-store.js";
import { recoverStore } from "./recover-store.js";
import { StoreReader } from "./store-reader.js";
import { hasIdentity, isMarkedSuspect, MARKS, readOn, StoreDamaged } from "./verify-store.js";

const PATROL = { sliceMs: 4, restsPerSlice: 9, againAfterMs: 60_000 };
const READ_BEFORE_START_MS = 300;
/** A service manager gives up on a start that takes too long, and each start would begin the recovery again. */
const RECOVER_BEFORE_START_MS = 30_000;
const RECOVERING = "the store may be damaged, and is being read in full";
const RETRY_MS = 30_000;
/** MDB_PAGE_NOTFOUND, MDB_CORRUPTED, MDB_CURSOR_FULL and MDB_BAD_TXN. */
const LMDB_FAULTS: unknown[] = [-30797, -30796, -30787, -30782];

export interface GuardOptions extends StoreOptions {
  log: Log;
  /** Called when a recovery has replaced the store. The next transaction fails, so that a new engine starts. */
  onReplaced?(): void;
  /** How long the start may be held up. The rest of the store is read while the gateway runs. */
  readBeforeStartMs?: number;
  /** Likewise for a recovery. Transactions fail until it is done. */
  recoverBeforeStartMs?: number;
}

/**
 * The gateway's store, which finds its own damage and recovers from it. A bad page that LMDB reaches before the patrol
 * does ends the process, so after two starts that ended early all of the store is read before the next.
 */
export class GuardedStore implements LmdbStore {
  private store: LmdbStore | undefined;
  private refusal: Error | undefined;
  private recovering: Promise<void> | undefined;
  private patrol: NodeJS.Timeout | undefined;
  private patrolledAtMs = -Infinity;
  private readonly closing = new AbortController();

  private constructor(private readonly options: GuardOptions) {}

  /** Throws one line for a technician. The caller holds the home's lock. */
  static async open(options: GuardOptions): Promise<GuardedStore> {
    const guarded = new GuardedStore(options);
    const { path, log, recoverBeforeStartMs = RECOVER_BEFORE_START_MS } = options;
    const found = guarded.look();
    if (found === "damaged") {
      log.warn({}, "the store may be damaged, so all of it is read before the start");
      const recovery = guarded.recoverFiles(false);
      if ((await Promise.race([recovery, sleep(recoverBeforeStartMs, "slow", { ref: false })])) === "slow") {
        guarded.refusal = new Error(RECOVERING);
        guarded.recovering = guarded.replace(recovery);
        return guarded;
      }
    }
    if (typeof found === "object") guarded.mark(existsSync(join(path, MARKS[0])) ? 2 : 1);
    else guarded.mark(0);
    guarded.store = await openLmdbStore(options);
    removeDraft(path);
    if (typeof found === "object") guarded.patrolFrom(found.next);
    for (const { text, ...damage } of readDamage(path)) log.error(damage, text);
    return guarded;
  }

  async transact<T>(work: (tx: Tx) => T): Promise<T> {
    const { store, refusal } = this;
    if (store) this.refusal = undefined;
    if (refusal) throw refusal;
    try {
      return await store!.transact(work);
    } catch (error) {
      const isDamage = error instanceof StoreDamaged || error instanceof MissingRecord;
      if (isDamage || LMDB_FAULTS.includes((error as { code?: unknown }).code)) this.recover();
      // A garbled key can show as any kind of fault. A full disk leaves the patrol nothing to find.
      else if (!this.patrol && performance.now() > this.patrolledAtMs + PATROL.againAfterMs) this.patrolFrom("");
      throw error;
    }
  }

  diskBytes(): number {
    return this.store?.diskBytes?.() ?? Infinity;
  }

  async close(): Promise<void> {
    this.closing.abort();
    clearTimeout(this.patrol);
    await this.recovering;
    if (this.store) this.mark(0);
    await this.store?.close();
  }

  private look(): ReturnType<typeof readOn> {
    const { path, fill, readBeforeStartMs = READ_BEFORE_START_MS } = this.options;
    const dataFile = join(path, "data.mdb");
    if (!existsSync(dataFile)) return "whole";
    prepareDirectory(path, [dataFile]);
    return this.reading((reader) => {
      const isSuspect = !hasIdentity(reader, path, fill) || isMarkedSuspect(path) || reader.file.isCutShort;
      return isSuspect ? "damaged" : readOn(reader, "", readBeforeStartMs);
    });
  }

  /** At most one commit can land during a slice, and that leaves the pages of the one before it alone. */
  private patrolFrom(key: string, workedMs = PATROL.sliceMs): void {
    if (this.closing.signal.aborted || !this.store) return;
    this.patrol = setTimeout(() => {
      this.patrol = undefined;
      this.patrolledAtMs = performance.now();
      try {
        const found = this.reading((reader) => readOn(reader, key, PATROL.sliceMs));
        if (found === "damaged") this.recover();
        else if (found === "whole") this.mark(0);
        else this.patrolFrom(found.next, performance.now() - this.patrolledAtMs);
      } catch (error) {
        this.options.log.error({ err: error }, "the store could not be checked");
      }
    }, PATROL.restsPerSlice * workedMs).unref();
  }

  private reading<T>(work: (reader: StoreReader) => T): T {
    return StoreReader.with(join(this.options.path, "data.mdb"), this.options.fill, work);
  }

  private recover(): void {
    const { store } = this;
    if (!store || this.closing.signal.aborted) return;
    clearTimeout(this.patrol);
    this.store = this.patrol = undefined;
    this.refusal = new Error(RECOVERING);
    this.options.log.error({}, this.refusal.message);
    this.mark(MARKS.length);
    this.recovering = this.replace(store.close().then(() => this.recoverFiles(true)));
  }

  private recoverFiles(compare: boolean): Promise<Damage | undefined> {
    const { path, fill } = this.options;
    return recoverStore(path, fill, { compare, between: () => this.closing.signal.throwIfAborted() });
  }

  private async replace(firstTry: Promise<Damage | undefined> | undefined): Promise<void> {
    const { log } = this.options;
    const { signal } = this.closing;
    while (!this.store && !signal.aborted) {
      try {
        const damage = await (firstTry ?? this.recoverFiles(true));
        if (damage) log.error({ ...damage, text: undefined }, damage.text);
        else log.warn({}, "the store is whole. If this recurs without power cuts, check the disk and the memory");
        this.store = await openLmdbStore(this.options);
        this.mark(0);
        this.options.onReplaced?.();
      } catch (error) {
        firstTry = undefined;
        this.refusal = error as Error;
        if (!signal.aborted) log.error({}, this.refusal.message);
        await pause(RETRY_MS, signal);
      }
    }
  }

  private mark(count: number): void {
    for (const [at, name] of MARKS.entries()) {
      const file = join(this.options.path, name);
      try {
        if (at < count) writeFileSync(file, "", { mode: 0o600 });
        else rmSync(file, { force: true });
      } catch (error) {
        this.options.log.warn({ err: error }, `${file} could not be changed`);
      }
    }
  }
}

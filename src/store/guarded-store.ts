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
import { hasIdentity, hasUnfinishedChecks, UNREAD_MARKERS, checkFrom, StoreDamaged } from "./verify-store.js";

const CHECK = { sliceMs: 4, restsPerSlice: 9, againAfterMs: 60_000 };
const READ_BEFORE_START_MS = 300;
/** How long a recovery may delay the start. systemd ends a slow start, and the next would begin the recovery again. */
const RECOVER_BEFORE_START_MS = 30_000;
const RECOVERING = "the store may be damaged, and is being read in full";
const RETRY_MS = 30_000;
/** MDB_PAGE_NOTFOUND, MDB_CORRUPTED, MDB_CURSOR_FULL and MDB_BAD_TXN. */
const LMDB_FAULTS: unknown[] = [-30797, -30796, -30787, -30782];

export interface GuardOptions extends StoreOptions {
  log: Log;
  /** Called when a recovery has replaced the store. The next transaction fails, so that a new engine starts. */
  onReplaced?(): void;
  /** How long reading may delay the start. The rest of the store is checked in the background. */
  readBeforeStartMs?: number;
  /** How long a recovery may delay the start. After that, transactions fail until the recovery is done. */
  recoverBeforeStartMs?: number;
}

/**
 * The gateway's store, which finds its own damage and recovers from it. If LMDB reaches a bad page before the
 * background check does, the process dies. After two starts that ended early, the whole store is therefore read before
 * the next.
 */
export class GuardedStore implements LmdbStore {
  private store: LmdbStore | undefined;
  private failure: Error | undefined;
  private recovering: Promise<void> | undefined;
  private checkTimer: NodeJS.Timeout | undefined;
  private checkedAtMs = -Infinity;
  private readonly closing = new AbortController();

  private constructor(private readonly options: GuardOptions) {}

  /** Opens the store, or throws one line for a technician. The caller has the home's lock. */
  static async open(options: GuardOptions): Promise<GuardedStore> {
    const guarded = new GuardedStore(options);
    const { path, log, recoverBeforeStartMs = RECOVER_BEFORE_START_MS } = options;
    const found = guarded.checkAtStart();
    if (found === "damaged") {
      log.warn({}, "the store may be damaged, so all of it is read before the start");
      const recovery = guarded.recoverFiles(false);
      if ((await Promise.race([recovery, sleep(recoverBeforeStartMs, "slow", { ref: false })])) === "slow") {
        guarded.failure = new Error(RECOVERING);
        guarded.recovering = guarded.replace(recovery);
        return guarded;
      }
    }
    if (typeof found === "object") guarded.setMarkers(existsSync(join(path, UNREAD_MARKERS[0])) ? 2 : 1);
    else guarded.setMarkers(0);
    guarded.store = await openLmdbStore(options);
    removeDraft(path);
    if (typeof found === "object") guarded.checkInBackground(found.next);
    for (const { text, ...damage } of readDamage(path)) log.error(damage, text);
    return guarded;
  }

  async transact<T>(work: (tx: Tx) => T): Promise<T> {
    const { store, failure } = this;
    if (store) this.failure = undefined;
    if (failure) throw failure;
    try {
      return await store!.transact(work);
    } catch (error) {
      const isDamage = error instanceof StoreDamaged || error instanceof MissingRecord;
      if (isDamage || LMDB_FAULTS.includes((error as { code?: unknown }).code)) this.recover();
      // Any other error starts a background check, because a garbled key can cause any kind of error.
      else if (!this.checkTimer && performance.now() > this.checkedAtMs + CHECK.againAfterMs)
        this.checkInBackground("");
      throw error;
    }
  }

  diskBytes(): number {
    return this.store?.diskBytes?.() ?? Infinity;
  }

  pagedBytes(): number {
    return this.store?.pagedBytes?.() ?? 0;
  }

  async close(): Promise<void> {
    this.closing.abort();
    clearTimeout(this.checkTimer);
    await this.recovering;
    if (this.store) this.setMarkers(0);
    await this.store?.close();
  }

  private checkAtStart(): ReturnType<typeof checkFrom> {
    const { path, fill, readBeforeStartMs = READ_BEFORE_START_MS } = this.options;
    const dataFile = join(path, "data.mdb");
    if (!existsSync(dataFile)) return "whole";
    prepareDirectory(path, [dataFile]);
    return this.reading((reader) => {
      const isSuspect = !hasIdentity(reader, path, fill) || hasUnfinishedChecks(path) || reader.file.isCutShort;
      return isSuspect ? "damaged" : checkFrom(reader, "", readBeforeStartMs);
    });
  }

  /**
   * Checks the store in short slices. A slice needs no lock: at most one commit can land during it, and a commit does
   * not overwrite the pages of the one before.
   */
  private checkInBackground(key: string, workedMs = CHECK.sliceMs): void {
    if (this.closing.signal.aborted || !this.store) return;
    this.checkTimer = setTimeout(() => {
      this.checkTimer = undefined;
      this.checkedAtMs = performance.now();
      try {
        const found = this.reading((reader) => checkFrom(reader, key, CHECK.sliceMs));
        if (found === "damaged") this.recover();
        else if (found === "whole") this.setMarkers(0);
        else this.checkInBackground(found.next, performance.now() - this.checkedAtMs);
      } catch (error) {
        this.options.log.error({ err: error }, "the store could not be checked");
      }
    }, CHECK.restsPerSlice * workedMs).unref();
  }

  private reading<T>(work: (reader: StoreReader) => T): T {
    return StoreReader.with(join(this.options.path, "data.mdb"), this.options.fill, work);
  }

  private recover(): void {
    const { store } = this;
    if (!store || this.closing.signal.aborted) return;
    clearTimeout(this.checkTimer);
    this.store = this.checkTimer = undefined;
    this.failure = new Error(RECOVERING);
    this.options.log.error({}, this.failure.message);
    this.setMarkers(UNREAD_MARKERS.length);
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
        this.setMarkers(0);
        this.options.onReplaced?.();
      } catch (error) {
        firstTry = undefined;
        this.failure = error as Error;
        if (!signal.aborted) log.error({}, this.failure.message);
        await pause(RETRY_MS, signal);
      }
    }
  }

  private setMarkers(count: number): void {
    for (const [at, name] of UNREAD_MARKERS.entries()) {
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

import { existsSync, linkSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { open } from "lmdb";
import type { Fill } from "../../protocol/fill.js";
import { chownLike, freeBytes, syncPath } from "../common/files.js";
import { OPTIONS, type Database } from "./lmdb-files.js";
import { RecordCodec } from "./record-codec.js";
import { cipherKeyOf, CLOCK_KEY, identityOf } from "./store-identity.js";

const DRAFT = "data.mdb.new";
const BATCH_BYTES = 8 << 20;
const SPARE_BYTES = 1 << 20;

export type AsideKind = "damaged" | "replaced";

/** Lists the files that were set aside in a store's folder, oldest first. */
export function copiesIn(path: string, kind: AsideKind): string[] {
  const names = existsSync(path) ? readdirSync(path) : [];
  const numbers = names.flatMap((name) => new RegExp(`^${kind}-(\\d+)\\.mdb$`).exec(name)?.[1] ?? []).map(Number);
  return numbers.sort((a, b) => a - b).map((number) => join(path, `${kind}-${number}.mdb`));
}

/** A new store, made beside the present one. One rename installs it, so a power cut leaves one or the other. */
export class DraftStore {
  private readonly file: string;
  private readonly db: Database;
  private readonly codec: RecordCodec;
  private batch: [string, Buffer][] = [];
  private batchBytes = 0;

  constructor(
    private readonly path: string,
    fill: Fill,
    expectedBytes: number,
    spareBytes = SPARE_BYTES,
  ) {
    this.file = join(path, DRAFT);
    removeDraft(path);
    const shortBytes = expectedBytes + spareBytes - freeBytes(path);
    if (shortBytes > 0)
      throw new Error(`the disk needs ${Math.ceil(shortBytes / 2 ** 20)} MiB more free space for a new store`);
    this.codec = new RecordCodec(cipherKeyOf(fill));
    this.db = open({
      ...OPTIONS,
      path: this.file,
      noSubdir: true,
      noSync: true,
      mapSize: 2 * expectedBytes + (16 << 20),
    });
    for (const [key, text] of Object.entries(identityOf(fill))) this.batch.push([key, Buffer.from(text)]);
  }

  get(key: string): Uint8Array | undefined {
    this.flush();
    const record = this.db.getBinary(key);
    return record && this.codec.decode(key, record);
  }

  put(key: string, value: Uint8Array): void {
    this.batch.push([key, this.codec.encode(key, value)]);
    this.batchBytes += key.length + value.length + 64;
    if (this.batchBytes > BATCH_BYTES) this.flush();
  }

  /** Records that this store continues the clock of powered time that has this name. */
  nameClock(name: string | undefined): void {
    if (name !== undefined) this.batch.push([CLOCK_KEY, Buffer.from(name)]);
  }

  /** Sets the present file aside, if there is one, and returns its new path. Calls `beforeReplacing` with that path. */
  async install(
    kind: AsideKind,
    beforeReplacing: (aside: string) => void = () => undefined,
  ): Promise<string | undefined> {
    const { path, file } = this;
    this.flush();
    await this.db.close();
    chownLike(file, path);
    syncPath(file);
    const present = join(path, "data.mdb");
    const aside = existsSync(present) ? setAside(path, present, kind) : undefined;
    if (aside) beforeReplacing(aside);
    // The lock file is deleted, because it describes the old data file and a reader may still have it open.
    rmSync(join(path, "lock.mdb"), { force: true });
    renameSync(file, present);
    syncPath(path);
    // Only the first and the latest damaged copies are kept, so that a failing card does not fill up. The first has the
    // most of what was lost.
    if (kind === "damaged") for (const copy of copiesIn(path, kind).slice(1, -1)) rmSync(copy);
    return aside;
  }

  /** Closes the draft, and deletes it unless it was installed. */
  async close(): Promise<void> {
    await this.db.close();
    removeDraft(this.path);
  }

  private flush(): void {
    const { db, batch } = this;
    if (batch.length === 0) return;
    [this.batch, this.batchBytes] = [[], 0];
    db.transactionSync(() => batch.forEach(([key, record]) => void db.putSync(key, record)));
    db.resetReadTxn();
  }
}

export function removeDraft(path: string): void {
  for (const name of [DRAFT, `${DRAFT}-lock`]) rmSync(join(path, name), { force: true });
}

/** Sets the file aside with a hard link, which needs no space and leaves the store where it is. */
function setAside(path: string, present: string, kind: AsideKind): string {
  const latest = copiesIn(path, kind).at(-1);
  // An interrupted attempt has made the link already.
  if (latest && statSync(latest).ino === statSync(present).ino) return latest;
  const aside = join(path, `${kind}-${Number(/(\d+)\.mdb$/.exec(latest ?? "")?.[1] ?? 0) + 1}.mdb`);
  linkSync(present, aside);
  syncPath(path);
  return aside;
}

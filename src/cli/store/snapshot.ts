import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Fill } from "../../../protocol/fill.js";
import { fileFault } from "../../common/files.js";
import { readFill } from "../../home/fill-file.js";
import { homePaths } from "../../home/home.js";
import { withPinnedSnapshot } from "../../store/pin-snapshot.js";
import { StoreReader } from "../../store/store-reader.js";
import { hasIdentity } from "../../store/verify-store.js";

export interface Snapshot {
  reader: StoreReader;
  fill: Fill;
  path: string;
  /** False if the records that name its owner are damaged. */
  isNamed: boolean;
}

/** Runs `work` on the store as it is at one moment, whether or not its gateway is running. */
export async function withSnapshot<T>(home: string, work: (snapshot: Snapshot) => Promise<T>): Promise<T> {
  const { store: path, fill: fillFile } = homePaths(home);
  const fill = readFill(fillFile);
  const reader = openReader(path, fill);
  try {
    const read = async (isPinned: boolean): Promise<T> => {
      reader.refresh();
      const commit = reader.file.meta?.commit;
      // Even the identity is read only now. Before the pin, a busy gateway may reuse its pages, which looks like damage.
      const readAll = async (): Promise<T> => work({ reader, fill, path, isNamed: hasIdentity(reader, path, fill) });
      const [outcome] = await Promise.allSettled([readAll()]);
      reader.refresh();
      if (!isPinned && reader.file.meta?.commit !== commit)
        throw new Error(`The store ${path} changed while it was read. Try again, as the gateway's user.`);
      if (outcome.status === "rejected") throw outcome.reason;
      return outcome.value;
    };
    return await (reader.file.meta ? withPinnedSnapshot(path, read) : read(false));
  } finally {
    reader.close();
  }
}

function openReader(path: string, fill: Fill): StoreReader {
  try {
    return new StoreReader(join(path, "data.mdb"), fill);
  } catch (error) {
    const isAbsent = (error as NodeJS.ErrnoException).code === "ENOENT" || !existsSync(path);
    const text = isAbsent
      ? `There is no store at ${path}. The gateway makes one at its first start.`
      : `Cannot read ${path}: ${fileFault(error)}. Run this as the gateway's user.`;
    throw new Error(text, { cause: error });
  }
}

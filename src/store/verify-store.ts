import { execFile } from "node:child_process";
import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { START_AFRESH } from "./store-identity.js";

const DAMAGED = 3;
const CRASHES = ["SIGBUS", "SIGSEGV", "SIGABRT"];

// Walking the keys visits the whole tree. Large values lie outside it, and are read only if the file looks cut short.
const SCAN = `
  const [lmdb, path, fileBytes] = process.argv.slice(1);
  const { open } = require(lmdb);
  try {
    const db = open({ path, noSubdir: false, readOnly: true, encoding: "binary", keyEncoding: "binary" });
    const { entryCount, lastPageNumber, pageSize } = db.getStats();
    const values = Number(fileBytes) < (lastPageNumber + 1) * pageSize;
    let seen = 0;
    for (const _ of db.getRange({ values })) if (++seen > entryCount) break;
    process.exit(seen === entryCount ? 0 : ${DAMAGED});
  } catch (error) {
    console.log(error.message);
    process.exit(error.code > 0 ? 1 : ${DAMAGED});
  }`;

/** Throws a sentence if the file is damaged. LMDB crashes on bad pages, so a child process does the reading. */
export async function verifyStore(dataFile: string): Promise<void> {
  const path = dirname(dataFile);
  const damaged = `The store ${path} is damaged. Restore it from a backup, or ${START_AFRESH}.`;
  const { size } = statSync(dataFile);
  // LMDB would take an empty file for a new database.
  if (size === 0) throw new Error(damaged);
  const lmdb = createRequire(import.meta.url).resolve("lmdb");
  try {
    await promisify(execFile)(process.execPath, ["--eval", SCAN, lmdb, path, String(size)]);
  } catch (error) {
    const { code, signal, stdout } = error as { code?: number | string; signal?: string; stdout?: string };
    if (code === DAMAGED || CRASHES.includes(signal ?? "")) throw new Error(damaged, { cause: error });
    const why = stdout?.trim() || (signal ?? code);
    throw new Error(`The store ${path} could not be checked (${why}). Check its owner and the free memory.`, {
      cause: error,
    });
  }
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

// It ends with its parent, and by itself, so that it leaves no reader behind in LMDB's table.
const HOLD = `
  const [lmdb, path] = process.argv.slice(1);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
  const db = require(lmdb).open({ path, noSubdir: false, readOnly: true, encoding: "binary", keyEncoding: "binary" });
  const reader = db.useReadTransaction();
  process.stdin.resume().on("end", () => { reader.done(); db.close(); });
  console.log("held");`;

/**
 * Runs `work` while a gateway, if there is one, writes over no page of its last commit or of a later one. The gateway
 * never waits for this. LMDB can crash on a damaged file, so a child process holds the transaction.
 */
export async function holdingSnapshot<T>(path: string, work: (isHeld: boolean) => Promise<T>): Promise<T> {
  // No gateway has it open, and the file must not be made by another user.
  if (!existsSync(join(path, "lock.mdb"))) return work(false);
  const lmdb = createRequire(import.meta.url).resolve("lmdb");
  const child = spawn(process.execPath, ["--eval", HOLD, lmdb, path], { stdio: ["pipe", "pipe", "ignore"] });
  child.stdin.on("error", () => undefined);
  const closed = once(child, "close");
  try {
    return await work(await Promise.race([once(child.stdout, "data").then(() => true), closed.then(() => false)]));
  } finally {
    child.stdin.end();
    await closed;
  }
}

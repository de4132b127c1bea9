import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

// The child's script. It ends only when its parent closes the pipe, and cleanly, so that no stale reader stays in
// LMDB's table.
const PIN_SCRIPT = `
  const [lmdb, path] = process.argv.slice(1);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
  const db = require(lmdb).open({ path, noSubdir: false, readOnly: true, encoding: "binary", keyEncoding: "binary" });
  const reader = db.useReadTransaction();
  process.stdin.resume().on("end", () => { reader.done(); db.close(); });
  console.log("held");`;

/**
 * Runs `work` with a read transaction open, so that a running gateway overwrites no page of its last commit or of a
 * later one. The gateway never waits for this. A child process opens the transaction, because LMDB can crash on a
 * damaged file.
 */
export async function withPinnedSnapshot<T>(path: string, work: (isPinned: boolean) => Promise<T>): Promise<T> {
  // Without a lock file no gateway has the store open. Opening it would make that file, perhaps for the wrong user.
  if (!existsSync(join(path, "lock.mdb"))) return work(false);
  const lmdb = createRequire(import.meta.url).resolve("lmdb");
  const child = spawn(process.execPath, ["--eval", PIN_SCRIPT, lmdb, path], { stdio: ["pipe", "pipe", "ignore"] });
  child.stdin.on("error", () => undefined);
  const closed = once(child, "close");
  try {
    return await work(await Promise.race([once(child.stdout, "data").then(() => true), closed.then(() => false)]));
  } finally {
    child.stdin.end();
    await closed;
  }
}

import { randomBytes } from "node:crypto";
import { closeSync, fchmodSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { syncDirectory } from "../store/sync-directory.js";

/** After a power cut the file holds all of the old text or all of the new. Durable when it returns. */
export function writeFileAtomic(path: string, text: string, mode: number): void {
  const draft = `${path}.${randomBytes(4).toString("hex")}.tmp`;
  const file = openSync(draft, "wx", mode);
  try {
    fchmodSync(file, mode);
    writeFileSync(file, text);
    fsyncSync(file);
    renameSync(draft, path);
  } finally {
    closeSync(file);
    rmSync(draft, { force: true });
  }
  syncDirectory(dirname(path));
}

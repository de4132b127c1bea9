import { randomBytes } from "node:crypto";
import { closeSync, fchmodSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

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

/** A new or renamed file survives a power cut only once its directory is synced. */
export function syncDirectory(path: string): void {
  const directory = openSync(path, "r");
  try {
    fsyncSync(directory);
  } finally {
    closeSync(directory);
  }
}

const FILE_FAULTS: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  EISDIR: "it is a folder",
  EACCES: "this user may not use it",
  EROFS: "the disk is read-only",
  ENOSPC: "the disk is full",
};

/** A clause that says what went wrong. */
export function fileFault(error: unknown): string {
  const { code = "", message } = error as NodeJS.ErrnoException;
  return FILE_FAULTS[code] ?? message;
}

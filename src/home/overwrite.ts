import { closeSync, fstatSync, fsyncSync, lstatSync, openSync, writeFileSync } from "node:fs";

/** Overwrites a file with zeros, and syncs it. */
export function overwrite(path: string): void {
  const entry = lstatSync(path);
  const file = openSync(path, "r+");
  try {
    const { uid, size } = fstatSync(file);
    // Root follows no link to another user's file, or the home's owner could have it overwrite any file.
    if (process.getuid!() === 0 && entry.uid !== 0 && entry.uid !== uid)
      throw new Error(`${path} is a link to another user's file, which was left alone`);
    writeFileSync(file, Buffer.alloc(size));
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

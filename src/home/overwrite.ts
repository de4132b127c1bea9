import { closeSync, fstatSync, fsyncSync, lstatSync, openSync, writeFileSync } from "node:fs";

/** Writes zeros over a file where it lies. Durable when it returns. */
export function overwrite(path: string): void {
  const entry = lstatSync(path);
  const file = openSync(path, "r+");
  try {
    const { uid, size } = fstatSync(file);
    // The home's owner could otherwise have root overwrite any file.
    if (process.getuid!() === 0 && entry.uid !== 0 && entry.uid !== uid)
      throw new Error(`${path} is a link to another user's file, which was left alone`);
    writeFileSync(file, Buffer.alloc(size));
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

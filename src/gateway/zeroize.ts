import { closeSync, fstatSync, fsyncSync, openSync, readdirSync, rmSync, writeSync } from "node:fs";
import { basename, join } from "node:path";
import { syncDirectory } from "../store/sync-directory.js";
import { homePaths } from "./home.js";
import { retiredHomes } from "./install-fill.js";

/** Destroys the fill, whose key is the only one to the store, and then the store. Likewise any that were set aside. */
export function zeroizeHome(home: string): void {
  const retired = retiredHomes(home);
  for (const folder of [home, ...retired]) destroySecrets(folder);
  for (const path of [homePaths(home).store, ...retired]) rmSync(path, { recursive: true, force: true });
  syncDirectory(home);
}

function destroySecrets(home: string): void {
  const { fill, takState, consoleToken } = homePaths(home);
  // A power cut can leave a draft behind.
  const isCopyOf = (name: string, secret: string): boolean =>
    name === secret || (name.startsWith(`${secret}.`) && name.endsWith(".tmp"));
  const copies = [fill, takState, consoleToken].flatMap((secret) =>
    readdirSync(home).filter((name) => isCopyOf(name, basename(secret))),
  );
  for (const path of copies.map((name) => join(home, name))) {
    const file = openSync(path, "r+");
    try {
      writeSync(file, Buffer.alloc(fstatSync(file).size));
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    rmSync(path);
  }
  syncDirectory(home);
}

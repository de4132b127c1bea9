import { accessSync, constants, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { syncPath } from "../common/files.js";
import { orUndefined } from "../common/or-undefined.js";
import { homePaths, takFolder } from "./home.js";
import { retiredHomes } from "./install-fill.js";
import { overwrite } from "./overwrite.js";

/** The files in which SQL adapters note how far they have come with each sender. */
const SQL_MARKS = /^sql-[\da-f]{12}\.json(\.tmp)?$/;

/**
 * Destroys the fill, which has the store's only key, and then the store. Also destroys those that were set aside. If a
 * step fails the others still run, and the first failure is thrown at the end.
 */
export function zeroizeHome(home: string): void {
  const { store, zeroized } = homePaths(home);
  const retired = retiredHomes(home);
  const failures: unknown[] = [];
  const attempt = (step: () => void): void => {
    try {
      step();
    } catch (error) {
      failures.push(error);
    }
  };
  attempt(() => {
    // Root must not write through a link that the home's owner has put there.
    rmSync(zeroized, { force: true });
    writeFileSync(zeroized, "", { flag: "wx" });
  });
  // The package gives that folder to another user, and finishes as root.
  const tak = [takFolder(home)].filter((folder) => orUndefined(() => (accessSync(folder, constants.W_OK), true)));
  for (const folder of new Set([home, ...tak, ...retired])) {
    attempt(() => {
      for (const path of secretsIn(folder)) {
        attempt(() => overwrite(path));
        attempt(() => rmSync(path));
      }
      syncPath(folder);
    });
  }
  for (const path of [store, ...retired]) attempt(() => rmSync(path, { recursive: true, force: true }));
  syncPath(home);
  if (failures.length > 0) throw failures[0];
}

function secretsIn(home: string): string[] {
  const { fill, takKey, takState, takTls, consoleToken, consoleTls } = homePaths(home);
  const names = readdirSync(home);
  // A power cut can leave a draft behind.
  const isCopyOf = (name: string, secret: string): boolean =>
    name === secret || (name.startsWith(`${secret}.`) && name.endsWith(".tmp"));
  return [fill, takKey, takState, consoleToken, consoleTls]
    .flatMap((secret) => names.filter((name) => isCopyOf(name, basename(secret))))
    .concat(names.filter((name) => name.startsWith(`${basename(takTls)}.`)))
    .concat(names.filter((name) => SQL_MARKS.test(name)))
    .map((name) => join(home, name));
}

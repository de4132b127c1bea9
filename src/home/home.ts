import { lstatSync } from "node:fs";
import { join, resolve } from "node:path";
import { orUndefined } from "../common/or-undefined.js";

const FILE_NAMES = {
  config: "wilco.yaml",
  fill: "fill",
  store: "store",
  socket: "wilco.sock",
  adminSocket: "admin.sock",
  emcon: "emcon",
  /** What the radios may still hold, for a gateway that starts after this one. */
  held: "emcon.held",
  takState: "tak.state",
  takKey: "tak.key",
  /** The start of the names of the files that hold the TAK adapter's certificate authority and its devices. */
  takTls: "tak.tls",
  consoleToken: "console.token",
  /** The console's TLS key and certificate. */
  consoleTls: "console.pem",
  /** A file that zeroize leaves. When the Debian package sees it, it destroys the secrets outside the home. */
  zeroized: "zeroized",
};

export type HomePaths = typeof FILE_NAMES;

/** The home's mode lets the group enter, so that its members can reach wilco.sock. */
export const HOME_MODE = 0o750;
export const PRIVATE_FILE_MODE = 0o600;

const DEFAULT_HOME = "/var/lib/wilco";

/** The station's home as an absolute path: `--home`, else WILCO_HOME, else the default. */
export function resolveHome(flag?: string): string {
  return resolve(flag || process.env.WILCO_HOME || DEFAULT_HOME);
}

export function homePaths(home: string): HomePaths {
  return Object.fromEntries(Object.entries(FILE_NAMES).map(([file, name]) => [file, join(home, name)])) as HomePaths;
}

/** Where the TAK adapter's files are: in the home, unless that has a folder for an adapter with a user of its own. */
export function takFolder(home: string): string {
  const folder = join(home, "tak");
  // A link does not count, or root's zeroize could be led to any folder.
  return orUndefined(() => lstatSync(folder).isDirectory()) ? folder : home;
}

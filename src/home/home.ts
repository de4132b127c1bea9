import { join, resolve } from "node:path";

export interface HomePaths {
  config: string;
  fill: string;
  store: string;
  socket: string;
  adminSocket: string;
  emcon: string;
  takState: string;
  takKey: string;
  consoleToken: string;
  /** A file that zeroize leaves. When the Debian package sees it, it destroys the secrets outside the home. */
  zeroized: string;
}

/** The home's mode lets the group enter, so that its members can reach wilco.sock. */
export const HOME_MODE = 0o750;
export const PRIVATE_FILE_MODE = 0o600;

const DEFAULT_HOME = "/var/lib/wilco";

/** The station's home as an absolute path: `--home`, else WILCO_HOME, else the default. */
export function resolveHome(flag?: string): string {
  return resolve(flag || process.env.WILCO_HOME || DEFAULT_HOME);
}

export function homePaths(home: string): HomePaths {
  return {
    config: join(home, "wilco.yaml"),
    fill: join(home, "fill"),
    store: join(home, "store"),
    socket: join(home, "wilco.sock"),
    adminSocket: join(home, "admin.sock"),
    emcon: join(home, "emcon"),
    takState: join(home, "tak.state"),
    takKey: join(home, "tak.key"),
    consoleToken: join(home, "console.token"),
    zeroized: join(home, "zeroized"),
  };
}

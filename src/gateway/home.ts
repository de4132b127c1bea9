import { join, resolve } from "node:path";

export interface HomePaths {
  config: string;
  fill: string;
  store: string;
  socket: string;
  adminSocket: string;
  emcon: string;
}

const DEFAULT_HOME = "/var/lib/wilco";
/** The kernel keeps 108 bytes, the last a terminator, and Node silently cuts a longer path. */
const SOCKET_PATH_BYTES = 107;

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
  };
}

export function checkSocketPath(path: string): void {
  const bytes = Buffer.byteLength(path);
  if (bytes <= SOCKET_PATH_BYTES) return;
  throw new Error(
    `The socket path ${path} is too long: ${bytes} bytes, and the system allows ${SOCKET_PATH_BYTES}. ` +
      "Move the home, or give --home a shorter symbolic link to it.",
  );
}

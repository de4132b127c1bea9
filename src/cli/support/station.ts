import { connect, type Client, type ConnectOptions } from "../../client/index.js";
import { homePaths, resolveHome } from "../../home/home.js";
import { warn } from "../../terminal/terminal.js";

export interface StationOptions {
  home?: string;
  json?: boolean;
}

/** Long enough for a service manager to restart the gateway. */
const RECONNECT_FOR_MS = 30_000;

/** For a command that runs until it is stopped. */
export const OUTLASTING: ConnectOptions = {
  reconnectForMs: Infinity,
  onDisconnect: () => warn("The gateway has gone away. Waiting for it to come back."),
  onReconnect: () => warn("The gateway is back."),
};

/** Tells a gateway that is not running from one that this user may not reach. */
export function isNotRunning(error: unknown): boolean {
  const { code } = ((error as Error).cause ?? {}) as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ECONNREFUSED";
}

export async function withClient(
  { home }: StationOptions,
  work: (client: Client) => Promise<void>,
  { admin, ...options }: ConnectOptions = {},
): Promise<void> {
  const paths = homePaths(resolveHome(home));
  const path = admin ? paths.adminSocket : paths.socket;
  const client = await connect({ path, reconnectForMs: RECONNECT_FOR_MS, ...options });
  try {
    await work(client);
  } finally {
    await client.close();
  }
}

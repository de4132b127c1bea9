import { connect, type Client, type ConnectOptions } from "../../client/index.js";
import { warn } from "../../terminal/terminal.js";

export interface StationOptions {
  /** An absolute path, from --home or the default. */
  home: string;
  /** --home as it was typed, if it was. Advice repeats it. */
  namedHome?: string;
  application?: string;
  socket?: string;
  json?: boolean;
}

export const GATEWAY_AWAY = "The gateway has gone away. Waiting for it to come back.";

type Work<T> = (client: Client) => Promise<T>;

/** Long enough for a service manager to restart the gateway. */
const RECONNECT_FOR_MS = 30_000;

/** Which socket a command uses. The home counts only if it was typed, so that WILCO_SOCKET can stand in for it. */
export function socketOptions({ home, namedHome, application, socket }: StationOptions): ConnectOptions {
  return { home: namedHome ? home : undefined, application, socket };
}

/** Runs `work` with a connection to the station's gateway. With --wait, the gateway is waited for without limit. */
export async function withClient<T>(
  options: StationOptions & { wait?: boolean },
  work: Work<T>,
  terms?: ConnectOptions,
): Promise<T> {
  const reconnectForMs = options.wait ? Infinity : RECONNECT_FOR_MS;
  const client = await connect({ reconnectForMs, ...socketOptions(options), ...terms });
  return work(client).finally(() => client.close());
}

export const withAdminClient = <T>(options: StationOptions, work: Work<T>): Promise<T> =>
  withClient(options, work, { admin: true });

/** For a command that runs until it is stopped. */
export const withLastingClient = (options: StationOptions, work: Work<void>): Promise<void> =>
  withClient(options, work, {
    reconnectForMs: Infinity,
    onDisconnect: () => warn(GATEWAY_AWAY),
    onReconnect: () => warn("The gateway is back."),
  });

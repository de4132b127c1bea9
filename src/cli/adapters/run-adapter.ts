import type { Surroundings } from "../../adapters/adapter.js";
import { connect, type Client } from "../../client/index.js";
import { waitForGateway } from "../../common/wait-for-gateway.js";
import { createLog } from "../../gateway/log.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { socketOptions, type StationOptions } from "../support/station.js";

/** Runs an adapter until SIGINT or SIGTERM. It may start before its gateway, and outlives that gateway's restarts. */
export async function runAdapter(
  adapter: string,
  station: StationOptions,
  run: (surroundings: Surroundings) => Promise<void>,
): Promise<void> {
  const log = createLog({ adapter }, "info");
  const stopped = stopSignal();
  // A failure ends the adapter's other work too, which would otherwise keep the process alive.
  const ended = new AbortController();
  const signal = AbortSignal.any([stopped, ended.signal]);
  const clients: Client[] = [];
  const options = {
    ...socketOptions(station),
    onDisconnect: () => log.warn({}, "the gateway has gone, and is waited for"),
    onReconnect: () => log.info({}, "the gateway is back"),
  };
  const connectWhenRunning = async (): Promise<Client> => {
    const onWait = ({ message }: Error): void => log.warn({}, `the gateway is waited for. ${message}`);
    const client = await waitForGateway(() => connect(options), signal, onWait);
    clients.push(client);
    return client;
  };
  try {
    await run({ connect: connectWhenRunning, log, signal });
  } catch (error) {
    if (!(stopped.aborted && (error as Error).name === "AbortError")) throw error;
  } finally {
    ended.abort();
    await Promise.all(clients.map((client) => client.close()));
  }
}

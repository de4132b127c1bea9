import { setTimeout as sleep } from "node:timers/promises";
import type { Surroundings } from "../../adapters/adapter.js";
import { connect, type Client } from "../../client/index.js";
import { homePaths, resolveHome } from "../../home/home.js";
import { createLog } from "../../gateway/log.js";
import { isNotRunning, type StationOptions } from "../support/station.js";
import { stopSignal } from "../../terminal/stop-signal.js";

const RETRY_MS = 250;

/** Runs an adapter until SIGINT or SIGTERM. It may start before its gateway, and outlives that gateway's restarts. */
export async function runAdapter(
  adapter: string,
  { home }: StationOptions,
  run: (surroundings: Surroundings) => Promise<void>,
): Promise<void> {
  const log = createLog({ adapter }, "info");
  const signal = stopSignal();
  // An adapter that fails may still be waiting for its gateway, which would keep the process alive.
  const ended = new AbortController();
  const waiting = AbortSignal.any([signal, ended.signal]);
  const clients: Client[] = [];
  const options = {
    path: homePaths(resolveHome(home)).socket,
    onDisconnect: () => log.warn({}, "the gateway has gone, and is waited for"),
    onReconnect: () => log.info({}, "the gateway is back"),
  };
  const connectWhenRunning = async (): Promise<Client> => {
    for (let tries = 0; ; tries++) {
      try {
        clients.push(await connect(options));
        return clients.at(-1)!;
      } catch (error) {
        if (!isNotRunning(error)) throw error;
        if (tries === 0) log.warn({}, `no gateway is running at ${options.path} yet, so it is waited for`);
      }
      await sleep(RETRY_MS, undefined, { signal: waiting });
    }
  };
  try {
    await run({ connect: connectWhenRunning, log, signal });
  } catch (error) {
    if (!(signal.aborted && (error as Error).name === "AbortError")) throw error;
  } finally {
    ended.abort();
    await Promise.all(clients.map((client) => client.close()));
  }
}

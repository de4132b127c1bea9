import type { Surroundings } from "../../adapters/adapter.js";
import { socketOf } from "../../client/core/socket.js";
import { connect, WilcoError, type Client } from "../../client/index.js";
import { waitForGateway } from "../../common/wait-for-gateway.js";
import { createLog } from "../../gateway/log.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { socketOptions, type StationOptions } from "../support/station.js";
import { GrantWatch } from "./grant-watch.js";
import type { Needs } from "./needs.js";

/**
 * Runs an adapter until SIGINT or SIGTERM. It may start before its gateway, and outlives that gateway's restarts. As an
 * application, it throws when it finds that it lacks a grant.
 */
export async function runAdapter(
  adapter: string,
  station: StationOptions,
  needs: Needs,
  run: (surroundings: Surroundings) => Promise<void>,
): Promise<void> {
  const log = createLog({ adapter }, "info");
  const stopped = stopSignal();
  // A failure ends the adapter's other work too, which would otherwise keep the process alive.
  const ended = new AbortController();
  const signal = AbortSignal.any([stopped, ended.signal]);
  const clients: Client[] = [];
  const options = {
    socket: socketOf(socketOptions(station)),
    onDisconnect: () => log.warn({}, "the gateway has gone, and is waited for"),
    onReconnect: () => log.info({}, "the gateway is back"),
  };
  const grant = new GrantWatch(options.socket, needs);
  const connectWhenRunning = async (): Promise<Client> => {
    const onWait = ({ message }: Error): void =>
      log.warn({ reason: message }, "no gateway answers yet, so it is waited for");
    const client = await waitForGateway(() => connect(options), signal, onWait);
    clients.push(client);
    await grant.check(signal).catch(lose);
    signal.throwIfAborted();
    return client;
  };
  let lost: Error | undefined;
  const lose = (error: Error): void => {
    lost ??= error;
    ended.abort();
  };
  grant.follow(signal).catch(lose);
  try {
    await run({ connect: connectWhenRunning, log, signal });
  } catch (error) {
    // The check's message has the cure.
    if (error instanceof WilcoError && error.code === "forbidden") await grant.check(signal).catch(lose);
    if (!lost && !(stopped.aborted && (error as Error).name === "AbortError")) throw error;
  } finally {
    ended.abort();
    await Promise.all(clients.map((client) => client.close()));
  }
  if (lost) throw lost;
}

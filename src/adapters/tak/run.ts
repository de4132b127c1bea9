import { WilcoError } from "../../client/index.js";
import type { Surroundings } from "../adapter.js";
import { Bridge } from "./bridge.js";
import { Journal, type StateFile } from "./journal.js";
import type { Sending } from "./outgoing.js";
import { Server } from "./server.js";

export interface TakSettings extends Sending {
  host: string;
  port: number;
  state: StateFile;
}

/** Devices are served from the start, whether or not the gateway is running. */
export async function runTak(settings: TakSettings, surroundings: Surroundings): Promise<void> {
  const { host, port, state } = settings;
  const { log } = surroundings;
  const ending = new AbortController();
  const signal = AbortSignal.any([surroundings.signal, ending.signal]);
  const unusable = ({ message }: Error): Error =>
    new Error(`Cannot keep state in ${state.path} (${message}). Name another file with --state.`);
  let journal: Journal;
  try {
    journal = new Journal(state, (error) => ending.abort(unusable(error)));
  } catch (error) {
    throw unusable(error as Error);
  }
  const bridge = new Bridge(journal, settings, log);
  const server = new Server(bridge, log);
  const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
  try {
    const bound = await server.listen(host, port).catch(({ code }: NodeJS.ErrnoException) => {
      throw new Error(`Cannot listen on ${host}:${port} (${code}). Choose another address with --listen.`);
    });
    log.info({ address: bound.address, port: bound.port }, "listening for TAK clients");
    if (!/^(127\.|::1$)/.test(bound.address)) {
      log.warn({}, "there is no TLS or login: whoever reaches this port can read and send as anybody");
    }
    if (!signal.aborted) await Promise.race([stopped, join(bridge, settings, surroundings, signal)]);
    if (ending.signal.aborted) throw ending.signal.reason;
  } finally {
    ending.abort();
    server.close();
    journal.close();
  }
}

async function join(bridge: Bridge, { to }: Sending, surroundings: Surroundings, signal: AbortSignal): Promise<void> {
  const client = await surroundings.connect();
  const { name, stations, groups } = await client.info();
  const known = ["all", ...stations, ...Object.keys(groups)];
  const stranger = to?.find((each) => !known.includes(each));
  if (stranger)
    throw new Error(`--to names "${stranger}", which is no station or group. Choose from ${known.join(", ")}.`);
  await bridge.run(client, name, signal).catch((error: unknown) => {
    if (!(error instanceof WilcoError && error.code === "topic_busy")) throw error;
    throw new Error(`Another program at ${name} consumes the topic "tak". Stop it first.`);
  });
}

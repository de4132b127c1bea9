import { once } from "node:events";
import { networkInterfaces } from "node:os";
import { formatAddress, type Address } from "../../../firmware-bridge/settings/address.js";
import { isLoopback } from "../../console/guard.js";
import { serveConsole, type ConsoleOptions, type RunningConsole } from "../../console/server.js";
import { homePaths, resolveHome } from "../../home/home.js";
import { createLog } from "../../gateway/log.js";
import { ensureSecret, newSecret, readSecret } from "../../home/secrets.js";
import type { StationOptions } from "../support/station.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print } from "../../terminal/terminal.js";

interface Options extends StationOptions {
  listen: Address;
  allowHost?: string[];
  link?: boolean;
  newToken?: boolean;
}

export async function runConsole(options: Options): Promise<void> {
  const home = resolveHome(options.home);
  if (options.newToken) newSecret(homePaths(home).consoleToken);
  if (options.link || options.newToken) return print(...consoleLinks(home, options.listen));
  const log = createLog({ adapter: "console" }, "info");
  const signal = stopSignal();
  const served = await startConsole(home, options.listen, { hostNames: options.allowHost ?? [], log });
  try {
    const { host, port } = served.address;
    if (!isLoopback(host)) log.warn({}, "the console has no TLS, so whoever can read this network can take its token");
    log.info({ host, port }, 'the console is ready, and "wilco console --link" prints its link');
    // A service's output is its log, which must not hold the token.
    if (process.stdout.isTTY) await print("Open:", ...consoleLinks(home, served.address).map((link) => `  ${link}`));
    if (!signal.aborted) await once(signal, "abort");
  } finally {
    await served.close();
  }
}

export function startConsole(
  home: string,
  address: Address,
  options: Pick<ConsoleOptions, "hostNames" | "log">,
): Promise<RunningConsole> {
  const { adminSocket, consoleToken } = homePaths(home);
  ensureSecret(consoleToken);
  return serveConsole({ ...options, address, socket: adminSocket, token: () => readSecret(consoleToken) });
}

/** The token is in the fragment, which a browser never sends. */
export function consoleLinks(home: string, { host, port }: Address): string[] {
  const token = ensureSecret(homePaths(home).consoleToken);
  const hosts = host === "0.0.0.0" || host === "::" ? ownAddresses() : [host];
  return hosts.map((each) => `http://${formatAddress({ host: each, port })}/#token=${token}`);
}

const ownAddresses = (): string[] =>
  Object.values(networkInterfaces()).flatMap((all = []) =>
    all.filter(({ family }) => family === "IPv4").map(({ address }) => address),
  );

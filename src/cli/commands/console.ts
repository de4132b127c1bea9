import { once } from "node:events";
import type { Address } from "../../../firmware-bridge/settings/address.js";
import { isLoopback } from "../../console/guard.js";
import { serveConsole } from "../../console/server.js";
import { createLog } from "../../gateway/log.js";
import { consoleAccess, consoleLinks } from "../../home/console-access.js";
import { homePaths } from "../../home/home.js";
import { newSecret } from "../../home/secrets.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";

interface Options extends StationOptions {
  listen: Address;
  allowHost?: string[];
  plain?: boolean;
  tls?: boolean;
  link?: boolean;
  newToken?: boolean;
}

export async function runConsole(options: Options): Promise<void> {
  const { home } = options;
  const tls = options.tls ?? !(options.plain || isLoopback(options.listen.host));
  if (options.newToken) newSecret(homePaths(home).consoleToken);
  if (options.link || options.newToken) return print(...consoleLinks(home, options.listen, tls));
  const log = createLog({ adapter: "console" }, "info");
  const signal = stopSignal();
  const { listen: address, allowHost: hostNames = [] } = options;
  const served = await serveConsole({ ...consoleAccess(home, tls), address, hostNames, log });
  try {
    const { host, port } = served.address;
    if (!tls && !isLoopback(host))
      log.warn({}, "the console has no TLS, so whoever can read this network can take its token");
    log.info({ host, port, tls }, 'the console is ready, and "wilco console --link" prints its link');
    // A service's output is its log, which must not hold the token.
    if (process.stdout.isTTY)
      await print("Open:", ...consoleLinks(home, served.address, tls).map((link) => `  ${link}`));
    if (!signal.aborted) await once(signal, "abort");
  } finally {
    await served.close();
  }
}

import type { Address } from "../../../firmware-bridge/settings/address.js";
import { TOPIC } from "../../adapters/tak/outgoing.js";
import { runTak } from "../../adapters/tak/run.js";
import { homePaths, takFolder } from "../../home/home.js";
import { ensureSecret } from "../../home/secrets.js";
import { grant, type AdapterOptions } from "./grant.js";
import type { Needs } from "./needs.js";
import { runAdapter } from "./run-adapter.js";

interface TakOptions extends AdapterOptions {
  listen?: Address;
  to?: string[];
  ttl?: number;
  state?: string;
  plain?: boolean;
  tls?: boolean;
}

const DAY_MS = 86_400_000;
const SOURCES = "tak/*";
/** An emergency goes at flash. */
const NEEDS: Needs = {
  send: [TOPIC],
  consume: [TOPIC],
  be: [SOURCES],
  precedence: "flash",
  entry: { topics: [TOPIC], events: [SOURCES], precedence: "flash" },
};

export function tak(options: TakOptions): Promise<void> {
  if (options.grant) return grant(options, NEEDS);
  const { listen = { host: "127.0.0.1", port: 8087 }, to, ttl = DAY_MS } = options;
  const { takState, takKey, takTls: tlsStem } = homePaths(takFolder(options.home));
  const state = { path: options.state ?? takState, key: ensureSecret(takKey), keyPath: takKey };
  const tls = options.plain ? false : options.tls;
  return runAdapter("tak", options, NEEDS, (surroundings) =>
    runTak({ ...listen, to: to?.map((name) => name.toLowerCase()), ttlMs: ttl, state, tls, tlsStem }, surroundings),
  );
}

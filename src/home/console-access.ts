import { networkInterfaces } from "node:os";
import { formatAddress, type Address } from "../../firmware-bridge/settings/address.js";
import { homePaths } from "./home.js";
import { ensureSecret, readSecret } from "./secrets.js";

/** What a console needs from a home. The token is made if there is none. */
export function consoleAccess(home: string): { socket: string; token(): string | undefined } {
  const { adminSocket, consoleToken } = homePaths(home);
  ensureSecret(consoleToken);
  return { socket: adminSocket, token: () => readSecret(consoleToken) };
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

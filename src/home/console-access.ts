import { networkInterfaces } from "node:os";
import { formatAddress, type Address } from "../../firmware-bridge/settings/address.js";
import { consoleCertificate } from "./console-certificate.js";
import { homePaths } from "./home.js";
import { ensureSecret, readSecret } from "./secrets.js";

export interface ConsoleAccess {
  socket: string;
  token(): string | undefined;
  pem?: string;
}

/** What a console needs from a home. The token and the certificate are made if there are none. */
export function consoleAccess(home: string, tls: boolean): ConsoleAccess {
  const { adminSocket, consoleToken } = homePaths(home);
  ensureSecret(consoleToken);
  const pem = tls ? consoleCertificate(home).pem : undefined;
  return { socket: adminSocket, token: () => readSecret(consoleToken), pem };
}

/** The links, and with TLS what to check the certificate by. The token is in the fragment, which a browser never sends. */
export function consoleLinks(home: string, { host, port }: Address, tls: boolean): string[] {
  const token = ensureSecret(homePaths(home).consoleToken);
  const hosts = host === "0.0.0.0" || host === "::" ? ownAddresses() : [host];
  const links = hosts.map(
    (each) => `${tls ? "https" : "http"}://${formatAddress({ host: each, port })}/#token=${token}`,
  );
  if (!tls) return links;
  const check = "If the browser warns of the certificate, accept it only if its SHA-256 fingerprint is:";
  return [...links, check, consoleCertificate(home).fingerprint];
}

const ownAddresses = (): string[] =>
  Object.values(networkInterfaces()).flatMap((all = []) =>
    all.filter(({ family }) => family === "IPv4").map(({ address }) => address),
  );

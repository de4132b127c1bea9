import { isIP } from "node:net";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import {
  AuthorizationError,
  connect,
  credsAuthenticator,
  nkeyAuthenticator,
  type Authenticator,
  type NatsConnection,
  type NodeConnectionOptions,
} from "@nats-io/transport-node";
import type { Surroundings } from "../adapter.js";
import { Hopeless, Patience } from "./patience.js";

export interface Access extends Pick<NodeConnectionOptions, "user" | "pass" | "token" | "authenticator"> {
  servers: string[];
  /** In PEM. Even an empty object makes TLS a must. */
  tls?: { ca?: string; cert?: string; key?: string };
}

/** Takes the text of a .creds file or of an NKey seed file. What it throws never quotes the text. */
export function parseCredentials(text: string): Authenticator {
  const lines = text.split(/[\r\n]/).map((line) => line.trim());
  const bytes = Buffer.from(lines.filter((line) => line !== "").join("\n") + "\n");
  const seed = lines.find((line) => /^SU[A-Z2-7]{56}$/.test(line));
  const authenticator = /BEGIN NATS USER JWT/.test(text)
    ? credsAuthenticator(bytes)
    : nkeyAuthenticator(Buffer.from(seed ?? ""));
  try {
    authenticator("trial");
  } catch {
    throw new Error("it holds neither NATS credentials nor a user's NKey seed");
  }
  return authenticator;
}

/** The library names no host for a server given by its IP address, so Node would expect a certificate for localhost. */
function identityCheck(servers: string[]): object {
  const hosts = servers.map((server) => new URL(server).hostname.replace(/^\[|\]$/g, ""));
  const unnamed = hosts.filter((host) => isIP(host) || host === "localhost");
  return {
    checkServerIdentity(host: string, certificate: PeerCertificate): Error | undefined {
      const candidates = host === "localhost" && unnamed.length > 0 ? unnamed : [host];
      const faults = candidates.map((candidate) => checkServerIdentity(candidate, certificate));
      return faults.includes(undefined) ? undefined : faults[0];
    },
  };
}

/** Waits for a server. The connection then reconnects for ever. */
export async function connectToNats(access: Access, around: Surroundings): Promise<NatsConnection> {
  const options: NodeConnectionOptions = {
    ...access,
    ...(access.tls && { tls: { ...access.tls, ...identityCheck(access.servers) } }),
    name: "wilco",
    timeout: 5000,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    ignoreAuthErrorAbort: true,
    pingInterval: 10_000,
    noAsyncTraces: true,
  };
  const nats = await new Patience("connecting to NATS", around).until(() =>
    connect(options).catch((error: unknown) => {
      if (!(error instanceof AuthorizationError)) throw error;
      throw new Hopeless("NATS refused the login. Check --creds, NATS_USER and NATS_PASSWORD, or NATS_TOKEN.");
    }),
  );
  void logChanges(nats, around);
  return nats;
}

async function logChanges(nats: NatsConnection, { log }: Surroundings): Promise<void> {
  for await (const status of nats.status()) {
    if (status.type === "disconnect") log.warn({ server: status.server }, "NATS has gone, and is waited for");
    if (status.type === "reconnect") log.info({ server: status.server }, "NATS is back");
    if (status.type === "error") log.warn({ reason: status.error.message }, "NATS reports an error");
  }
}

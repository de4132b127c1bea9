import { createSecureContext } from "node:tls";
import { runBridge } from "../../adapters/nats/bridge.js";
import { parseCredentials, type Access } from "../../adapters/nats/connection.js";
import { listenerOf } from "../../adapters/nats/events.js";
import { splitNames } from "../../common/names.js";
import { parseKeyFileAt, readKeyFile } from "../../home/key-files.js";
import { grant, type AdapterOptions } from "./grant.js";
import type { Needs } from "./needs.js";
import { runAdapter } from "./run-adapter.js";

interface NatsOptions extends AdapterOptions {
  server?: string[];
  topic?: string[];
  events?: string[];
  prefix: string;
  replicas?: number;
  monitor?: string;
  allowLossOnPowerCut?: boolean;
  allowLossAtLimits?: boolean;
  creds?: string;
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
}

const fromEnvironment = (name: string): string | undefined => process.env[name] || undefined;

/** No message quotes an address, since it may hold a password. */
function readServers(options: NatsOptions): string[] {
  const servers = options.server ?? splitNames(fromEnvironment("NATS_URL") ?? "nats://127.0.0.1:4222");
  if (servers.some((server) => server.includes("@")))
    throw new Error("A server's address must hold no login. Set NATS_USER and NATS_PASSWORD, or NATS_TOKEN.");
  const urls = servers.map((server) => (server.includes("://") ? server : `nats://${server}`).toLowerCase());
  if (urls.length === 0 || !urls.every((url) => /^(nats|tls):\/\/[^/]+\/?$/.test(url) && URL.canParse(url)))
    throw new Error("Give each server as nats://HOST:PORT or tls://HOST:PORT.");
  return urls.map((url) => url.replace(/\/$/, ""));
}

function readMonitor({ monitor }: NatsOptions): string | undefined {
  if (monitor === undefined) return undefined;
  const url = monitor.includes("://") ? monitor : `http://${monitor}`;
  if (!/^https?:\/\/[^/@]+\/?$/i.test(url) || !URL.canParse(url))
    throw new Error("Give --monitor as http://HOST:PORT or https://HOST:PORT, with no login.");
  return new URL(url).origin;
}

function readTls({ tlsCa, tlsCert, tlsKey }: NatsOptions, servers: string[]): Access["tls"] {
  if (!tlsCert !== !tlsKey) throw new Error("Give --tls-cert and --tls-key together.");
  if (!tlsCa && !tlsCert && !servers.some((server) => server.startsWith("tls:"))) return undefined;
  const [ca, cert, key] = [tlsCa, tlsCert, tlsKey].map((path) => path && readKeyFile(path, "Give a PEM file."));
  if (tlsCa && !ca?.includes("BEGIN CERTIFICATE")) throw new Error(`${tlsCa} holds no certificate. Give a PEM file.`);
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw new Error("--tls-cert and --tls-key must be a certificate and its key, in PEM.", { cause: error });
  }
  return { ca, cert, key };
}

/** Publishers choose their own topics and precedence. What the grant forbids is refused, one message at a time. */
function needsOf({ topic = [], events = [], prefix }: NatsOptions): Needs {
  const consume = [...new Set(topic)];
  const be = events.length > 0 ? [listenerOf(prefix, "*")] : [];
  const listening = be.length > 0 && { events: { be, read: ["*"] } };
  const entry = { topics: { send: consume, consume: [...consume] }, ...listening };
  // Up to 0.3.0 they could choose any, and an upgrade must not refuse them.
  const entryIfAlone = { ...entry, topics: { send: ["*"], consume }, precedence: "flash" };
  return { send: [], consume, be, precedence: "routine", entry, entryIfAlone };
}

export async function nats(options: NatsOptions): Promise<void> {
  const needs = needsOf(options);
  if (options.grant) return grant(options, needs);
  const servers = readServers(options);
  const creds = options.creds ?? fromEnvironment("NATS_CREDS");
  const access: Access = {
    servers,
    user: fromEnvironment("NATS_USER"),
    pass: fromEnvironment("NATS_PASSWORD"),
    token: fromEnvironment("NATS_TOKEN"),
    authenticator: creds ? parseKeyFileAt(creds, parseCredentials, "Give a .creds or NKey seed file.") : undefined,
    tls: readTls(options, servers),
  };
  const { topic: topics = [], events: eventTypes = [] } = options;
  const bridge = { ...options, access, monitor: readMonitor(options), topics, eventTypes };
  await runAdapter("nats", options, needs, (around) => runBridge(bridge, around));
}

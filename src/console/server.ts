import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { hostname } from "node:os";
import { extname } from "node:path";
import { decodeUtf8, WilcoError } from "../client/index.js";
import type { Log } from "../common/log.js";
import type { Failure } from "./api.js";
import { answerCall } from "./calls.js";
import { checkHost, checkOrigin, checkToken } from "./guard.js";
import { badRequest, HttpError } from "./http-error.js";
import { Station } from "./station.js";

export interface ConsoleOptions {
  address: { host: string; port: number };
  /** Names for this box, beside its addresses and its host name. */
  hostNames: string[];
  /** The gateway's admin.sock. */
  socket: string;
  /** Asked at each call, so that a token that was replaced or destroyed stops working at once. */
  token(): string | undefined;
  /** A key and its certificate. Without them the console speaks plain HTTP. */
  pem?: string;
  log: Log;
}

export interface RunningConsole {
  address: { host: string; port: number };
  close(): Promise<void>;
}

interface Content {
  type: string;
  body: string | Buffer;
}

const MAX_CONNECTIONS = 128;
const REQUEST_BYTES = 1024 * 1024;
const TIMEOUTS = { headersTimeout: 5000, requestTimeout: 30_000, connectionsCheckingInterval: 5000 };
const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".svg": "image/svg+xml",
};
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
};

/** Resolves once it listens, whether or not the gateway is running. */
export async function serveConsole(options: ConsoleOptions): Promise<RunningConsole> {
  const { host, port } = options.address;
  const files = readPage();
  const names = [host, hostname(), `${hostname()}.local`, ...options.hostNames];
  const station = new Station(options.socket, options.log);

  async function answer(request: IncomingMessage, gone: AbortSignal): Promise<Content> {
    checkHost(request, names);
    checkOrigin(request);
    const path = request.url!.split("?")[0]!;
    const file = files.get(path === "/" ? "/index.html" : path);
    if (file && (request.method === "GET" || request.method === "HEAD")) return file;
    if (!path.startsWith("/api/")) throw new HttpError(404, "not_found", "There is no such page.");
    checkToken(request, options.token());
    if (request.method !== "POST") throw new HttpError(405, "bad_method", "Use POST.");
    return json(await answerCall(station, path.slice("/api/".length), await readJson(request), gone));
  }

  const serve = (request: IncomingMessage, response: ServerResponse): void => {
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    answer(request, gone.signal).then(
      (content) => send(response, 200, content),
      (error: Error) => refuse(response, error, options.log),
    );
  };
  const { pem } = options;
  const server = pem
    ? createTlsServer({ ...TIMEOUTS, handshakeTimeout: TIMEOUTS.headersTimeout, key: pem, cert: pem }, serve)
    : createServer(TIMEOUTS, serve);
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    throw new Error(`Cannot listen on ${host}:${port} (${error.code}). Choose another address with --listen.`);
  });
  station.start();
  return {
    address: { host, port: (server.address() as AddressInfo).port },
    close: () => {
      server.close().closeAllConnections();
      return station.close();
    },
  };
}

/** Only what is read here is ever served, so no path in a request reaches the disk. */
function readPage(): Map<string, Content> {
  const folder = new URL("page/", import.meta.url);
  const files = new Map<string, Content>();
  try {
    for (const name of new Set(["index.html", "main.js", ...readdirSync(folder)])) {
      const type = TYPES[extname(name)];
      if (type) files.set(`/${name}`, { type, body: readFileSync(new URL(name, folder)) });
    }
    for (const name of ["units.js", "not-silent.js"]) {
      const shared = new URL(`../../protocol/api/${name}`, import.meta.url);
      files.set(`/${name}`, { type: TYPES[".js"]!, body: readFileSync(shared) });
    }
  } catch (error) {
    throw new Error('The console\'s page is missing. Build it with "npm run build".', { cause: error });
  }
  return files;
}

async function readJson(request: IncomingMessage): Promise<unknown> {
  const length = Number(request.headers["content-length"] ?? NaN);
  if (Number.isNaN(length)) throw new HttpError(411, "bad_request", "Give a Content-Length.");
  if (length > REQUEST_BYTES)
    throw new HttpError(413, "too_large", "The console takes up to 1 MiB at once. Use the wilco command for more.");
  try {
    return JSON.parse(decodeUtf8(Buffer.concat((await request.toArray()) as Buffer[])) ?? "");
  } catch {
    throw badRequest("The request is not JSON in UTF-8.");
  }
}

const json = (value: unknown): Content => ({ type: "application/json", body: JSON.stringify(value) });

function send(response: ServerResponse, status: number, { type, body }: Content): void {
  response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
}

function refuse(response: ServerResponse, error: Error, log: Log): void {
  const fail = (status: number, { code, message }: Failure): void => send(response, status, json({ code, message }));
  if (error instanceof HttpError) return fail(error.status, error);
  if (error instanceof WilcoError && error.code === "closed")
    return fail(503, {
      code: "no_gateway",
      message: "The gateway went away before it answered, so check whether this took effect.",
    });
  if (error instanceof WilcoError) return fail(error.code === "no_gateway" ? 503 : 409, error);
  log.warn({ err: error }, "a request failed");
  fail(500, { code: "internal", message: "The console failed. Its log says why." });
}

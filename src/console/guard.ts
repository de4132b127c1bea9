import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { HttpError } from "./http-error.js";

export const isLoopback = (host: string): boolean => /^(localhost|::1|127(\.\d{1,3}){3})$/.test(host);

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** A site that points its own name at this box is then refused. The port is free, so that tunnels work. */
export function checkHost({ headers, socket }: IncomingMessage, names: string[]): void {
  const [, address, name] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?$/.exec(headers.host?.toLowerCase() ?? "") ?? [];
  const host = address ?? name ?? "";
  const own = [socket.localAddress?.replace(/^::ffff:/, ""), ...names.map((each) => each.toLowerCase())];
  if (isLoopback(host) || (host !== "" && own.includes(host))) return;
  throw new HttpError(403, "bad_host", "This console does not go by that name. Use its address, or --allow-host.");
}

export function checkOrigin({ headers: { origin, host = "" } }: IncomingMessage): void {
  // A proxy in front may have added the TLS.
  if (origin === undefined || ["http", "https"].some((scheme) => origin === `${scheme}://${host.toLowerCase()}`))
    return;
  throw new HttpError(403, "bad_origin", "Only the console's own page may call it.");
}

export function checkToken({ headers }: IncomingMessage, token: string | undefined): void {
  if (token !== undefined && timingSafeEqual(digest(headers.authorization ?? ""), digest(`Bearer ${token}`))) return;
  throw new HttpError(401, "bad_token", 'That is not the token. "wilco console --link" prints it.');
}

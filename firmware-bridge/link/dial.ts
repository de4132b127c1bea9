import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { parseAddress } from "../settings/address.js";
import type { LinkError } from "./link-error.js";

const CONNECT_MS = 5000;
/** Finds a modem that lost power without closing the connection. */
const KEEP_ALIVE_MS = 5000;

/** Rejects with `absent`. Any later error ends in the socket's "close". */
export async function dial(address: string, signal: AbortSignal, absent: LinkError): Promise<Socket> {
  const socket = connect({
    ...parseAddress(address)!,
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: KEEP_ALIVE_MS,
  }).on("error", () => {});
  const timer = setTimeout(() => socket.destroy(new Error("timed out")), CONNECT_MS);
  try {
    await once(socket, "connect", { signal });
    return socket;
  } catch {
    socket.destroy();
    throw absent;
  } finally {
    clearTimeout(timer);
  }
}

import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { parseAddress } from "../settings/address.js";
import { LinkError } from "../link/link-error.js";
import type { OpenPort } from "./port.js";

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

export function tcpPort(address: string): OpenPort {
  const absent = new LinkError(
    "absent",
    `No modem answers at ${address}. Check that it is running, and the address and the network.`,
  );
  return async ({ lost, signal }) => {
    const socket = await dial(address, signal, absent);
    socket.on("close", () => lost(absent));
    return {
      name: `The modem at ${address}`,
      write: (bytes, taken) => void socket.write(bytes, (error) => error ?? taken()),
      onData: (hear) => void socket.on("data", hear),
      close() {
        // After a plain close the kernel would go on sending what it holds.
        if (socket.writableLength > 0 && !socket.destroyed) socket.resetAndDestroy();
        else socket.destroy();
        return Promise.resolve();
      },
    };
  };
}

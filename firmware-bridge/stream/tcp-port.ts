import { once } from "node:events";
import { connect } from "node:net";
import { parseAddress } from "../settings/address.js";
import { LinkError } from "../link/link-error.js";
import type { OpenPort } from "./port.js";

const CONNECT_MS = 5000;
/** Finds a modem that lost power without closing the connection. */
const KEEP_ALIVE_MS = 5000;

export function tcpPort(address: string): OpenPort {
  const absent = new LinkError(
    "absent",
    `No modem answers at ${address}. Check that it is running, and the address and the network.`,
  );
  return async ({ lost, signal }) => {
    const socket = connect({
      ...parseAddress(address)!,
      noDelay: true,
      keepAlive: true,
      keepAliveInitialDelay: KEEP_ALIVE_MS,
    });
    socket.on("error", () => lost(absent));
    socket.on("close", () => lost(absent));
    const timer = setTimeout(() => socket.destroy(new Error("timed out")), CONNECT_MS);
    try {
      await once(socket, "connect", { signal });
    } catch {
      socket.destroy();
      throw absent;
    } finally {
      clearTimeout(timer);
    }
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

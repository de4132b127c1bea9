import { dial } from "../link/dial.js";
import { LinkError } from "../link/link-error.js";
import type { OpenPort } from "./port.js";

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

import { once } from "node:events";
import { lstatSync, unlinkSync } from "node:fs";
import { createServer } from "node:net";
import { socketPathFault } from "../../protocol/api/socket-path.js";
import type { SessionHost } from "./session.js";
import { Allowance } from "./allowance.js";
import { Connection } from "./connection.js";

export interface SocketOptions {
  path: string;
  mode: number;
  /** Whether the methods that change the station are allowed. */
  admin: boolean;
  /** Whose own socket it is. */
  application?: string;
  host: SessionHost;
}

export interface SocketServer {
  readonly connections: number;
  close(): Promise<void>;
}

const MAX_CONNECTIONS = 1024;

/**
 * Serves JSON-RPC on a Unix socket. The caller has the home's lock, so a socket file that is already there is stale.
 */
export async function serveSocket({ path, mode, admin, application, host }: SocketOptions): Promise<SocketServer> {
  const fault = socketPathFault(path);
  if (fault) throw new Error(fault);
  removeStaleSocket(path);
  const connections = new Set<Connection>();
  const owner = application === undefined ? undefined : { name: application, allowance: new Allowance() };
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    const connection = new Connection(socket, host, admin, owner);
    connections.add(connection);
    socket.on("close", () => connections.delete(connection));
  });
  server.maxConnections = MAX_CONNECTIONS;

  // The umask sets the socket's mode. With a chmod afterwards, others could connect in between.
  const umask = process.umask(0o777 & ~mode);
  try {
    server.listen(path);
  } finally {
    process.umask(umask);
  }
  await once(server, "listening");
  // A failed accept, as when file descriptors run out, loses one connection and must not end the gateway.
  server.on("error", () => undefined);

  return {
    get connections() {
      return connections.size;
    },
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const connection of connections) connection.hangUp();
      }),
  };
}

function removeStaleSocket(path: string): void {
  const existing = lstatSync(path, { throwIfNoEntry: false });
  if (!existing) return;
  if (!existing.isSocket()) throw new Error(`${path} is in the way of the gateway's socket. Move it elsewhere.`);
  unlinkSync(path);
}

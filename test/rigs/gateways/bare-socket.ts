import { once } from "node:events";
import { createConnection } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "../system/side-by-side.js";

export const line = (method: string, params: object = {}, id: unknown = 1) =>
  `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;

/** A connection without the client, which would hide repeats and mend what a test wants to see. It reads nothing yet. */
export async function bareSocket(home: string) {
  const socket = createConnection(join(home, "wilco.sock"));
  await once(socket, "connect");
  socket.on("error", () => undefined);
  onTestFinished(() => void socket.destroy());
  return {
    socket,
    closed: new Promise((resolve) => socket.on("close", resolve)),
    // eslint-disable-next-line @typescript-eslint/no-explicit-any
    read(hear: (item: any) => void) {
      // Not readline, which would also give the half line that a killed gateway leaves.
      let rest = "";
      socket.setEncoding("utf8").on("data", (text) => {
        const lines = (rest + text).split("\n");
        rest = lines.pop()!;
        for (const each of lines) hear(JSON.parse(each));
      });
    },
  };
}

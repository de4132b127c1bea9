import { once } from "node:events";
import { createConnection, type IpcNetConnectOpts } from "node:net";
import { join } from "node:path";
import { LineSplitter } from "../../../protocol/api/lines.js";
import { onTestFinished } from "../system/side-by-side.js";
import { until } from "../system/waiting.js";

export const request = (method: string, params?: object, id: unknown = 1) =>
  JSON.stringify({ jsonrpc: "2.0", id, method, params });

export const line = (method: string, params: object = {}, id: unknown = 1) => `${request(method, params, id)}\n`;

async function open(options: IpcNetConnectOpts) {
  const socket = createConnection(options);
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  return socket.on("error", () => undefined);
}

/** A connection without the client, which would hide repeats and mend what a test wants to see. It reads nothing yet. */
export async function bareSocket(home: string) {
  const socket = await open({ path: join(home, "wilco.sock") });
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

/** A connection that reads and writes plain lines. */
export async function rawConnection(path: string) {
  const socket = await open({ path, allowHalfOpen: true });
  const splitter = new LineSplitter(Infinity);
  const lines: string[] = [];
  let looked = 0;
  socket.on("data", (chunk) => {
    splitter.push(chunk);
    for (let line = splitter.next(); line; line = splitter.next()) lines.push(line.bytes.toString());
  });
  const nextLine = async () => {
    await until(() => lines.length > looked);
    return lines[looked++]!;
  };
  const ask = async (line: string | Buffer) => {
    socket.write(line);
    socket.write("\n");
    return JSON.parse(await nextLine());
  };
  return { socket, lines, nextLine, ask };
}

import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { start } from "../system/processes.js";
import { onTestFinished } from "../system/side-by-side.js";
import { tempDir } from "../system/temp-dir.js";
import { until } from "../system/waiting.js";

const FEND = 0xc0;

/** A modem as its gateway sees it: a pty, which socat joins to the relay. */
export interface Modem {
  device: string;
  /** Everything that its gateway has written, commands and padding included. */
  bytesWritten: number;
}

/** KISS modems on one channel, which loses each data frame for each listener by seeded chance. */
export async function kissChannel(count: number, loss: number, seed: number) {
  const dir = tempDir();
  const sockets = new Set<Socket>();
  const channel = { modems: [] as Modem[], framesLost: 0 };
  const chance = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;

  function broadcast(from: Socket, frame: Buffer) {
    const isData = frame.length > 1 && (frame[0]! & 0x0f) === 0;
    for (const socket of sockets) {
      if (!isData || socket === from) continue;
      if (chance() < loss) channel.framesLost++;
      else socket.write(Buffer.concat([Buffer.of(FEND), frame, Buffer.of(FEND)]));
    }
  }

  function attach(modem: Modem, socket: Socket) {
    let unframed = Buffer.alloc(0);
    sockets.add(socket.on("error", () => undefined));
    socket.on("data", (chunk) => {
      modem.bytesWritten += chunk.length;
      unframed = Buffer.concat([unframed, chunk]);
      for (let end = unframed.indexOf(FEND); end >= 0; end = unframed.indexOf(FEND)) {
        broadcast(socket, unframed.subarray(0, end));
        unframed = unframed.subarray(end + 1);
      }
    });
  }

  for (let index = 0; index < count; index++) {
    const modem = { device: join(dir, `radio${index}`), bytesWritten: 0 };
    const path = `${modem.device}.sock`;
    const server = createServer((socket) => attach(modem, socket)).listen(path);
    onTestFinished(() => void server.close());
    await once(server, "listening");
    start("socat", [`pty,raw,echo=0,link=${modem.device}`, `unix-connect:${path}`]);
    await until(() => existsSync(modem.device) && sockets.size > index);
    channel.modems.push(modem);
  }
  return channel;
}

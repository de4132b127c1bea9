import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import type { Log } from "../adapter.js";
import { Device } from "./device.js";
import { XmlStream, type Element } from "./xml.js";

export const MAX_DEVICES = 64;
/** ATAK and WinTAK report their position as soon as they connect. */
const SETTLE_IN_MS = 2000;
const UNFINISHED_MS = 60_000;
const KEEP_ALIVE_MS = 15_000;
const EVENTS_A_TURN = 16;

export interface Handlers {
  joined(device: Device): void;
  heard(device: Device, event: Element): void;
  /** What could not be written to it before may be now. */
  ready(): void;
}

/** The TCP port. A fault in a stream ends that connection alone, since there is no telling where the next event starts. */
export class Server {
  private readonly server = createServer({
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: KEEP_ALIVE_MS,
    allowHalfOpen: true,
  });

  constructor(
    private readonly devices: Set<Device>,
    private readonly handlers: Handlers,
    private readonly log: Log,
  ) {
    this.server.maxConnections = MAX_DEVICES;
    this.server.on("connection", (socket) => void this.serve(socket));
    this.server.on("drop", () => log.warn({}, `a TAK client was turned away, because ${MAX_DEVICES} are connected`));
  }

  async listen(host: string, port: number): Promise<AddressInfo> {
    await once(this.server.listen(port, host), "listening");
    this.server.on("error", ({ message }) => this.log.warn({ reason: message }, "a TAK client could not connect"));
    return this.server.address() as AddressInfo;
  }

  close(): void {
    this.server.close();
    for (const device of this.devices) device.drop("the adapter is stopping");
  }

  private async serve(socket: Socket): Promise<void> {
    const device = new Device(socket);
    const client = `${socket.remoteAddress}:${socket.remotePort}`;
    const settling = setTimeout(() => {
      device.settledIn = true;
      this.handlers.ready();
    }, SETTLE_IN_MS);
    socket.on("drain", () => this.handlers.ready());
    socket.on("error", ({ message }) => this.log.warn({ client, reason: message }, "a TAK client was dropped"));
    socket.on("close", () => {
      clearTimeout(settling);
      this.devices.delete(device);
      this.log.info({ client }, "a TAK client left");
    });
    this.devices.add(device);
    this.log.info({ client }, "a TAK client connected");
    this.handlers.joined(device);
    await this.read(socket, device).then(
      () => socket.end(),
      ({ message }: Error) => device.drop(message),
    );
  }

  private async read(socket: Socket, device: Device): Promise<void> {
    const stream = new XmlStream();
    let unfinished: NodeJS.Timeout | undefined;
    let count = 0;
    try {
      for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
        for (const event of stream.read(chunk as Buffer)) {
          unfinished = void clearTimeout(unfinished);
          this.handlers.heard(device, event);
          // One client's flood must leave time for the others' pings.
          if (++count % EVENTS_A_TURN === 0) await new Promise(setImmediate);
        }
        if (stream.midDocument)
          unfinished ??= setTimeout(() => device.drop("an event was never finished"), UNFINISHED_MS);
      }
      if (stream.midDocument) throw new Error("it hung up in the middle of an event");
    } finally {
      clearTimeout(unfinished);
    }
  }
}

import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { onTestFinished } from "../system/side-by-side.js";

const u16 = (value: number) => [value >> 8, value & 0xff];

export const sisMessage = (type: number, ...body: number[]) =>
  Buffer.from([0x90, 0xeb, 0x00, ...u16(body.length + 1), type, ...body]);

/**
 * A STANAG 5066 server as its one client sees it. It shares no code with the driver. Servers that are given the same
 * `subnet` carry data to each other at once.
 */
export class FakeSisServer {
  toClient: (bytes: Uint8Array) => void = () => {};
  mtu = 2048;
  /** The reason that it gives for rejecting a bind. */
  rejectBind: number | undefined;
  /** Adds the two block counts in every mode, as Rockwell Collins servers up to 2.1 do. */
  rockwell = false;
  /** It takes every keep-alive for a question, answers included, but sends none within 120 s of its last. */
  keepAliveGapMs = 120_000;
  answersAfterMs = 0;
  /** A frame's time to live becomes a time of day, which the receiving server compares with its own clock. */
  clockAheadMs = 0;
  /** While the channel is busy, frames wait until they expire, whether or not their client is still there. */
  channelBusyUntilMs = -Infinity;
  readonly sentAtMs: number[] = [];
  /** Accepts the connection, and then says nothing. */
  hung = false;
  sap: number | undefined;
  /** Every message from the client, whole. */
  readonly received: Buffer[] = [];
  /** Data that the client should not have sent: unbound, too long, or while the flow was off. */
  violations = 0;
  private keepAliveAtMs = -Infinity;
  private flowing = true;
  private held = Buffer.alloc(0);

  /** `node` is the last number of its address, 1.0.0.N. */
  constructor(
    readonly node = 1,
    private readonly subnet: FakeSisServer[] = [],
  ) {
    subnet.push(this);
  }

  ofType(type: number) {
    return this.received.filter((message) => message[5] === type);
  }

  /** The data of each request, in hex. */
  get data() {
    return this.ofType(20).map((message) => message.subarray(17).toString("hex"));
  }

  say(type: number, ...body: number[]) {
    if (!this.hung) this.toClient(sisMessage(type, ...body));
  }

  keepAlive() {
    if (performance.now() - this.keepAliveAtMs < this.keepAliveGapMs) return;
    this.keepAliveAtMs = performance.now();
    this.say(17);
  }

  flow(on: boolean) {
    this.flowing = on;
    this.say(on ? 15 : 16);
  }

  unbind(reason: number) {
    this.sap = undefined;
    this.say(5, reason);
  }

  disconnected() {
    [this.sap, this.flowing, this.held] = [undefined, true, Buffer.alloc(0)];
  }

  indicate(data: Uint8Array, mode = 2, from = 9) {
    if (this.sap === undefined) return;
    const header = [this.sap, 0xe1, 0, 0, this.node, (mode << 4) | this.sap, 0xe1, 0, 0, from, ...u16(data.length)];
    this.say(21, ...header, ...(this.rockwell ? [0, 0, 0, 0] : []), ...data);
  }

  fromClient(bytes: Uint8Array) {
    this.held = Buffer.concat([this.held, bytes]);
    while (this.held.length >= 5 && this.held.length >= 5 + this.held.readUInt16BE(3)) {
      const message = this.held.subarray(0, 5 + this.held.readUInt16BE(3));
      this.held = this.held.subarray(message.length);
      if (message.readUIntBE(0, 3) !== 0x90eb00) throw new Error(`Out of step: ${message.toString("hex")}`);
      this.received.push(message);
      this.obey(message[5]!, message.subarray(6));
    }
  }

  private obey(type: number, body: Buffer) {
    if (type === 1) this.bind(body[0]! >> 4);
    if (type === 2) this.sap = undefined;
    if (type === 17) setTimeout(() => this.keepAlive(), this.answersAfterMs);
    if (type === 20) this.carry(body);
  }

  private bind(sap: number) {
    const reason = this.sap === undefined ? this.rejectBind : 3;
    if (reason !== undefined) return this.say(4, reason);
    this.sap = sap;
    this.say(3, sap << 4, ...u16(this.mtu));
  }

  private carry(request: Buffer) {
    const data = request.subarray(11);
    if (this.sap === undefined || !this.flowing || data.length > this.mtu) return void this.violations++;
    const [sap, isGroup, node, mode] = [request[0]! & 0x0f, request[1]! & 0x10, request[4], request[5]! >> 4];
    const diesAtMs = performance.now() + 2000 * (request.readUIntBE(6, 3) & 0xfffff);
    const transmit = () => {
      if (performance.now() > diesAtMs) return;
      this.sentAtMs.push(performance.now());
      for (const other of this.subnet) {
        const isAlive = performance.now() + other.clockAheadMs - this.clockAheadMs + 1000 < diesAtMs;
        if (other !== this && other.sap === sap && (isGroup || other.node === node) && isAlive)
          other.indicate(data, mode, this.node);
      }
    };
    const waitMs = this.channelBusyUntilMs - performance.now();
    if (waitMs > 0) setTimeout(transmit, waitMs);
    else transmit();
  }
}

/** Puts the server on loopback. It writes in pieces that have nothing to do with where messages end. */
export async function serve(fake: FakeSisServer) {
  let client: Socket | undefined;
  const server = createServer({ noDelay: true }, (socket) => {
    client?.destroy();
    fake.disconnected();
    client = socket.on("error", () => undefined).on("data", (bytes) => fake.fromClient(bytes));
    let waiting = Buffer.alloc(0);
    const dribble = () => {
      socket.write(waiting.subarray(0, 37));
      waiting = waiting.subarray(37);
      if (waiting.length > 0) setImmediate(dribble);
    };
    fake.toClient = (bytes) => {
      if (waiting.length === 0) setImmediate(dribble);
      waiting = Buffer.concat([waiting, bytes]);
    };
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const stop = () => {
    client?.destroy();
    fake.disconnected();
    return new Promise<void>((resolve) => server.close(() => resolve()));
  };
  onTestFinished(stop);
  return { tcp: `127.0.0.1:${port}`, stop, start: () => once(server.listen(port, "127.0.0.1"), "listening") };
}

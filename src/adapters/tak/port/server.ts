import { once } from "node:events";
import { createServer, type AddressInfo, type Server as NetServer, type Socket } from "node:net";
import type { Log } from "../../../common/log.js";
import type { Bridge } from "../bridge.js";
import type { Enrolled } from "../claims.js";
import { attribute } from "../codec/xml.js";
import { PING } from "../cot.js";
import { Device } from "../device.js";
import type { Gate } from "../tls/gate.js";
import { Reader } from "./reader.js";
import { Writer } from "./writer.js";

const MAX_DEVICES = 64;
/** Strangers who never finish a handshake must not take the devices' places. */
const MAX_SOCKETS = 512;
/** ATAK and WinTAK report their position as soon as they connect. */
const SETTLE_IN_MS = 2000;
/** By then a device has said who it is. */
const GREET_AFTER_MS = 250;
const LAST_WORDS_MS = 1000;
const MAX_REASON_CHARACTERS = 120;
const OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 15_000, allowHalfOpen: true };

/** The port. A fault in a stream ends that connection alone, since there is no telling where the next event starts. */
export class Server {
  private readonly server: NetServer;
  private readonly sockets = new Set<Socket>();
  /** A connection counts until its last event has been dealt with. */
  private readonly readers = new Map<Device, Reader>();

  /** Without a gate it speaks plain TCP. */
  constructor(
    private readonly bridge: Bridge,
    gate: Gate | undefined,
    private readonly log: Log,
  ) {
    this.server =
      gate?.createServer(OPTIONS, (socket, enrolled) => this.serve(socket, enrolled)) ??
      createServer(OPTIONS, (socket) => this.serve(socket));
    this.server.maxConnections = MAX_SOCKETS;
    this.server.on("connection", (socket) => this.sockets.add(socket.on("close", () => this.sockets.delete(socket))));
    gate?.onChange(() => {
      for (const [device, reader] of this.readers) {
        if (gate.admits(device.enrolled!)) continue;
        bridge.site.devices.delete(device);
        reader.abandon("its certificate was revoked");
      }
    });
  }

  async listen(host: string, port: number): Promise<AddressInfo> {
    await once(this.server.listen(port, host), "listening");
    this.server.on("error", ({ message }) => this.log.warn({ reason: message }, "a TAK client could not connect"));
    return this.server.address() as AddressInfo;
  }

  /** Resolves once all that was read has been dealt with. */
  async close(): Promise<void> {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
    await Promise.all([...this.readers.values()].map(({ finished }) => finished));
  }

  private serve(socket: Socket, enrolled?: Enrolled): void {
    const who = { client: `${socket.remoteAddress}:${socket.remotePort}`, device: enrolled?.name };
    const dropped = (reason: string): void => this.log.warn({ ...who, reason }, "a TAK client was dropped");
    socket.on("error", ({ message }) => dropped(message));
    if (this.readers.size >= MAX_DEVICES) return void socket.destroy(new Error(`${MAX_DEVICES} are connected`));
    const { bridge } = this;
    const leave = (): void => void bridge.site.devices.delete(device);
    const writer = new Writer(socket, (reason) => {
      if (reason) this.log.warn({ ...who, reason }, "a TAK client is sent nothing more, and is still heard");
      leave();
    });
    const device = new Device(writer, enrolled);
    const reader = new Reader(socket, (event) => {
      bridge.heard(device, event);
      if (device.contact || attribute(event, "type") === PING) writer.release();
    });
    const greeting = setTimeout(() => bridge.joined(device), GREET_AFTER_MS);
    const settling = setTimeout(() => {
      device.settledIn = true;
      bridge.catchUp(device);
    }, SETTLE_IN_MS);
    socket.on("drain", () => bridge.ready());
    socket.on("data", (chunk) => writer.heardFrom(chunk.length));
    socket
      .on("end", () => writer.ended())
      .on("end", leave)
      .on("close", leave);
    bridge.site.devices.add(device);
    this.readers.set(device, reader);
    this.log.info(who, "a TAK client connected");
    void reader.finished.then((fault) => {
      for (const timer of [greeting, settling]) clearTimeout(timer);
      const reason = fault?.slice(0, MAX_REASON_CHARACTERS).toWellFormed();
      if (reason) dropped(reason);
      if (reason && bridge.site.devices.has(device))
        void device.tell(`Not sent, and the connection is closed: ${reason}`);
      leave();
      this.readers.delete(device);
      socket.end();
      setTimeout(() => socket.destroy(), LAST_WORDS_MS).unref();
      this.log.info(who, "a TAK client left");
    });
  }
}

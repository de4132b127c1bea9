import { createSocket, type Socket } from "node:dgram";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { isIPv4 } from "node:net";
import { formatAddress, type Address } from "../settings/address.js";
import { LinkError } from "../link/link-error.js";
import type { Attempt, Connection } from "../link/reconnector.js";

/** Holds a window of datagrams while the gateway waits for its disk. The kernel may grant less. */
const BUFFER_BYTES = 4 * 1024 * 1024;
const MAPPED_IPV4 = /^::ffff:(?=[\d.]+$)/;

/** One bound socket. Addresses given to it are numeric, and IPv4 ones look the same on a dual-stack socket. */
export class UdpSocket implements Connection {
  private closing: Promise<void> | undefined;

  private constructor(
    readonly socket: Socket,
    /** The families that it can send to. */
    readonly families: number[],
  ) {}

  /** Rejects with a LinkError. */
  static async open({ host, port }: Address, { lost }: Attempt): Promise<UdpSocket> {
    const listen = formatAddress({ host, port });
    let socket: Socket | undefined;
    try {
      const found = await lookup(host, { all: true });
      const { address, family } = found.find((entry) => entry.family === 4) ?? found[0]!;
      // Node's own lookup defers every send, which could put a datagram after the start of a silence.
      socket = createSocket({
        type: family === 6 ? "udp6" : "udp4",
        lookup: (numeric, _options, answer) => answer(null, numeric, family),
      });
      const listening = once(socket, "listening");
      socket.bind({ address, port, exclusive: true });
      await listening;
      socket.on("error", (error) => lost(explain(listen, error)));
      enlargeBuffers(socket);
      return new UdpSocket(socket, address === "::" ? [4, 6] : [family]);
    } catch (error) {
      socket?.close();
      throw explain(listen, error as Error);
    }
  }

  get isSending(): boolean {
    return !this.closing && this.socket.getSendQueueCount() > 0;
  }

  onDatagram(hear: (bytes: Uint8Array, from: string) => void): void {
    let latest = { address: "", port: 0, from: "" };
    this.socket.on("message", (bytes, { address, port }) => {
      if (address !== latest.address || port !== latest.port)
        latest = { address, port, from: formatAddress({ host: address.replace(MAPPED_IPV4, ""), port }) };
      hear(bytes, latest.from);
    });
  }

  /** What cannot be sent is dropped, as the network would drop it. Returns whether the socket took the frames. */
  send(frames: Uint8Array[], { host, port }: Address): boolean {
    if (this.closing || this.socket.getSendQueueSize() > BUFFER_BYTES) return false;
    const target = this.families.length > 1 && isIPv4(host) ? `::ffff:${host}` : host;
    for (const frame of frames) this.socket.send(frame, port, target);
    return true;
  }

  close(): Promise<void> {
    return (this.closing ??= new Promise((resolve) => this.socket.close(resolve)));
  }
}

function enlargeBuffers(socket: Socket): void {
  try {
    socket.setRecvBufferSize(BUFFER_BYTES);
    socket.setSendBufferSize(BUFFER_BYTES);
  } catch {
    // Linux grants what it can. Other systems refuse, and keep their default.
  }
}

function explain(listen: string, { code, message }: NodeJS.ErrnoException): LinkError {
  switch (code) {
    case "EADDRINUSE":
      return new LinkError(
        "busy",
        `UDP port ${listen} is in use by another program. Stop that program, or choose another port.`,
      );
    case "EADDRNOTAVAIL":
    case "ENOTFOUND":
    case "EAI_AGAIN":
      return new LinkError(
        "absent",
        `This box does not have the address ${listen}. Check the network cable, or change listen.`,
      );
    case "EACCES":
      return new LinkError("denied", `This user may not listen on ${listen}. Choose a port from 1024 up.`);
    default:
      return new LinkError(
        "other",
        `Cannot listen on ${listen} (${code ?? message}). Check the network, or change listen.`,
      );
  }
}

import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import { networkInterfaces } from "node:os";
import { formatAddress, type Address } from "../settings/address.js";
import { LinkError } from "../link/link-error.js";
import type { UdpSocket } from "./udp-socket.js";

const WILDCARDS = ["0.0.0.0", "::"];

/**
 * Hears a multicast group on a port that several gateways on one box can share. The link's main socket does all the
 * sending, so that answers come back to it.
 */
export class MulticastGroup {
  private listener: Socket | undefined;

  constructor(
    readonly address: Address,
    private readonly hear: (bytes: Uint8Array, from: string) => void,
  ) {}

  /** On the interface that the group names, else the one that `main` is bound to. Rejects with a LinkError. */
  async join({ socket: main }: UdpSocket): Promise<void> {
    if (this.listener) return;
    const own = main.address();
    const [group, zone] = this.address.host.split("%") as [string, string?];
    const networkInterface = zone === undefined ? own.address : `::%${zone}`;
    const listener = createSocket({ type: zone === undefined ? "udp4" : "udp6", reuseAddr: true });
    this.listener = listener;
    try {
      const listening = once(listener, "listening");
      listener.bind({ address: this.address.host, port: this.address.port, exclusive: true });
      await listening;
      listener.addMembership(group, networkInterface);
      main.setMulticastInterface(networkInterface);
    } catch (error) {
      this.leave();
      const { code, message } = error as NodeJS.ErrnoException;
      const advice = zone === undefined ? "Put that network's own address in listen" : `Check that ${zone} is up`;
      throw new LinkError(
        "absent",
        `Cannot join the multicast group ${formatAddress(this.address)} (${code ?? message}). ${advice}, or change multicast.`,
        { cause: error },
      );
    }
    // A failed read loses one datagram, as the network might.
    listener.on("error", () => undefined);
    listener.on("message", (bytes, { address: host, port }) => {
      if (port !== own.port || !isOwn(host, own.address)) this.hear(bytes, formatAddress({ host, port }));
    });
  }

  leave(): void {
    this.listener?.close();
    this.listener = undefined;
  }
}

/** The kernel gives a sender its own datagrams back. */
function isOwn(sender: string, bound: string): boolean {
  if (!WILDCARDS.includes(bound)) return sender === bound;
  const [host] = sender.split("%");
  return Object.values(networkInterfaces()).some((all) => all?.some(({ address }) => address === host));
}

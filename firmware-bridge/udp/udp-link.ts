import { setTimeout as sleep } from "node:timers/promises";
import type { LinkTraits } from "../../protocol/airtime.js";
import type { LinkEvent } from "../../protocol/link-event.js";
import { LinkError } from "../link/link-error.js";
import type { Link } from "../link/link.js";
import { Reconnector, type Attempt } from "../link/reconnector.js";
import { parseAddress, type Address } from "../settings/address.js";
import { MulticastGroup } from "./multicast-group.js";
import { Peer } from "./peer.js";
import { localAddress, type UdpSettings } from "./udp-settings.js";
import { UdpSocket } from "./udp-socket.js";

/** How long the link waits for its peers' names before it comes up without them. */
const FIRST_LOOKUP_MS = 500;
const DRAIN_MS = 200;

/** One frame a datagram. */
export class UdpLink implements Link {
  private readonly sockets: Reconnector<UdpSocket>;
  private readonly peers: Peer[];
  private readonly group: MulticastGroup | undefined;
  private report: (event: LinkEvent) => void = () => {};
  private silent = false;

  constructor(settings: UdpSettings, traits: LinkTraits, warn: (text: string) => void) {
    const group = settings.multicast === undefined ? undefined : parseAddress(settings.multicast)!;
    this.group = group && new MulticastGroup(group, (bytes, from) => this.report({ kind: "frame", bytes, from }));
    this.peers = settings.peers.map((peer) => new Peer(peer, warn));
    this.sockets = new Reconnector({
      open: (attempt) => this.open(localAddress(settings), attempt),
      up: (socket) => {
        this.report({ kind: "up", traits });
        socket.onDatagram((bytes, from) => this.report({ kind: "frame", bytes, from }));
      },
      down: (reason, fault) => {
        this.group?.leave();
        this.report({ kind: "down", reason, fault });
      },
    });
  }

  start(report: (event: LinkEvent) => void): void {
    this.report = report;
    this.sockets.start();
  }

  transmit(frames: Uint8Array[], to?: string, sent?: () => void): void {
    const socket = this.sockets.current;
    if (!socket || this.silent) return;
    if (to === undefined) for (const peer of this.peers) void peer.refresh(socket.families);
    const addresses =
      to === undefined ? [this.group?.address, ...this.peers.map(({ address }) => address)] : [parseAddress(to)];
    if (addresses.filter((address) => address && socket.send(frames, address)).length > 0) sent?.();
  }

  async silence(on: boolean): Promise<void> {
    this.silent = on;
    const socket = this.sockets.current;
    if (!socket) return;
    if (!on) for (const peer of this.peers) void peer.refresh(socket.families);
    if (!on) await this.group?.join(socket).catch((error: LinkError) => this.sockets.drop(error));
    if (!on || !socket.isSending) return;
    await sleep(DRAIN_MS);
    if (!this.silent || !socket.isSending) return;
    this.sockets.drop(new LinkError("stalled", "The network stopped taking datagrams. Check the interface."));
    await socket.close();
  }

  async close(): Promise<void> {
    this.report = () => {};
    await this.sockets.close();
    this.group?.leave();
  }

  private async open(local: Address, attempt: Attempt): Promise<UdpSocket> {
    const socket = await UdpSocket.open(local, attempt);
    // A query to the name server is an emission too, and so is joining a group.
    if (this.silent) return socket;
    await this.group?.join(socket).catch(async (error: Error) => {
      await socket.close();
      throw error;
    });
    const lookups = Promise.all(this.peers.map((peer) => peer.refresh(socket.families)));
    await Promise.race([lookups, sleep(FIRST_LOOKUP_MS, undefined, { ref: false })]);
    return socket;
  }
}

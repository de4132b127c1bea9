import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { parseAddress, type Address } from "../settings/address.js";

const LOOK_AGAIN_MS = { found: 60_000, missing: 2000 };

/** A configured peer. Its name is looked up in the background, so that a slow name server never delays a frame. */
export class Peer {
  /** The last that was found: a name server that goes away does not take the peer with it. */
  address: Address | undefined;
  private readonly configured: Address;
  private staleAtMs = 0;
  private warned = false;

  constructor(
    text: string,
    private readonly warn: (text: string) => void,
  ) {
    this.configured = parseAddress(text)!;
    if (!isIP(this.configured.host)) return;
    this.address = this.configured;
    this.staleAtMs = Infinity;
  }

  /** Looks the name up if that is due. Never rejects. */
  async refresh(families: number[]): Promise<void> {
    if (performance.now() < this.staleAtMs) return;
    this.staleAtMs = Infinity;
    const { host, port } = this.configured;
    const all = await lookup(host, { all: true }).catch(() => []);
    // IPv4 first, as for the address that a station listens on.
    const [found] = all.filter(({ family }) => families.includes(family)).sort((a, b) => a.family - b.family);
    this.staleAtMs = performance.now() + (found ? LOOK_AGAIN_MS.found : LOOK_AGAIN_MS.missing);
    if (found) this.address = { host: found.address, port };
    else if (!this.warned) this.warn(`No address was found for the peer ${host}. Check the name and the name server.`);
    this.warned = !found;
  }
}

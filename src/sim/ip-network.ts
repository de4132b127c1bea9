import type { LinkTraits } from "../../protocol/airtime.js";
import type { Clock } from "../gateway/clock.js";
import { Medium, Port, type Impairments, type SentFrame } from "./medium.js";
import type { SeededRandom } from "./seeded-random.js";

export interface IpConditions extends Partial<Impairments> {
  /** One way. */
  delayMs?: number;
  /** The chance that a datagram is held up by as much as `reorderMs`, so that others pass it. */
  reordering?: number;
  reorderMs?: number;
  /** Of each box's way out, where that is not what its traits claim. */
  pathBitRate?: number;
  /** Datagrams that would wait longer than this for their way out are dropped. */
  bufferMs?: number;
  /** Each box's configured peers. A box that is not listed has every other as a peer. */
  peers?: Record<string, string[]>;
}

class Host extends Port {
  /** When all that it has sent so far will have left. */
  freeAtMs = 0;

  constructor(
    label: string,
    traits: LinkTraits,
    protected readonly send: (frame: Uint8Array, to: string | undefined) => void,
  ) {
    super(label, traits);
  }

  protected emptied(): Promise<void> {
    return Promise.resolve();
  }
}

/** Datagrams between boxes, full duplex. A box's address is its label. */
export class IpNetwork extends Medium<Host> {
  delayMs: number;
  reordering: number;

  constructor(
    traits: LinkTraits,
    private readonly conditions: IpConditions,
    clock: Clock,
    random: SeededRandom,
  ) {
    super(traits, conditions, clock, random);
    this.delayMs = conditions.delayMs ?? 5;
    this.reordering = conditions.reordering ?? 0;
  }

  protected newPort(label: string): Host {
    const host: Host = new Host(label, this.traits, (bytes, to) => {
      const addresses = to === undefined ? (this.conditions.peers?.[label] ?? this.ports.keys()) : [to];
      for (const address of addresses) if (address !== label) this.route(host, bytes, address);
    });
    return host;
  }

  protected handOver(to: Host, { bytes, from }: SentFrame): void {
    to.report({ kind: "frame", bytes: Buffer.from(bytes), from });
  }

  private route(from: Host, bytes: Uint8Array, address: string): void {
    const { pathBitRate = this.traits.bitRate, bufferMs = 250, reorderMs = 200 } = this.conditions;
    const nowMs = this.clock.nowMs();
    const frame = { atMs: nowMs, from: from.label, bytes };
    const to = this.ports.get(address);
    this.noteSent(from, frame);
    if (from.freeAtMs > nowMs + bufferMs) return void (to && to.counters.lost++);
    const sendingMs = ((bytes.length + this.traits.framingBytes) * 8000) / pathBitRate;
    from.freeAtMs = Math.max(from.freeAtMs, nowMs) + sendingMs;
    from.counters.airtimeMs += sendingMs;
    if (!to || !this.reaches(from.label, address)) return;
    const heldUpMs = this.random.chance(this.reordering) ? this.random.between(0, reorderMs) : 0;
    this.clock.alarm(from.freeAtMs + this.delayMs + heldUpMs, () => this.arrive(to, frame));
  }
}

import { createSecretKey, type KeyObject } from "node:crypto";
import type { Fill } from "../../../protocol/fill.js";
import {
  GENERATIONS,
  openHop,
  readHopHeader,
  sealHop,
  WIRE_VERSION,
  type HopHeader,
} from "../../../protocol/hop-seal.js";
import { everyoneKey, hopKey, pairKey, privateKey, publicKey } from "../../../protocol/keys.js";
import type { ParcelKeys } from "../../../protocol/parcel.js";
import type { Member } from "../../../protocol/roster.js";

/** `generation` is the whole number, where the header has only its low bits. */
export type Unsealed = { header: HopHeader; plain: Uint8Array; generation: number } | "damaged" | "foreign";

/** This station's keys. Those that need a curve operation are made when first used. */
export class Keyring implements ParcelKeys {
  readonly net: Uint8Array;
  readonly self: number;
  private fill!: Fill;
  private members!: Map<number, Member>;
  /** By generation, the latest first. */
  private netKeys!: Map<number, { key: Uint8Array; hop: KeyObject }>;
  private readonly pairs = new Map<string, Uint8Array>();
  private sealKey?: KeyObject;
  private signingKey?: KeyObject;

  constructor(fill: Fill) {
    this.net = fill.roster.net;
    this.self = fill.station;
    this.adopt(fill);
  }

  get generation(): number {
    return this.fill.roster.keyGeneration;
  }

  get signSecret(): KeyObject {
    return (this.signingKey ??= privateKey("ed25519", this.fill.signSecret));
  }

  adopt(fill: Fill): void {
    this.fill = fill;
    this.members = new Map(fill.roster.members.map((member) => [member.number, member]));
    const keys = [...fill.pastKeys, { generation: this.generation, key: fill.netKey }].reverse();
    this.netKeys = new Map(
      keys.map(({ generation, key }) => [generation, { key, hop: createSecretKey(hopKey(key, this.net)) }]),
    );
    this.pairs.clear();
  }

  holds(generation: number): boolean {
    return this.netKeys.has(generation);
  }

  sealHop(plain: Uint8Array, counter: bigint, generation = this.generation): Uint8Array {
    return sealHop(
      this.netKeys.get(generation)!.hop,
      { version: WIRE_VERSION, generation, station: this.self, counter },
      plain,
    );
  }

  /** Tries the present key and the past ones. What a past key opens may come from a removed station. */
  openHop(sealed: Uint8Array): Unsealed {
    const header = readHopHeader(sealed);
    if (!header) return "damaged";
    if (header.version !== WIRE_VERSION || !this.members.has(header.station)) return "foreign";
    for (const [generation, { hop }] of this.netKeys) {
      const plain = generation % GENERATIONS === header.generation ? openHop(hop, sealed) : undefined;
      if (plain) return { header, plain, generation };
    }
    return header.generation === this.generation % GENERATIONS ? "damaged" : "foreign";
  }

  pair(from: number, to: number): Uint8Array | undefined {
    const name = `${from}>${to}`;
    const other = this.pairs.has(name) ? undefined : this.members.get(from === this.self ? to : from);
    if (other) {
      this.sealKey ??= privateKey("x25519", this.fill.sealSecret);
      this.pairs.set(name, pairKey(this.sealKey, other.sealKey, this.net, from, to));
    }
    return this.pairs.get(name);
  }

  everyone(generation: number): Uint8Array | undefined {
    const netKey = this.netKeys.get(generation)?.key;
    return netKey && everyoneKey(netKey, this.net);
  }

  signKey(station: number): KeyObject | undefined {
    const member = this.members.get(station);
    return member && publicKey("ed25519", member.signKey);
  }
}

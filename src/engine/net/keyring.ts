import { createSecretKey, type KeyObject } from "node:crypto";
import type { Fill } from "../../../protocol/fill.js";
import { everyoneKey, hopKey, pairKey, privateKey, publicKey } from "../../../protocol/keys.js";
import type { ParcelKeys } from "../../../protocol/parcel.js";
import type { Member } from "../../../protocol/roster.js";

/** This station's keys. Those that need a curve operation are made when first used. */
export class Keyring implements ParcelKeys {
  readonly net: Uint8Array;
  readonly self: number;
  readonly generation: number;
  readonly hop: KeyObject;
  private readonly pairs = new Map<string, Uint8Array>();
  private sealKey?: KeyObject;
  private signingKey?: KeyObject;

  constructor(private readonly fill: Fill) {
    this.net = fill.roster.net;
    this.self = fill.station;
    this.generation = fill.roster.keyGeneration;
    this.hop = createSecretKey(hopKey(fill.netKey, this.net));
  }

  get signSecret(): KeyObject {
    return (this.signingKey ??= privateKey("ed25519", this.fill.signSecret));
  }

  pair(from: number, to: number): Uint8Array | undefined {
    const name = `${from}>${to}`;
    const other = this.pairs.has(name) ? undefined : this.member(from === this.self ? to : from);
    if (other) {
      this.sealKey ??= privateKey("x25519", this.fill.sealSecret);
      this.pairs.set(name, pairKey(this.sealKey, other.sealKey, this.net, from, to));
    }
    return this.pairs.get(name);
  }

  everyone(generation: number): Uint8Array | undefined {
    return generation === this.generation ? everyoneKey(this.fill.netKey, this.net) : undefined;
  }

  signKey(station: number): KeyObject | undefined {
    const member = this.member(station);
    return member && publicKey("ed25519", member.signKey);
  }

  private member(station: number): Member | undefined {
    return this.fill.roster.members.find(({ number }) => number === station);
  }
}

import { createHash } from "node:crypto";
import type { Random } from "../engine/base/index.js";

/** Repeatable chance (the sfc32 generator). Never for real keys. */
export class SeededRandom implements Random {
  private readonly state: Int32Array;

  constructor(private readonly seed: number | string) {
    const digest = createHash("sha256").update(String(seed)).digest();
    this.state = Int32Array.from([0, 4, 8, 12], (at) => digest.readInt32LE(at));
  }

  /** An independent sequence, so that drawing more in one part of a simulation changes no other. */
  fork(label: string): SeededRandom {
    return new SeededRandom(`${this.seed}/${label}`);
  }

  fraction(): number {
    return this.word() / 2 ** 32;
  }

  bytes(length: number): Uint8Array {
    const bytes = Buffer.alloc(Math.ceil(length / 4) * 4);
    for (let at = 0; at < bytes.length; at += 4) bytes.writeUInt32LE(this.word(), at);
    return bytes.subarray(0, length);
  }

  chance(probability: number): boolean {
    return probability > 0 && this.fraction() < probability;
  }

  between(low: number, high: number): number {
    return low + this.fraction() * (high - low);
  }

  /** Both ends included. */
  integer(low: number, high: number): number {
    return Math.floor(this.between(low, high + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.integer(0, choices.length - 1)]!;
  }

  /** The wait for something that is as likely at any moment as at any other. */
  exponential(mean: number): number {
    return -mean * Math.log(1 - this.fraction());
  }

  private word(): number {
    const state = this.state;
    const b = state[1]!;
    const c = state[2]!;
    const word = (state[0]! + b + state[3]!++) | 0;
    state[0] = b ^ (b >>> 9);
    state[1] = c + (c << 3);
    state[2] = ((c << 21) | (c >>> 11)) + word;
    return word >>> 0;
  }
}

import { MOST_BLOCK_BYTES } from "./modes.js";

// On the data port: a big-endian length of 16 bits, and that many bytes. From the modem, they begin with a tag.

const LENGTH_BYTES = 2;
const HEAD_BYTES = LENGTH_BYTES + 3;
const TAGS = ["FEC", "ERR", "IDF", "ARQ"];

export function encodeData(bytes: Uint8Array): Uint8Array {
  return Buffer.concat([Uint8Array.of(bytes.length >> 8, bytes.length), bytes]);
}

/** Cuts what comes from the data port into messages. */
export class DataStream {
  private held = Buffer.alloc(0);
  private heardAtMs = 0;

  get unfinishedBytes(): number {
    return this.held.length;
  }

  dropOlderThan(ms: number): void {
    if (performance.now() - this.heardAtMs > ms) this.held = Buffer.alloc(0);
  }

  /** Returns how many bytes began no message. */
  push(bytes: Uint8Array, take: (tag: string, data: Uint8Array) => void): number {
    let noise = 0;
    let held = Buffer.concat([this.held, bytes]);
    while (held.length >= HEAD_BYTES) {
      const end = LENGTH_BYTES + held.readUInt16BE(0);
      const tag = held.toString("latin1", LENGTH_BYTES, HEAD_BYTES);
      const isMessage = TAGS.includes(tag) && end >= HEAD_BYTES && end <= HEAD_BYTES + MOST_BLOCK_BYTES;
      if (isMessage && held.length < end) break;
      if (isMessage) take(tag, held.subarray(HEAD_BYTES, end));
      else noise++;
      held = held.subarray(isMessage ? end : 1);
    }
    this.held = held;
    this.heardAtMs = performance.now();
    return noise;
  }
}

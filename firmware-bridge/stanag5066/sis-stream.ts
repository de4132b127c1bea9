const SYNC = Buffer.of(0x90, 0xeb, 0x00);
const HEADER_BYTES = SYNC.length + 2;

/** One message of the Subnetwork Interface Sublayer (SIS), as it goes over TCP. */
export function encodeSis(type: number, ...body: Uint8Array[]): Buffer {
  const message = Buffer.concat([SYNC, Buffer.of(0, 0, type), ...body]);
  message.writeUInt16BE(message.length - HEADER_BYTES, SYNC.length);
  return message;
}

/** Cuts what a server sends into messages. After bytes that are none, it looks for the next sync pattern. */
export class SisStream {
  private held = Buffer.alloc(0);

  get unfinishedBytes(): number {
    return this.held.length;
  }

  /** Returns how many bytes were part of no message. `take` must copy what it keeps. */
  push(bytes: Uint8Array, take: (type: number, body: Buffer) => void): number {
    let unframed = 0;
    this.held = Buffer.concat([this.held, bytes]);
    for (;;) {
      const found = this.held.indexOf(SYNC);
      const skipped = found >= 0 ? found : Math.max(this.held.length - (SYNC.length - 1), 0);
      unframed += skipped;
      this.held = this.held.subarray(skipped);
      if (this.held.length < HEADER_BYTES) return unframed;
      const end = HEADER_BYTES + this.held.readUInt16BE(SYNC.length);
      if (this.held.length < end) return unframed;
      const message = this.held.subarray(HEADER_BYTES, end);
      this.held = this.held.subarray(end);
      if (message.length > 0) take(message[0]!, message.subarray(1));
      else unframed += HEADER_BYTES;
    }
  }
}

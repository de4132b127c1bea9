/** Cuts a byte stream at a delimiter. A piece longer than `maxBytes` is noise, and is dropped as it arrives. */
export class Splitter {
  private readonly piece: Uint8Array;
  private length = 0;

  constructor(
    private readonly delimiter: number,
    maxBytes: number,
  ) {
    this.piece = new Uint8Array(maxBytes);
  }

  /** `take` must copy what it keeps. */
  push(bytes: Uint8Array, take: (piece: Uint8Array) => void): void {
    for (const byte of bytes) {
      if (byte !== this.delimiter) {
        if (this.length < this.piece.length) this.piece[this.length] = byte;
        this.length++;
        continue;
      }
      if (this.length > 0 && this.length <= this.piece.length) take(this.piece.subarray(0, this.length));
      this.length = 0;
    }
  }
}

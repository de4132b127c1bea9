/** Frames have a delimiter at each end, and some devices add a spare. A longer run is what a wrong baud looks like. */
const DELIMITERS_IN_A_ROW = 4;

/** Cuts a byte stream at a delimiter. A piece longer than `maxBytes` is noise, and is dropped as it arrives. */
export class Splitter {
  private readonly piece: Uint8Array;
  private length = 0;
  private delimiters = 0;

  constructor(
    private readonly delimiter: number,
    maxBytes: number,
    /** Recognises bytes that are sent between frames on purpose. They do not count as unfinished. */
    private readonly isFiller: (piece: Uint8Array) => boolean = () => false,
  ) {
    this.piece = new Uint8Array(maxBytes);
  }

  get unfinishedBytes(): number {
    return this.length <= this.piece.length && this.isFiller(this.unfinished) ? 0 : this.length;
  }

  /** Valid until the next `push`. */
  get unfinished(): Uint8Array {
    return this.piece.subarray(0, this.length);
  }

  discard(): void {
    this.length = 0;
  }

  /** `take` must copy what it keeps, and returns false for a piece that is noise. Returns the bytes of noise. */
  push(bytes: Uint8Array, take: (piece: Uint8Array) => unknown): number {
    let noise = 0;
    for (const byte of bytes) {
      if (byte !== this.delimiter) {
        if (this.length < this.piece.length) this.piece[this.length] = byte;
        this.length++;
        this.delimiters = 0;
        continue;
      }
      const { length } = this;
      this.length = 0;
      if (++this.delimiters > DELIMITERS_IN_A_ROW) noise++;
      if (length === 0) continue;
      if (length > this.piece.length || take(this.piece.subarray(0, length)) === false) noise += length + 1;
    }
    return noise;
  }
}

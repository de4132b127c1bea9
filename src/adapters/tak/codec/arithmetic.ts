/** Codes a yes or no that has the given chance. A writer returns `value`. A reader ignores it, and returns what was written. */
export type CodeBit = (chance: number, value: boolean) => boolean;

/** A binary arithmetic coder's interval. Leading bytes are shifted out once both ends agree on them. */
class Interval {
  low = 0;
  high = 0xffffffff;

  split(chance: number): number {
    return this.low + Math.floor((this.high - this.low) * Math.min(chance, 0.999));
  }

  narrow(split: number, value: boolean, shifted: (byte: number) => void): void {
    if (value) this.high = split;
    else this.low = split + 1;
    while (this.low >>> 24 === this.high >>> 24) {
      shifted(this.low >>> 24);
      this.low = (this.low << 8) >>> 0;
      this.high = ((this.high << 8) | 0xff) >>> 0;
    }
  }
}

export function writeBits(write: (bit: CodeBit) => void): Uint8Array {
  const interval = new Interval();
  const bytes: number[] = [];
  const put = (byte: number): void => void bytes.push(byte);
  write((chance, value) => {
    interval.narrow(interval.split(chance), value, put);
    return value;
  });
  // The reader supplies zeros after this, which lands it inside the interval.
  put((interval.low >>> 24) + 1);
  return Uint8Array.from(bytes);
}

export function readBits(bytes: Uint8Array): CodeBit {
  const interval = new Interval();
  let point = 0;
  let at = 0;
  const take = (): void => {
    if (at >= bytes.length + 3) throw new Error("it ends early");
    point = ((point << 8) | (bytes[at++] ?? 0)) >>> 0;
  };
  while (at < 4) take();
  return (chance) => {
    const split = interval.split(chance);
    const value = point <= split;
    interval.narrow(split, value, take);
    return value;
  };
}

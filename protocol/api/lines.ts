export interface Line {
  bytes: Buffer;
  /** The line passed the limit, so `bytes` is only its beginning. */
  isCut: boolean;
}

const LINE_FEED = 0x0a;
const CUT_LINE_BYTES = 1024;

/** Cuts a byte stream into lines, looking at each byte once and holding at most `maxBytes` of one line. */
export class LineSplitter {
  private readonly chunks: Buffer[] = [];
  private offset = 0;
  private parts: Buffer[] = [];
  private length = 0;

  constructor(private readonly maxBytes: number) {}

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
  }

  /** Ends the stream, and with it a last line that has no line feed. */
  end(): void {
    this.push(Buffer.of(LINE_FEED));
  }

  next(): Line | undefined {
    for (let chunk = this.chunks[0]; chunk; chunk = this.chunks[0]) {
      const end = chunk.indexOf(LINE_FEED, this.offset);
      this.keep(chunk.subarray(this.offset, end < 0 ? chunk.length : end));
      this.offset = end + 1;
      if (end >= 0) return this.takeLine();
      this.chunks.shift();
    }
    return undefined;
  }

  private keep(part: Buffer): void {
    if (this.length > this.maxBytes || part.length === 0) return;
    this.parts.push(part);
    this.length += part.length;
    if (this.length > this.maxBytes) this.parts = [Buffer.concat(this.parts, Math.min(CUT_LINE_BYTES, this.maxBytes))];
  }

  private takeLine(): Line {
    const [first, second] = this.parts;
    const line = { bytes: first && !second ? first : Buffer.concat(this.parts), isCut: this.length > this.maxBytes };
    this.parts = [];
    this.length = 0;
    return line;
  }
}

/** The characters at which some line readers end a line: Node's readline, Python's splitlines and Java's Scanner. */
const LINE_BREAKS = /[\n\r\u0085\u2028\u2029]/g;

/** Removes line breaks from JSON. Valid JSON has CR and LF only as white space, and the others only in strings. */
export const withoutLineBreaks = (json: string): string =>
  json.replace(LINE_BREAKS, (found) => (found < " " ? " " : `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`));

import { LIMITS } from "./limits.js";

/** One JSON value, as the text that was written. */
export class JsonSpan {
  /** Set for an object that the scanner was asked to look into. Only its members then have a depth. */
  members: Members | undefined;

  constructor(
    private readonly source: Buffer,
    private readonly start: number,
    readonly length: number,
    /** How many arrays and objects enclose its innermost value. */
    readonly depth: number,
  ) {}

  get bytes(): Buffer {
    return this.source.subarray(this.start, this.start + this.length);
  }

  get text(): string {
    return this.source.toString("utf8", this.start, this.start + this.length);
  }

  get isString(): boolean {
    return this.source[this.start] === QUOTE;
  }

  parse(): unknown {
    return this.isString ? parseString(this.source, this.start, this.start + this.length) : JSON.parse(this.text);
  }
}

export type Members = Map<string, JsonSpan>;

const [QUOTE, BACKSLASH, COMMA, COLON, MINUS, PLUS, POINT, ZERO] = [0x22, 0x5c, 0x2c, 0x3a, 0x2d, 0x2b, 0x2e, 0x30];
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];
const END = -1;
const SHORT_ESCAPES = new Set(Buffer.from('"\\/bfnrt'));
/** 1 for each byte that stands for itself in a string. */
const PLAIN = new Uint8Array(256).map((_, byte) => Number(byte >= 0x20 && byte !== QUOTE && byte !== BACKSLASH));
const WORDS = new Map(["true", "false", "null"].map((word) => [word.charCodeAt(0), Buffer.from(word)]));
/** A body is two levels down in its line. Anything deeper than this is refused, so its grammar is not checked. */
const MAX_CHECKED_DEPTH = LIMITS.jsonDepth + 2;
/** Further members are dropped. No request has this many, and a line could hold millions. */
const MAX_MEMBERS = 64;

/**
 * Checks JSON's grammar (RFC 8259) and finds where values lie without building them, so that nothing is rounded and a
 * large body costs no memory. Throws SyntaxError. The caller checks the UTF-8 and refuses a span that is too deep.
 */
export class JsonScanner {
  private at = 0;
  private deepest = 0;

  constructor(
    private readonly bytes: Buffer,
    private readonly onInteger?: (start: number, end: number) => void,
  ) {}

  /** Reads the whole input as one value. */
  value(): JsonSpan {
    const span = this.span();
    this.expect(END);
    return span;
  }

  /**
   * Reads the whole input as one object, and looks into the member named `inner` too. After a throw, `found` holds the
   * members in front of the fault.
   */
  members(found: Members = new Map(), inner?: string): Members {
    this.object(found, inner);
    this.expect(END);
    return found;
  }

  private object(found: Members, inner?: string): JsonSpan {
    this.expect(OPEN_OBJECT);
    const start = this.at - 1;
    for (let more = !this.take(CLOSE_OBJECT); more;) {
      const name = this.name();
      const span = name === inner && this.peek() === OPEN_OBJECT ? this.object(new Map()) : this.span();
      more = this.continues(CLOSE_OBJECT);
      if (found.size < MAX_MEMBERS) found.set(name, span);
    }
    const whole = new JsonSpan(this.bytes, start, this.at - start, Infinity);
    whole.members = found;
    return whole;
  }

  private name(): string {
    this.peek();
    const start = this.at;
    this.skipString();
    const name = parseString(this.bytes, start, this.at);
    this.expect(COLON);
    return name;
  }

  private span(): JsonSpan {
    this.peek();
    const start = this.at;
    this.deepest = 0;
    this.skipValue(0);
    return new JsonSpan(this.bytes, start, this.at - start, this.deepest);
  }

  private skipValue(depth: number): void {
    const first = this.peek();
    if (first === QUOTE) return this.skipString();
    if (first === OPEN_OBJECT) return this.skipContainer(depth + 1, CLOSE_OBJECT);
    if (first === OPEN_ARRAY) return this.skipContainer(depth + 1, CLOSE_ARRAY);
    const word = WORDS.get(first);
    if (!word) return this.skipNumber();
    for (const letter of word) if (!this.takeNext(letter)) this.fault();
  }

  private skipContainer(depth: number, close: number): void {
    this.deepest = Math.max(this.deepest, depth);
    if (depth > MAX_CHECKED_DEPTH) return this.skipUnchecked();
    this.at++;
    for (let more = !this.take(close); more; more = this.continues(close)) {
      if (close === CLOSE_OBJECT) {
        this.skipString();
        this.expect(COLON);
      }
      this.skipValue(depth);
    }
  }

  private skipUnchecked(): void {
    let open = 0;
    do {
      const byte = this.peek();
      if (byte === END) this.fault();
      if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) open++;
      if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) open--;
      if (byte === QUOTE) this.skipString();
      else this.at++;
    } while (open > 0);
  }

  private skipString(): void {
    this.expect(QUOTE);
    const { bytes } = this;
    let at = endOfPlain(bytes, this.at);
    for (; bytes[at] !== QUOTE; at = endOfPlain(bytes, at + this.escapeLength(at)))
      if (bytes[at] !== BACKSLASH) this.fault(at);
    this.at = at + 1;
  }

  private escapeLength(at: number): number {
    if (SHORT_ESCAPES.has(this.bytes[at + 1] ?? END)) return 2;
    if (this.bytes[at + 1] !== 0x75) this.fault(at);
    for (let digit = at + 2; digit < at + 6; digit++) if (!isHex(this.bytes[digit] ?? END)) this.fault(at);
    return 6;
  }

  private skipNumber(): void {
    const start = this.at;
    this.takeNext(MINUS);
    if (!this.takeNext(ZERO)) this.skipDigits();
    const integerEnd = this.at;
    if (this.takeNext(POINT)) this.skipDigits();
    if (this.takeNext(0x65) || this.takeNext(0x45)) {
      if (!this.takeNext(PLUS)) this.takeNext(MINUS);
      this.skipDigits();
    }
    if (this.at === integerEnd) this.onInteger?.(start, integerEnd);
  }

  private skipDigits(): void {
    const start = this.at;
    while (isDigit(this.bytes[this.at] ?? END)) this.at++;
    if (this.at === start) this.fault();
  }

  private continues(close: number): boolean {
    if (this.take(COMMA)) return true;
    this.expect(close);
    return false;
  }

  /** Steps over white space, and returns the next byte. */
  private peek(): number {
    while (isSpace(this.bytes[this.at] ?? END)) this.at++;
    return this.bytes[this.at] ?? END;
  }

  private take(byte: number): boolean {
    this.peek();
    return this.takeNext(byte);
  }

  private takeNext(byte: number): boolean {
    if ((this.bytes[this.at] ?? END) !== byte) return false;
    this.at++;
    return true;
  }

  private expect(byte: number): void {
    if (!this.take(byte)) this.fault();
  }

  private fault(at = this.at): never {
    throw new SyntaxError(at < this.bytes.length ? `byte ${at + 1} is out of place` : "it ends too soon");
  }
}

function endOfPlain(bytes: Buffer, start: number): number {
  const { length } = bytes;
  let at = start;
  while (at < length && PLAIN[bytes[at]!] === 1) at++;
  return at;
}

const isDigit = (byte: number): boolean => byte >= 0x30 && byte <= 0x39;
const isHex = (byte: number): boolean => isDigit(byte) || ((byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x66);
export const isSpace = (byte: number): boolean => byte === 0x20 || byte === 0x09 || byte === 0x0a || byte === 0x0d;

function parseString(source: Buffer, start: number, end: number): string {
  const inside = source.toString("utf8", start + 1, end - 1);
  return inside.includes("\\") ? (JSON.parse(`"${inside}"`) as string) : inside;
}

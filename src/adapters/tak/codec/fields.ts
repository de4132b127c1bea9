import type { CodeBit } from "./arithmetic.js";
import type { Model } from "./model.js";

/** A piece of a value is a character, or one of these. */
const KINDS = ["end", "again", "time", "uuid", "UUID", "hex", "digits"];
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/;
const SHAPES: [kind: string, shape: RegExp][] = [
  ["uuid", UUID],
  ["UUID", /^[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}/],
  ["hex", /^(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,64}/],
  ["digits", /^\d{1,32}/],
];
const TIME = /^(20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?Z/;
const EPOCH_S = Date.UTC(2020, 0) / 1000;
const MAX_REMEMBERED = 128;
const LAST_CODE_POINT = 0x10ffff;

const secondsOf = (time: string): number => Date.parse(`${time}Z`) / 1000;
const timeOf = (seconds: number): string => new Date(seconds * 1000).toISOString().slice(0, 19);

/**
 * Codes the strings of one event. Each method both writes and reads: a writer passes the value, a reader passes an
 * empty one, and both go on from what is returned. So the two cannot drift apart.
 */
export class Fields {
  private readonly earlier: string[] = [];
  private first: { seconds: number; fraction: string } | undefined;

  constructor(
    private readonly bit: CodeBit,
    private readonly model: Model,
    private charactersLeft: number,
  ) {}

  /** A whole string that the contexts know, or else its spelling. */
  string(contexts: string[], field: string, value: string): string {
    const known = this.model.code(this.bit, contexts, value);
    const result = known ?? this.spell(field, value);
    this.spend((known?.length ?? 0) + 1);
    this.model.learn(contexts, result);
    return result;
  }

  spell(field: string, value: string): string {
    let text = "";
    let [third, second, last] = ["", "", ""];
    for (;;) {
      const [wanted, source] = this.nextPiece(value.slice(text.length));
      const recent = `${second} ${last}`;
      const contexts = [`f ${field} ${recent}`, `3 ${third} ${recent}`, `2 ${recent}`, `1 ${last}`, "0"];
      const kind = this.model.code(this.bit, contexts, wanted) ?? this.newKind(wanted);
      this.model.learn(contexts, kind);
      if (kind === "end") return text;
      const piece = this.piece(kind, `${field} ${last}`, source);
      this.spend(piece.length);
      text += piece;
      [third, second, last] = [second, last, kind];
    }
  }

  /** Ids and callsigns come again, whole or as the dotted parts of a longer id. */
  remember(value: string): void {
    if (TIME.test(value)) return;
    const parts = /[a-z]/i.test(value) ? value.split(".") : value.split(",");
    for (const each of [value, ...parts, UUID.exec(value)?.[0] ?? ""]) {
      if (each.length >= 4 && !this.earlier.includes(each)) this.earlier.push(each);
      if (this.earlier.length > MAX_REMEMBERED) this.earlier.shift();
    }
  }

  private spend(characters: number): void {
    this.charactersLeft -= characters;
    if (this.charactersLeft < 0) throw new Error("it unpacks to more than an event may hold");
  }

  private nextPiece(rest: string): [kind: string, source: string] {
    if (rest === "") return ["end", ""];
    const time = TIME.exec(rest);
    const seconds = secondsOf(time?.[1] ?? "");
    if (time && !Number.isNaN(seconds) && timeOf(seconds) === time[1]) return ["time", time[0]];
    let again = "";
    for (const each of this.earlier) if (each.length > again.length && rest.startsWith(each)) again = each;
    if (again) return ["again", again];
    for (const [kind, shape] of SHAPES) {
      const match = shape.exec(rest);
      if (match) return [kind, match[0]];
    }
    return [String.fromCodePoint(rest.codePointAt(0)!), ""];
  }

  private newKind(kind: string): string {
    const number = this.number("kind", KINDS.includes(kind) ? KINDS.indexOf(kind) : kind.codePointAt(0)!);
    if (number > LAST_CODE_POINT) throw new Error("a character in it does not exist");
    // XML has no characters this low.
    return KINDS[number] ?? String.fromCodePoint(number);
  }

  private piece(kind: string, field: string, source: string): string {
    switch (kind) {
      case "again":
        return this.earlier[this.below(this.earlier.length, this.earlier.indexOf(source))] ?? "?";
      case "time":
        return this.time(field, source);
      case "uuid":
        return this.uuid(source);
      case "UUID":
        return this.uuid(source).toUpperCase();
      case "hex":
        return this.digits(16, this.small(`hex ${field}`, source.length - 1) + 1, source);
      case "digits":
        return this.digits(10, this.small(`digits ${field}`, source.length - 1) + 1, source);
      default:
        return kind;
    }
  }

  /** The event's first time is coded in full, and the others as their distance from it. */
  private time(field: string, source: string): string {
    const [, whole = "", wantedFraction = ""] = TIME.exec(source) ?? [];
    const from = this.first?.seconds ?? EPOCH_S;
    const wanted = secondsOf(whole) - from;
    const contexts = [`gap ${field}`, "gap"];
    let gap = Number(this.first && this.model.code(this.bit, contexts, String(wanted)));
    if (Number.isNaN(gap)) {
      gap = (this.bit(0.1, wanted < 0) ? -1 : 1) * this.number(this.first ? "gap" : "time", Math.abs(wanted));
    }
    if (this.first) this.model.learn(contexts, String(gap));
    const fraction =
      this.first && this.bit(0.8, wantedFraction === this.first.fraction)
        ? this.first.fraction
        : this.digits(10, this.small("fraction", wantedFraction.length), wantedFraction);
    this.first ??= { seconds: from + gap, fraction };
    return `${timeOf(from + gap)}${fraction && "."}${fraction}Z`;
  }

  private uuid(source: string): string {
    return this.digits(16, 32, source.replaceAll("-", "")).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }

  private digits(radix: number, count: number, source: string): string {
    return Array.from({ length: count }, (_, at) =>
      this.below(radix, parseInt(source.charAt(at), radix)).toString(radix),
    ).join("");
  }

  /** Its length in bits, and then those bits. */
  private number(field: string, value: number): number {
    const bits = this.small(`bits ${field}`, value === 0 ? 0 : value.toString(2).length);
    if (bits > 33) throw new Error("a number in it is too long");
    const least = bits === 0 ? 0 : 2 ** (bits - 1);
    return least + this.below(least, value - least);
  }

  /** From 0 to 63. */
  private small(field: string, value: number): number {
    const contexts = [`n ${field}`, `n ${field.split(" ")[0]}`];
    const result = Number(this.model.code(this.bit, contexts, String(value)) ?? this.below(64, value));
    this.model.learn(contexts, String(result));
    return result;
  }

  /** Every value below the limit is as likely. */
  private below(limit: number, value: number): number {
    let low = 0;
    for (let high = limit; high - low > 1;) {
      const middle = Math.floor((low + high) / 2);
      if (this.bit((middle - low) / (high - low), value < middle)) high = middle;
      else low = middle;
    }
    return low;
  }
}

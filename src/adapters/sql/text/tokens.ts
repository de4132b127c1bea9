export interface Token {
  /** A `name` was in double quotes, and `code` in dollar quotes. */
  kind: "word" | "name" | "text" | "code" | "mark";
  /** Without its quotes. A word is in lower case. */
  value: string;
  /** How many brackets are round it. */
  depth: number;
  at: number;
  end: number;
}

export interface Statement {
  sql: string;
  /** Their places count from the start of `sql`. */
  tokens: Token[];
  /** The comments in front of it. */
  lead: string;
  /** The lines that follow COPY FROM STDIN. */
  rows?: string;
}

const START =
  /\s+|--[^\r\n]*|\\(?:un)?restrict \w+|(\/\*)|([eE]?'|")|(\$(?:[a-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$)|([\w\u0080-\uffff][\w$\u0080-\uffff]*)|(::|[^])/iy;

export const is = (token: Token | undefined, ...values: string[]): boolean =>
  (token?.kind === "word" || token?.kind === "mark") && values.includes(token.value);
export const isName = (token: Token | undefined): boolean => token?.kind === "word" || token?.kind === "name";

function find(pattern: RegExp, text: string, from: number): RegExpExecArray | null {
  pattern.lastIndex = from;
  return pattern.exec(text);
}

function commentEnd(text: string, from: number): number | undefined {
  for (let [depth, at] = [1, from]; ;) {
    const mark = find(/\/\*|\*\//g, text, at);
    if (!mark) return undefined;
    [depth, at] = [depth + (mark[0] === "/*" ? 1 : -1), mark.index + 2];
    if (depth === 0) return at;
  }
}

function quoteEnd(text: string, from: number, quote: string, backslashes: boolean): number {
  for (let at = from; at < text.length; at++) {
    if (text[at] === quote && text[at + 1] !== quote) return at + 1;
    if (text[at] === quote || (backslashes && text[at] === "\\")) at++;
  }
  return text.length;
}

/** Splits as psql does, and passes over its \restrict lines. What is malformed is left for the server to name. */
export function* statementsOf(script: string, backslashes = false): Generator<Statement> {
  let [leadAt, from, depth, blocks] = [0, 0, 0, 0];
  let tokens: Token[] = [];
  const statement = (end: number): Statement => ({
    sql: script.slice(from, end),
    tokens,
    lead: script.slice(leadAt, from),
  });
  for (let at = 0, end; at < script.length; at = end) {
    end = at + 1;
    if (script[at] === " ") continue;
    const { 0: all, 1: comment, 2: quote, 3: dollars, 4: word, 5: mark } = find(START, script, at)!;
    end = at + all.length;
    let kind: Token["kind"] = word ? "word" : "mark";
    let value = word?.toLowerCase() ?? mark;
    if (comment) {
      const closed = commentEnd(script, end);
      [end, value] = [closed ?? script.length, closed ? undefined : comment];
    } else if (quote) {
      const sign = quote.at(-1)!;
      end = quoteEnd(script, end, sign, sign === "'" && (backslashes || quote.length > 1));
      [kind, value] = [
        sign === "'" ? "text" : "name",
        script.slice(at + all.length, end - 1).replaceAll(sign + sign, sign),
      ];
    } else if (dollars) {
      const close = script.indexOf(dollars, end);
      [kind, value] = ["code", script.slice(end, close < 0 ? undefined : close)];
      end = close < 0 ? script.length : close + dollars.length;
    }
    if (value === undefined) continue;
    if (mark === ";" && depth <= 0 && blocks === 0) {
      if (tokens.length === 0) continue;
      const done = statement(at);
      if (is(tokens[0], "copy") && tokens.some((token, index) => is(token, "from") && is(tokens[index + 1], "stdin"))) {
        const first = script.indexOf("\n", end) + 1 || script.length;
        const last = find(/(?<=\n)\\\.(\r?\n|$)/g, script, first);
        done.rows = script.slice(first, last?.index);
        end = last ? last.index + last[0].length : script.length;
      }
      const strings = /^set (?:\w+ )?standard_conforming_strings\W+(?:to\W+)?(on|off)/i.exec(done.sql)?.[1];
      if (strings) backslashes = strings.toLowerCase() === "off";
      yield done;
      [tokens, leadAt, depth] = [[], end, 0];
      continue;
    }
    if (tokens.length === 0) from = at;
    if (word && (blocks > 0 ? value === "case" : value === "atomic" && is(tokens.at(-1), "begin"))) blocks++;
    if (word && blocks > 0 && value === "end") blocks--;
    if (mark === ")" || mark === "]") depth--;
    tokens.push({ kind, value, depth, at: at - from, end: end - from });
    if (mark === "(" || mark === "[") depth++;
  }
  if (tokens.length > 0) yield statement(script.length);
}

/** Cuts at the commas of the first token's depth, up to the bracket that closes it. */
export function listAt(tokens: Token[], from: number): { items: Token[][]; end: number } {
  const depth = tokens[from]?.depth ?? 0;
  const items: Token[][] = [[]];
  let end = from;
  for (; end < tokens.length && tokens[end]!.depth >= depth; end++) {
    if (tokens[end]!.depth === depth && is(tokens[end], ",")) items.push([]);
    else items.at(-1)!.push(tokens[end]!);
  }
  return { items, end };
}

/** The place of the opening bracket that is round a token, or -1. */
export function bracketRound(tokens: Token[], at: number): number {
  let open = at;
  while (open >= 0 && tokens[open]!.depth >= tokens[at]!.depth) open--;
  return open;
}

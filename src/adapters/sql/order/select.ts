import { bracketRound, is, isName, listAt, type Token } from "../text/tokens.js";

/** The clauses of one query, in either dialect. An UPDATE is read as a query of its table. */
export interface Select {
  items: Token[][];
  from: Token[];
  where: Token[];
  group: Token[][];
  order: Token[][];
  windows: Token[][];
  /** From FROM to the end of HAVING. */
  source: Token[];
  /** The whole query up to its ORDER BY, if DISTINCT or UNION makes other rows of those of `source`. */
  merged?: Token[];
  /** The WITH clause that it can use. */
  named: Token[];
}

const COMPOUND = ["union", "except", "intersect"];
const ENDS = ["returning", "loop", "conflict"];
const AFTER_SOURCE = ["window", "order", "limit", "offset", "fetch", "for", "with", "into", ...COMPOUND];
const CLAUSES = ["from", "where", "group", "having", "set", ...AFTER_SOURCE];

export const isNumber = (token: Token | undefined): boolean => token?.kind === "word" && /^\d+$/.test(token.value);
export const listOf = (tokens: Token[]): Token[][] => listAt(tokens, 0).items.filter(({ length }) => length > 0);
export const inBracket = (tokens: Token[], open: number): Token[] =>
  is(tokens[open + 1], ")") ? [] : tokens.slice(open + 1, listAt(tokens, open + 1).end);

/** The place of the first of these words that is in no bracket, or the length. */
export function placeOf(tokens: Token[], words: string[], from = 0): number {
  const isWord = (token: Token, at: number): boolean =>
    at >= from &&
    token.depth === tokens[0]!.depth &&
    is(token, ...words) &&
    !is(tokens[at - 1], ".", "as", "within", "distinct") &&
    !is(tokens[at + 1], "time", "ordinality");
  const at = tokens.findIndex(isWord);
  return at < 0 ? tokens.length : at;
}

/** What follows a word, and its BY, up to one of `ends`. */
export function clauseOf(tokens: Token[], word: string, ends = CLAUSES): Token[] {
  const at = placeOf(tokens, [word]) + 1;
  return tokens.slice(is(tokens[at], "by") ? at + 1 : at, placeOf(tokens, ends, at));
}

function withClause(level: Token[]): Token[] {
  const at = placeOf(level, ["with", "values", "select"]);
  if (!is(level[at], "with")) return [];
  return level.slice(at, placeOf(level, ["select", "insert", "replace", "update", "delete"], at));
}

/** The query that a token is part of. With `isWhole` it is at the token's own depth, and has all parts of a UNION. */
export function selectRound(tokens: Token[], at: number, isWhole: boolean): Select | undefined {
  const open = bracketRound(tokens, at);
  const level = open < 0 ? tokens : inBracket(tokens, open);
  const place = at - open - 1;
  const starts = (token: Token): boolean => token.depth === tokens[at]!.depth && is(token, "select", "update");
  const before = level.slice(0, place + 1);
  const start = isWhole ? before.findIndex(starts) : before.findLastIndex(starts);
  if (start < 0) return isWhole || open < 0 ? undefined : selectRound(tokens, open, false);
  const rest = level.slice(start);
  const end = placeOf(rest, isWhole ? ENDS : [...ENDS, ...COMPOUND]);
  const query = rest.slice(0, is(rest[end], "conflict") ? end - 1 : end);
  const isUpdate = is(query[0], "update");
  const isDistinct = is(query[1], "distinct");
  const isDistinctOn = isDistinct && is(query[2], "on");
  const itemsAt = isDistinctOn ? listAt(query, 4).end + 1 : isDistinct ? 2 : 1;
  const fromAt = placeOf(query, ["from"]);
  const isMerged = placeOf(query, COMPOUND) < query.length || (isWhole && isDistinct);
  const [target, from] = [isUpdate ? clauseOf(query, "update") : [], clauseOf(query, "from")];
  const named = withClause(level.slice(0, start + 1));
  return {
    items: isUpdate ? [] : listOf(query.slice(itemsAt, placeOf(query, CLAUSES))),
    from: [...target, ...(isUpdate && from.length > 0 ? [query[fromAt]!] : []), ...from],
    where: clauseOf(query, "where"),
    group: listOf(clauseOf(query, "group")),
    order: listOf(clauseOf(query, "order")),
    windows: listOf(clauseOf(query, "window")),
    source: isUpdate ? [] : query.slice(fromAt, placeOf(query, AFTER_SOURCE, fromAt)),
    merged: isMerged ? query.slice(0, placeOf(query, ["order", "limit", "offset", "fetch"])) : undefined,
    named: named.length > 0 ? named : withClause(tokens),
  };
}

const LISTS = /^(generate_\w+|unnest|jsonb?_\w+|regexp_\w+|string_to_table)$/;

/** A series, a list, or a WITH query that reads no table, has the same order everywhere. */
export function readsTables(statement: Token[], select?: Select): boolean {
  const scope = select ? [...select.named, ...select.from] : statement;
  const ownNames = scope.flatMap((token, at) => {
    if (!is(token, "as") || !is(scope[at + 1], "(")) return [];
    return scope.slice(0, at).findLast((each) => each.depth === token.depth && isName(each))?.value ?? [];
  });
  const tablesIn = (tokens: Token[], isFrom: boolean): string[] =>
    [
      ...(isFrom ? listOf(tokens) : []),
      ...tokens.flatMap((token, at) =>
        is(token, "from", "join", "update", "table") ? listAt(tokens, at + 1).items : [],
      ),
    ].flatMap(([first, next]) => (isName(first) && !(LISTS.test(first!.value) && is(next, "(")) ? first!.value : []));
  const isTable = (name: string): boolean => !ownNames.includes(name);
  if (!select) return tablesIn(statement, false).some(isTable);
  const names = tablesIn(select.merged ?? select.from, !select.merged);
  return names.some(isTable) || (names.length > 0 && tablesIn(select.named, false).some(isTable));
}

import { bracketRound, is, isName, listAt, type Token } from "../text/tokens.js";

export interface Item {
  value: Token[];
  /** Its alias, or the name of its column. */
  name: Token | undefined;
}

/** One part of an ORDER BY. */
export interface Term {
  value: Token[];
  direction?: string;
}

/** The clauses of one query, in either dialect. An UPDATE or a DELETE is read as a query of its table. */
export interface Select {
  tokens: Token[];
  items: Item[];
  /** An UPDATE's table. */
  target: Token[];
  from: Token[];
  where: Token[];
  group: Token[][];
  having: Token[];
  order: Term[];
  windows: Token[][];
  /** It has an aggregate and no GROUP BY. */
  isOneRow: boolean;
  /** The whole query up to its ORDER BY, if DISTINCT or UNION makes other rows of those that it reads. */
  merged?: Token[];
  /** The WITH clause that it can use. */
  named: Token[];
}

export const COMPOUND = ["union", "except", "intersect"];
export const COLLECTS = /^(group_concat|(string|array|jsonb?(_object)?)_agg|xmlagg|jsonb?_group_(array|object))$/;
const SUMS_UP = /^(count|sum|total|avg|min|max|every|(bool|bit)_(and|x?or)|variance|(stddev|var)(_pop|_samp)?)$/;
const ENDS = ["returning", "loop", "conflict"];
const AFTER_SOURCE = ["window", "order", "limit", "offset", "fetch", "for", "with", "into", ...COMPOUND];
const CLAUSES = ["from", "where", "group", "having", "set", ...AFTER_SOURCE];
const KEYWORD =
  /^(\d.*|case|when|then|else|end|and|or|not|is|(is|not)?null|true|false|in|i?like|glob|escape|between|as|collate|distinct|from|over)$/;

export const isNumber = (token: Token | undefined): boolean => token?.kind === "word" && /^\d+$/.test(token.value);
export const listOf = (tokens: Token[]): Token[][] => listAt(tokens, 0).items.filter(({ length }) => length > 0);
export const inBracket = (tokens: Token[], open: number): Token[] =>
  is(tokens[open + 1], ")") ? [] : tokens.slice(open + 1, listAt(tokens, open + 1).end);
export const closeOf = (tokens: Token[], open: number): number => open + inBracket(tokens, open).length + 1;
export const opensQuery = (tokens: Token[], at: number): boolean =>
  is(tokens[at], "(") && is(tokens[at + 1], "select", "with", "values");
export const isOwnName = (token: Token | undefined): boolean =>
  token?.kind === "name" || (token?.kind === "word" && !KEYWORD.test(token.value));
export const spelt = (tokens: Token[]): string =>
  tokens.map(({ kind, value }) => (kind === "text" ? `'${value}` : value.toLowerCase())).join(" ");

/** Whether the name at `at` stands for a column or a variable, and not for a function, a table or a type. */
export const namesValue = (tokens: Token[], at: number): boolean =>
  isOwnName(tokens[at]) && !is(tokens[at + 1], "(", ".") && !is(tokens[at - 1], "::", "as", "collate");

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

export const has = (tokens: Token[], ...words: string[]): boolean => placeOf(tokens, words) < tokens.length;

/** What follows a word, and its BY, up to one of `ends`. */
export function clauseOf(tokens: Token[], word: string, ends = CLAUSES): Token[] {
  const at = placeOf(tokens, [word]) + 1;
  return tokens.slice(is(tokens[at], "by") ? at + 1 : at, placeOf(tokens, ends, at));
}

/** The calls of aggregates in an expression, less those of its subqueries and its windows. */
export function aggregatesIn(tokens: Token[]): Token[][] {
  const calls: Token[][] = [];
  for (let at = 0; at < tokens.length; at++) {
    const { value } = tokens[at]!;
    if (opensQuery(tokens, at)) at = closeOf(tokens, at);
    else if (is(tokens[at + 1], "(") && (SUMS_UP.test(value) || COLLECTS.test(value))) {
      const close = closeOf(tokens, at + 1);
      const end = (is(tokens[close + 1], "filter") ? closeOf(tokens, close + 2) : close) + 1;
      // SQLite's min(a, b) is an ordinary function.
      const isOrdinary = is(tokens[at], "min", "max") && listOf(inBracket(tokens, at + 1)).length > 1;
      if (!isOrdinary && !is(tokens[end], "over")) calls.push(tokens.slice(at, end));
    }
  }
  return calls;
}

/** Whether an expression has neither an aggregate nor a window. */
export const isOfOneRow = (value: Token[]): boolean =>
  aggregatesIn(value).length === 0 && !value.some((token) => is(token, "over"));

export function termsOf(list: Token[]): Term[] {
  return listOf(list).map((term) => {
    const end = placeOf(term, ["asc", "desc", "nulls", "using"]);
    return { value: term.slice(0, end), direction: spelt(term.slice(end)) };
  });
}

function itemOf(tokens: Token[]): Item {
  const [before, last] = [tokens.at(-2), tokens.at(-1)];
  if (is(before, "as")) return { value: tokens.slice(0, -2), name: last };
  const endsValue = isOwnName(before) || isNumber(before) || is(before, ")", "end", "null") || before?.kind === "text";
  if (isOwnName(last) && endsValue) return { value: tokens.slice(0, -1), name: last };
  return { value: tokens, name: isOwnName(last) && (!before || is(tokens.at(-2), ".")) ? last : undefined };
}

/** ORDER BY and GROUP BY can give an item by its place or its name. */
function valueOf(term: Token[], items: Item[]): Token[] {
  if (term.length === 1 && isNumber(term[0])) return items[Number(term[0]!.value) - 1]?.value ?? term;
  return (
    items.find(({ name, value }) => [spelt(name ? [name] : []), spelt(value)].includes(spelt(term)))?.value ?? term
  );
}

function withClause(level: Token[]): Token[] {
  const at = placeOf(level, ["with", "values", "select"]);
  if (!is(level[at], "with")) return [];
  return level.slice(at, placeOf(level, ["select", "insert", "replace", "update", "delete"], at));
}

/** UPDATE is also a word in a lock, an upsert and a trigger's heading. */
export const startsQuery = (tokens: Token[], at: number): boolean =>
  is(tokens[at], "select") ||
  (is(tokens[at], "delete") && is(tokens[at + 1], "from")) ||
  (is(tokens[at], "update") && !is(tokens[at - 1], "for", "key", "on") && !is(tokens[at + 1], "set", "on", "of"));

export const followsCompound = (tokens: Token[], at: number): boolean =>
  is(tokens[is(tokens[at - 1], "all", "distinct") ? at - 2 : at - 1], ...COMPOUND);

/** The query that a token is part of. With `isWhole` it is at the token's own depth, and has all parts of a UNION. */
export function selectRound(tokens: Token[], at: number, isWhole: boolean): Select | undefined {
  if (!tokens[at]) return undefined;
  const open = bracketRound(tokens, at);
  const level = open < 0 ? tokens : inBracket(tokens, open);
  const starts = (token: Token, place: number): boolean =>
    token.depth === tokens[at]!.depth && startsQuery(level, place) && !(isWhole && followsCompound(level, place));
  const start = level.slice(0, at - open).findLastIndex(starts);
  if (start < 0) return isWhole || open < 0 ? undefined : selectRound(tokens, open, false);
  const rest = level.slice(start);
  const end = placeOf(rest, isWhole ? ENDS : [...ENDS, ...COMPOUND]);
  const query = rest.slice(0, is(rest[end], "conflict") ? end - 1 : end);
  const isUpdate = is(query[0], "update");
  const isDistinct = is(query[1], "distinct");
  const itemsAt = isDistinct && is(query[2], "on") ? closeOf(query, 3) + 1 : isDistinct ? 2 : 1;
  const items = isUpdate ? [] : listOf(query.slice(itemsAt, placeOf(query, CLAUSES))).map(itemOf);
  const isMerged = has(query, ...COMPOUND) || (isWhole && isDistinct);
  const named = withClause(level.slice(0, start + 1));
  const sumsUp = !isUpdate && aggregatesIn(query.slice(0, placeOf(query, ["from"]))).length > 0;
  return {
    tokens: query,
    items,
    target: isUpdate ? clauseOf(query, "update") : [],
    from: clauseOf(query, "from"),
    where: clauseOf(query, "where"),
    group: listOf(clauseOf(query, "group")).map((term) => valueOf(term, items)),
    having: clauseOf(query, "having"),
    order: termsOf(clauseOf(query, "order")).map((term) => ({ ...term, value: valueOf(term.value, items) })),
    windows: listOf(clauseOf(query, "window")),
    isOneRow: sumsUp && !has(query, "group", ...COMPOUND),
    merged: isMerged ? query.slice(0, placeOf(query, ["order", "limit", "offset", "fetch"])) : undefined,
    named: named.length > 0 ? named : withClause(tokens),
  };
}

const LISTS = /^(generate_\w+|unnest|jsonb?_\w+|regexp_\w+|string_to_table)$/;

/** A series, a list, or a WITH query that reads no table, has the same order everywhere. */
export function readsTables(statement: Token[], select?: Select): boolean {
  if (select?.target.length) return true;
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

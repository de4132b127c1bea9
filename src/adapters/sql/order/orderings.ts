import type { Dialect } from "../database.js";
import { bracketRound, is, type Token } from "../text/tokens.js";
import { aggregatesIn, clauseOf, closeOf, COLLECTS, COMPOUND, has, inBracket, isNumber, listOf } from "./select.js";
import { namesValue, opensQuery, placeOf, readsTables, selectRound, spelt, startsQuery, termsOf } from "./select.js";
import type { Select, Term } from "./select.js";

/** A place where a statement's result follows the order of a query's rows. */
export interface Ordering {
  cause: string;
  /** What to do, if that is not to sort by a key. */
  cure?: string;
  /** Undefined if it is of a form that is not understood. */
  select: Select | undefined;
  /** Rows are compared only with those that are alike in these. */
  within?: Token[][];
  /** Rows are compared only with those that update the same row. */
  isWithinTarget?: boolean;
  /** What sorts the rows. */
  terms: Term[];
  /** Rows that are alike in these can change places. */
  values?: Token[][];
  /** Only a tie across one of these counts of rows matters. */
  cuts?: number[];
  /** Nothing sorts the rows, so they come as they are stored. */
  isAsStored?: boolean;
}

export const NUMBERS_ROWS = "keys that are generated for a query's rows in no fixed order";
const BY_PLACE = /^(row_number|ntile|lag|lead|(first|last|nth)_value)$/;
const FRAMES = ["rows", "range", "groups"];
const FIRST_ROW = [1];

/** All of a query's rows, in its own order. */
const rowsOf = (cause: string, select: Select | undefined): Ordering => ({
  cause,
  select,
  terms: select?.order ?? [],
  values: select?.items.length ? select.items.map(({ value }) => value) : undefined,
});

/** The rows that a query's aggregates take, group by group. */
const groupsOf = (select: Select | undefined): Pick<Ordering, "select" | "within"> => ({
  select: select && { ...select, group: [], having: [], isOneRow: false },
  within: select?.group,
});

/** Rows that nothing sorts come as they are stored, or as a subquery that is their only source has sorted them. */
function sortedOrNot(ordering: Ordering): Ordering {
  if (ordering.terms.length > 0) return ordering;
  const from = ordering.select?.from ?? [];
  const isLone = !ordering.select?.merged && is(from[0], "(") && from.length <= closeOf(from, 0) + 3;
  const inner = isLone ? selectRound(from, closeOf(from, 0) - 1, true) : undefined;
  return inner?.order.length ? rowsOf(ordering.cause, inner) : { ...ordering, isAsStored: true };
}

function cutsRows(tokens: Token[], at: number): boolean {
  const [token, next] = [tokens[at], tokens[at + 1]];
  if (is(tokens[at - 1], ".", "as")) return false;
  if (is(token, "limit")) return !is(next, "0", "all", "-");
  if (is(token, "offset")) return (isNumber(next) || is(next, "(")) && !is(next, "0");
  return is(next, "first", "next") && tokens.slice(at).some((each) => is(each, "only"));
}

/** The counts of rows after which the result starts and ends, if they are plain numbers. */
function cutsOf(query: Token[]): number[] | undefined {
  const [limit, offset] = [clauseOf(query, "limit"), clauseOf(query, "offset")];
  if (!isNumber(limit[0]) || limit.length > 1 || offset.length > 1 || !offset.every(isNumber)) return undefined;
  const skipped = Number(offset[0]?.value ?? 0);
  return [skipped, skipped + Number(limit[0]!.value)];
}

function limitAt(tokens: Token[], at: number): Ordering | undefined {
  const open = bracketRound(tokens, at);
  const level = open < 0 ? tokens : inBracket(tokens, open);
  if (!cutsRows(tokens, at) || is(tokens[open - 1], "exists") || has(level, "perform")) return undefined;
  const select = selectRound(tokens, at, true);
  const cause = has(level, "order") ? "LIMIT with an ORDER BY that may leave a tie" : "LIMIT with no ORDER BY";
  return { ...rowsOf(cause, select), cuts: select && cutsOf(select.tokens) };
}

function windowAt(tokens: Token[], at: number): Ordering | undefined {
  const isCall = (token: Token): boolean => token.depth === tokens[at]!.depth && !is(token, "(", ")", "filter");
  const name = tokens.slice(0, at).findLast(isCall)?.value ?? "";
  const select = selectRound(tokens, at, false);
  const namedWindow = (token: Token | undefined): Token[] => {
    const found = select?.windows.find(([first]) => first!.value === token?.value);
    return found ? inBracket(found, 2) : [];
  };
  const own = is(tokens[at + 1], "(") ? inBracket(tokens, at + 1) : [];
  const parts = [namedWindow(own[0] ?? tokens[at + 1]), own];
  if (!BY_PLACE.test(name) && !COLLECTS.test(name) && !parts.some((part) => has(part, "rows"))) return undefined;
  const terms = ["partition", "order"].flatMap((word) =>
    parts.flatMap((part) => termsOf(clauseOf(part, word, ["order", ...FRAMES]))),
  );
  return sortedOrNot({ cause: `${name}() over rows in no fixed order`, select, terms });
}

function collectionAt(tokens: Token[], at: number): Ordering | undefined {
  const [name, call] = [tokens[at]!.value, inBracket(tokens, at + 1)];
  // PostgreSQL sorts distinct values.
  if (is(tokens[at + call.length + 3], "over") || (is(call[0], "distinct") && !name.includes("group")))
    return undefined;
  return sortedOrNot({
    cause: `${name}() of rows in no fixed order`,
    ...groupsOf(selectRound(tokens, at, false)),
    terms: termsOf(clauseOf(call, "order")),
    values: listOf(call.slice(is(call[0], "distinct") ? 1 : 0, placeOf(call, ["order"]))),
  });
}

function distinctOnAt(tokens: Token[], at: number): Ordering {
  const ordering = rowsOf("DISTINCT ON with an ORDER BY that may leave a tie", selectRound(tokens, at, false));
  const [on, { terms }] = [listOf(inBracket(tokens, at + 2)), ordering];
  // ORDER BY must start with the same expressions, and there an alias has been looked up.
  const within = terms.length < on.length ? on : terms.slice(0, on.length).map(({ value }) => value);
  return { ...ordering, within, cuts: FIRST_ROW };
}

function matchesOf(select: Select): Ordering {
  const values = listOf(clauseOf(select.tokens, "set")).map((item) => item.slice(placeOf(item, ["="]) + 1));
  const cure = "Give each row one match, by a unique key or GROUP BY";
  return {
    cause: "UPDATE ... FROM with several matches for a row",
    cure,
    select,
    isWithinTarget: true,
    terms: [],
    values,
  };
}

/** What a query takes from a group's rows outside its aggregates. */
function bareValues({ items, having }: Select): Token[][] {
  const partsOf = (tokens: Token[]): Token[][] => {
    const calls = aggregatesIn(tokens);
    const parts: Token[][] = [];
    for (let at = 0; at < tokens.length; at++) {
      const call = calls.find(([first]) => first === tokens[at]);
      if (call) at += call.length - 1;
      else if (is(tokens[at], "over")) at = is(tokens[at + 1], "(") ? closeOf(tokens, at + 1) : at + 1;
      else if (opensQuery(tokens, at)) parts.push(tokens.slice(at, (at = closeOf(tokens, at)) + 1));
      else if (namesValue(tokens, at)) parts.push(tokens.slice(is(tokens[at - 1], ".") ? at - 2 : at, at + 1));
    }
    return parts;
  };
  const isPlain = (value: Token[]): boolean =>
    aggregatesIn(value).length === 0 && !value.some((token) => is(token, "over"));
  return [
    ...items.flatMap(({ value }) => (isPlain(value) ? [value] : partsOf(value))),
    ...partsOf(having).filter((part) => !items.some(({ name }) => name && spelt([name]) === spelt(part))),
  ];
}

/** SQLite takes such a column from any row of the group, or from the row of a lone min() or max(). */
function bareColumnsOf(select: Select): Ordering {
  const extremes = aggregatesIn(select.tokens).filter(([name]) => is(name, "min", "max"));
  const [call] = new Set(extremes.map(spelt)).size === 1 && !has(extremes[0]!, "filter") ? extremes : [];
  return {
    cause: "a column outside GROUP BY that may differ within a group",
    cure: "Put the column in GROUP BY or in an aggregate",
    ...groupsOf(select),
    terms: call ? [{ value: inBracket(call, 1), direction: is(call[0], "max") ? "DESC" : "NULLS LAST" }] : [],
    values: bareValues(select),
    cuts: FIRST_ROW,
  };
}

/** Whether the subquery in the bracket at `open` stands for one value, and not for a table or a list. */
function isOneValue(tokens: Token[], open: number): boolean {
  if (open < 0 || is(tokens[open - 1], "in", "exists", "from", "join", "as", "materialized")) return false;
  if (!is(tokens[open - 1], ",")) return true;
  const { depth } = tokens[open]!;
  const startsList = (token: Token): boolean =>
    token.depth < depth || (token.depth === depth && is(token, "select", "from", "by", "returning"));
  let at = open;
  while (at > 0 && !startsList(tokens[at]!)) at--;
  return !is(tokens[at], "from");
}

/** Where a query takes one of several rows, or takes them in turn, with no clause that says so. */
function picksAt(tokens: Token[], at: number, dialect: Dialect): Ordering[] {
  const [select, open] = [selectRound(tokens, at, false), bracketRound(tokens, at)];
  if (!select || is(tokens[open - 1], "exists")) return [];
  if (select.target.length > 0) return select.from.length > 0 ? [matchesOf(select)] : [];
  const picks = dialect === "SQLite" && (select.isOneRow || select.group.length > 0) ? [bareColumnsOf(select)] : [];
  const isCompound = is(tokens[at + select.tokens.length], ...COMPOUND);
  const whole = isCompound ? selectRound(tokens, at, true) : select;
  const firstRow = (cause: string, cure: string): void => {
    if (!whole || !has(whole.tokens, "limit", "fetch")) picks.push({ ...rowsOf(cause, whole), cure, cuts: FIRST_ROW });
  };
  const before = tokens[open < 0 ? at - 1 : open - 1];
  if (dialect === "SQLite") {
    if (isOneValue(tokens, open))
      firstRow("a subquery that may give several rows for one value", "Make it give one row, by a unique key");
  } else if (has(select.tokens, "into") && !is(clauseOf(select.tokens, "into")[0], "strict"))
    firstRow("SELECT INTO of a query that may give several rows", "Write INTO STRICT");
  else if (is(before, "array") && !is(tokens[open - 3], "any", "all"))
    picks.push(sortedOrNot(rowsOf("ARRAY() of rows in no fixed order", whole)));
  else if (open < 0 ? is(before, "in", "for") : is(before, "in") && is(tokens[open - 3], "for"))
    picks.push(sortedOrNot(rowsOf("a loop or cursor over rows in no fixed order", whole)));
  return picks;
}

function orderingAt(tokens: Token[], at: number, dialect: Dialect): Ordering | Ordering[] | undefined {
  const [{ kind, value }, next] = [tokens[at]!, tokens[at + 1]];
  if (kind !== "word") return undefined;
  if (startsQuery(tokens, at)) return picksAt(tokens, at, dialect);
  if (/^(limit|offset|fetch)$/.test(value)) return limitAt(tokens, at);
  if (value === "over" && is(tokens[at - 1], ")")) return windowAt(tokens, at);
  if (value === "distinct" && is(next, "on")) return distinctOnAt(tokens, at);
  if (!is(next, "(")) return undefined;
  if (COLLECTS.test(value) || value === "any_value") return collectionAt(tokens, at);
  const select = value === "nextval" ? selectRound(tokens, at, false) : undefined;
  return select && sortedOrNot(rowsOf(NUMBERS_ROWS, select));
}

/** `numbered` has the places where the rows start of each write that generates keys. */
export function orderingsOf(tokens: Token[], numbered: number[], dialect: Dialect): Ordering[] {
  const writes = numbered.flatMap((from) => {
    if (!startsQuery(tokens, from) && !is(tokens[from], "with", "table", "(")) return [];
    const start = is(tokens[from], "(") ? from + 1 : from;
    const verb = start + placeOf(tokens.slice(start, -1), ["select", "update", "delete"]);
    return sortedOrNot(rowsOf(NUMBERS_ROWS, selectRound(tokens, verb, true)));
  });
  // A long list of VALUES can draw from a sequence in each row.
  const first = tokens.findIndex((token) => is(token, "select", "update", "limit", "offset", "fetch"));
  const others = tokens.flatMap((_, at) => (first >= 0 && at >= first && orderingAt(tokens, at, dialect)) || []);
  return [...others, ...writes].filter(({ select }) => readsTables(tokens, select));
}

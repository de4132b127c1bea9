import { bracketRound, is, listAt, type Token } from "../text/tokens.js";
import { clauseOf, inBracket, isNumber, listOf, placeOf, readsTables, selectRound, type Select } from "./select.js";

/** A place where a statement's result follows the order of a query's rows. */
export interface Ordering {
  cause: string;
  /** Undefined if it is of a form that is not understood. */
  select: Select | undefined;
  /** What sorts the rows. */
  terms: Token[][];
  /** Rows that are alike in these can change places. */
  values?: Token[][];
  /** Only a tie across one of these counts of rows matters. */
  cuts?: number[];
  /** Nothing sorts the rows, so they come as they are stored. */
  isAsStored?: boolean;
  /** It fails even where there is one row, so that the fault shows before it matters. */
  needsProof?: boolean;
}

export const NUMBERS_ROWS = "keys that are generated for a query's rows in no fixed order";
const BY_PLACE = /^(row_number|ntile|lag|lead|(first|last|nth)_value)$/;
const COLLECTS = /^(group_concat|(string|array|jsonb?(_object)?)_agg|xmlagg|jsonb?_group_(array|object))$/;
const FRAMES = ["rows", "range", "groups"];

function cutsRows(tokens: Token[], at: number): boolean {
  const [token, next] = [tokens[at], tokens[at + 1]];
  if (is(tokens[at - 1], ".", "as")) return false;
  if (is(token, "limit")) return !is(next, "0", "all", "-");
  if (is(token, "offset")) return (isNumber(next) || is(next, "(")) && !is(next, "0");
  return is(next, "first", "next") && tokens.slice(at).some((each) => is(each, "only"));
}

/** The counts of rows after which the result starts and ends, if they are plain numbers. */
function cutsOf(level: Token[]): number[] | undefined {
  const [limit, offset] = [clauseOf(level, "limit"), clauseOf(level, "offset")];
  if (!isNumber(limit[0]) || limit.length > 1 || offset.length > 1 || !offset.every(isNumber)) return undefined;
  const skipped = Number(offset[0]?.value ?? 0);
  return [skipped, skipped + Number(limit[0]!.value)];
}

function limitAt(tokens: Token[], at: number): Ordering | undefined {
  const open = bracketRound(tokens, at);
  const level = open < 0 ? tokens : inBracket(tokens, open);
  if (!cutsRows(tokens, at) || is(tokens[open - 1], "exists") || placeOf(level, ["perform"]) < level.length)
    return undefined;
  const select = selectRound(tokens, at, true);
  const terms = select?.order ?? [];
  const needsProof = placeOf(level, ["order"]) === level.length;
  const cause = needsProof ? "LIMIT with no ORDER BY" : "LIMIT with an ORDER BY that may leave a tie";
  return { cause, select, terms, values: select?.items, cuts: cutsOf(level), needsProof };
}

/** A subquery that is a query's only source passes its order on. */
function unsorted(ordering: Ordering): Ordering {
  const from = ordering.select?.from ?? [];
  const isLone = !ordering.select?.merged && is(from[0], "(") && from.length <= listAt(from, 1).end + 3;
  const inner = isLone ? selectRound(from, listAt(from, 1).end - 1, true) : undefined;
  if (!inner?.order.length) return { ...ordering, isAsStored: true };
  return { cause: ordering.cause, select: inner, terms: inner.order, values: inner.items };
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
  const termsOf = (word: string): Token[][] =>
    parts.flatMap((part) => listOf(clauseOf(part, word, ["order", ...FRAMES])));
  const countsRows = parts.some((part) => placeOf(part, ["rows"]) < part.length);
  if (!BY_PLACE.test(name) && !COLLECTS.test(name) && !countsRows) return undefined;
  const terms = [...termsOf("partition"), ...termsOf("order")];
  const ordering = { cause: `${name}() over rows in no fixed order`, select, terms };
  return terms.length > 0 ? ordering : unsorted(ordering);
}

function collectionAt(tokens: Token[], at: number): Ordering | undefined {
  const call = inBracket(tokens, at + 1);
  const [name, whole] = [tokens[at]!.value, selectRound(tokens, at, false)];
  // PostgreSQL sorts distinct values.
  if (is(tokens[at + call.length + 3], "over") || (is(call[0], "distinct") && !name.includes("group")))
    return undefined;
  const order = listOf(clauseOf(call, "order"));
  const ordering = {
    cause: `${name}() of rows in no fixed order`,
    select: whole && { ...whole, group: [], source: whole.source.slice(0, placeOf(whole.source, ["group", "having"])) },
    terms: [...(whole?.group ?? []), ...order],
    values: listOf(call.slice(0, placeOf(call, ["order"]))),
  };
  return order.length > 0 ? ordering : unsorted(ordering);
}

function distinctOnAt(tokens: Token[], at: number): Ordering {
  const select = selectRound(tokens, at, false);
  const terms = select?.order.length ? select.order : listOf(inBracket(tokens, at + 2));
  return { cause: "DISTINCT ON with an ORDER BY that may leave a tie", select, terms, values: select?.items };
}

function numbering(select: Select | undefined): Ordering {
  const values = select?.items.length ? select.items : undefined;
  const ordering = { cause: NUMBERS_ROWS, select, terms: select?.order ?? [], values };
  return ordering.terms.length > 0 ? ordering : unsorted(ordering);
}

function orderingAt(tokens: Token[], at: number): Ordering | undefined {
  const [{ kind, value }, next] = [tokens[at]!, tokens[at + 1]];
  if (kind !== "word") return undefined;
  if (/^(limit|offset|fetch)$/.test(value)) return limitAt(tokens, at);
  if (value === "over" && is(tokens[at - 1], ")")) return windowAt(tokens, at);
  if (value === "distinct" && is(next, "on")) return distinctOnAt(tokens, at);
  if (!is(next, "(")) return undefined;
  if (COLLECTS.test(value)) return collectionAt(tokens, at);
  const select = value === "nextval" ? selectRound(tokens, at, false) : undefined;
  return select && numbering(select);
}

/** `numbered` has the places where the rows start of each insert that generates keys. */
export function orderingsOf(tokens: Token[], numbered: number[]): Ordering[] {
  const inserts = numbered.flatMap((from) => {
    if (!is(tokens[from], "select", "with", "table", "(")) return [];
    const start = is(tokens[from], "(") ? from + 1 : from;
    return numbering(selectRound(tokens, start + placeOf(tokens.slice(start, -1), ["select"]), true));
  });
  // A long list of VALUES can draw from a sequence in each row.
  const first = tokens.findIndex((token) => is(token, "select", "update", "limit", "offset", "fetch"));
  const all = [...tokens.flatMap((_, at) => (first >= 0 && at >= first && orderingAt(tokens, at)) || []), ...inserts];
  return all.filter(({ select }) => readsTables(tokens, select));
}

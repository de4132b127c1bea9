import type { Dialect } from "../database.js";
import { bracketRound, is, type Token } from "../text/tokens.js";
import { FIRST_ROW, groupsOf, NUMBERS_ROWS, rowsOf, sortedOrNot, type Ordering } from "./ordering.js";
import { picksAt } from "./picks.js";
import {
  clauseOf,
  COLLECTS,
  has,
  inBracket,
  isNumber,
  listOf,
  placeOf,
  readsTables,
  selectRound,
  startsQuery,
  termsOf,
} from "./select.js";

const BY_PLACE = /^(row_number|ntile|lag|lead|(first|last|nth)_value)$/;
const FRAMES = ["rows", "range", "groups"];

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

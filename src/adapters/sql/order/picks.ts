import type { Dialect } from "../database.js";
import { bracketRound, is, type Token } from "../text/tokens.js";
import { FIRST_ROW, groupsOf, rowsOf, sortedOrNot, type Ordering } from "./ordering.js";
import {
  aggregatesIn,
  clauseOf,
  closeOf,
  COMPOUND,
  followsCompound,
  has,
  inBracket,
  isOfOneRow,
  listOf,
  namesValue,
  opensQuery,
  placeOf,
  readsTables,
  selectRound,
  spelt,
  type Select,
} from "./select.js";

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
  return [
    ...items.flatMap(({ value }) => (isOfOneRow(value) ? [value] : partsOf(value))),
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

/** With LIMIT the query says which row it takes, and that is judged apart. */
const firstRowOf = (
  select: Select | undefined,
  cause: string,
  cure = "Make it give one row, by a unique key",
): Ordering[] =>
  select && has(select.tokens, "limit", "fetch") ? [] : [{ ...rowsOf(cause, select), cure, cuts: FIRST_ROW }];

/** Where what is round a query takes one of its rows, or takes them in turn, with no clause that says so. */
function usesOf(tokens: Token[], at: number, select: Select | undefined, dialect: Dialect): Ordering | Ordering[] {
  const open = bracketRound(tokens, at);
  if (dialect === "SQLite")
    return isOneValue(tokens, open) ? firstRowOf(select, "a subquery that may give several rows for one value") : [];
  const [before, into] = [tokens[open < 0 ? at - 1 : open - 1], clauseOf(select?.tokens ?? [], "into")];
  if (into.length > 0 && !is(into[0], "strict"))
    return firstRowOf(select, "SELECT INTO of a query that may give several rows", "Write INTO STRICT");
  if (is(before, "array") && !is(tokens[open - 3], "any", "all"))
    return sortedOrNot(rowsOf("ARRAY() of rows in no fixed order", select));
  const isLoop = open < 0 ? is(before, "in", "for") : is(before, "in") && is(tokens[open - 3], "for");
  return isLoop ? sortedOrNot(rowsOf("a loop or cursor over rows in no fixed order", select)) : [];
}

/** A function in PostgreSQL's plain SQL returns the first row of its last query. */
export function resultOf(tokens: Token[]): Ordering[] {
  const select = selectRound(tokens, placeOf(tokens, ["select"]), true);
  const isQuery = select && !has(tokens, "insert") && readsTables(tokens, select);
  return isQuery ? firstRowOf(select, "a query that may give several rows for its one result") : [];
}

function hasFrom(tokens: Token[], start: number): boolean {
  let at = start + 1;
  while (at < tokens.length && !is(tokens[at], "from", "union")) at++;
  return is(tokens[at], "from") || tokens[at]?.depth !== tokens[start]!.depth;
}

/** Where the query that starts at `at` leaves a choice of rows to the database. */
export function picksAt(tokens: Token[], at: number, dialect: Dialect): Ordering[] {
  const isLaterPart = followsCompound(tokens, at);
  // A script can join thousands of plain rows by UNION.
  if (isLaterPart && !hasFrom(tokens, at)) return [];
  const select = selectRound(tokens, at, false);
  if (!select || is(tokens[bracketRound(tokens, at) - 1], "exists")) return [];
  if (select.target.length > 0) return select.from.length > 0 ? [matchesOf(select)] : [];
  const bare = dialect === "SQLite" && (select.isOneRow || select.group.length > 0) ? [bareColumnsOf(select)] : [];
  if (isLaterPart) return bare;
  const whole = is(tokens[at + select.tokens.length], ...COMPOUND) ? selectRound(tokens, at, true) : select;
  return bare.concat(usesOf(tokens, at, whole, dialect));
}

import { is, isName, type Token } from "../text/tokens.js";
import { nameAt, type Name } from "../text/writes.js";
import { clauseOf, closeOf, has, inBracket, listOf, opensQuery, placeOf, selectRound, spelt } from "./select.js";
import type { Select } from "./select.js";

/** What is known of a table's rows, or a subquery's. */
export interface Shape {
  columns: string[];
  /** Columns such as a rowid, which a star leaves out. */
  hidden?: string[];
  /** Each unique key. An empty one says that there is one row. */
  keys: string[][];
  /** A key may have NULL in these, and in many rows. */
  nullable?: string[];
  /** Whether every station reads its rows in one order: `whole` if only a query with no WHERE does. */
  isReadAlike?: boolean | "whole";
}

/** One of the tables or subqueries that a query joins. */
export interface Source {
  /** Undefined for a join that is not understood, in which any name may be a column's. */
  alias?: Token;
  /** The caller looks up its shape. */
  table?: Name;
  shape?: Shape;
  on: Token[];
  using: Token[];
  isLeftJoined?: boolean;
}

const JOIN_WORDS = ["natural", "left", "inner", "cross", "outer"];
const NO_ALIAS = ["indexed", "not", "with", "tablesample"];

/** A subquery's groups are its key. */
function shapeOf(query: Token[]): Shape | undefined {
  const row = clauseOf(query, "values", ["on", "returning"]);
  if (is(query[0], "insert", "values") && listOf(row).length === 1) return { columns: [], keys: [[]] };
  const select = is(query[0], "select") ? selectRound(query, 0, true) : undefined;
  if (select?.isOneRow) return { columns: [], keys: [[]] };
  if (!select?.group.length || select.merged || select.items.some(({ name }) => !name)) return undefined;
  const key = select.group.map((term) => select.items.find(({ value }) => value === term)?.name!.value);
  const columns = select.items.map(({ name }) => name!.value);
  return { columns, keys: key.every((name) => name !== undefined) ? [key] : [] };
}

function sourceOf(part: Token[], named: Token[], isLeftJoined: boolean): Source {
  const isLateral = is(part[0], "lateral");
  const tokens = part.slice(Number(isLateral), placeOf(part, ["on", "using"]));
  const joined = { on: clauseOf(part, "on", []), using: clauseOf(part, "using", []).filter(isName), isLeftJoined };
  if (is(tokens[0], "(") && !opensQuery(tokens, 0)) return joined;
  const name = isName(tokens[0]) ? nameAt(tokens, 0) : undefined;
  const open = name?.end ?? 0;
  const rest = tokens.slice(is(tokens[open], "(") ? closeOf(tokens, open) + 1 : open).filter((each) => !is(each, "as"));
  const alias = isName(rest[0]) && !is(rest[0], ...NO_ALIAS) ? rest[0] : tokens[Math.max(open - 1, 0)];
  // A function, or a list of other names for the columns.
  if (isLateral || (name && is(tokens[open], "(")) || is(rest[1], "(")) return { ...joined, alias };
  if (!name) return { ...joined, alias, shape: shapeOf(inBracket(tokens, 0)) };
  const own = listOf(named.slice(is(named[1], "recursive") ? 2 : 1)).find(
    (query) => !name.schema && spelt(query.slice(0, 1)) === name.name.toLowerCase(),
  );
  if (!own) return { ...joined, alias, table: name };
  return { ...joined, alias, shape: is(own[1], "as") && is(own[2], "(") ? shapeOf(inBracket(own, 2)) : undefined };
}

/** An UPDATE's table comes first. */
export function sourcesOf(select: Select | undefined): Source[] {
  if (!select || select.merged) return [];
  const { target, from, named } = select;
  const sources = target.length > 0 ? [sourceOf(target, [], false)] : [];
  const isDeleteUsing = is(select.tokens[0], "delete") && has(from, "using");
  if (isDeleteUsing || has(from, "right", "full")) return [...sources, { on: [], using: [] }];
  for (let [at, isLeftJoined] = [0, false]; at < from.length;) {
    const end = placeOf(from, [",", "join"], at);
    const part = from.slice(at, end);
    const words = part.splice(part.findLastIndex((token) => !is(token, ...JOIN_WORDS)) + 1);
    sources.push(sourceOf(part, named, isLeftJoined));
    [at, isLeftJoined] = [end + 1, has(words, "left")];
  }
  return sources;
}

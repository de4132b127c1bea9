import { is, isName, listAt, type Token } from "./tokens.js";

export type Action = "insert" | "update" | "delete" | "truncate";

export interface Name {
  schema?: string;
  name: string;
}

/** A change that a statement makes to one table. */
export interface Write {
  table: Name;
  action: Action;
  /** The columns that it names. Without them, an insert fills the first `width`, and an update may change any. */
  columns?: string[];
  /** Unknown for a query with a star. */
  width?: number;
  /** The columns that are set to DEFAULT, by name or by place. */
  defaulted?: (string | number)[];
  /** The columns that are set to a number that could be an object's, by name or by place. */
  numbers?: (string | number)[];
  /** Where an insert's rows start among the tokens, or where an UPDATE or a DELETE does. */
  rowsAt?: number;
}

const LIST_ENDS = ["from", "where", "union", "except", "intersect", "order", "group", "limit", "returning", "on"];

/** The objects that come with PostgreSQL have lower numbers, which are the same everywhere. */
const FIRST_OWN_OID = 16_384;

export const mayBeOid = (token: Token | undefined): boolean =>
  token !== undefined &&
  token.kind !== "name" &&
  /^\d{5,10}$/.test(token.value) &&
  Number(token.value) >= FIRST_OWN_OID;

/** The name that starts at `at`, and where it ends. */
export function nameAt(tokens: Token[], at: number): Name & { end: number } {
  let [schema, end] = [undefined as string | undefined, is(tokens[at], "only") ? at + 1 : at];
  for (; is(tokens[end + 1], ".") && isName(tokens[end + 2]); end += 2) schema = tokens[end]!.value;
  return { schema, name: tokens[end]?.value ?? "", end: end + 1 };
}

/** The items of a list that ends at one of the words. */
function listUntil(tokens: Token[], from: number, words: string[]): Token[][] {
  const depth = tokens[from]?.depth;
  const ends = (token: Token, at: number): boolean =>
    at > from && token.depth === depth && is(token, ...words) && !is(tokens[at - 1], "distinct");
  const end = tokens.findIndex(ends);
  return listAt(tokens.slice(from, end < 0 ? undefined : end), 0).items;
}

function insertAt(tokens: Token[], from: number, table: Name): Write {
  const write: Write = { table, action: "insert", defaulted: [] };
  let at = is(tokens[from], "as") ? from + 2 : from;
  if (is(tokens[at], "(") && !is(tokens[at + 1], "select", "with", "values", "(")) {
    const { items, end } = listAt(tokens, at + 1);
    [write.columns, at] = [items.map(([first]) => first?.value ?? ""), end + 1];
  }
  if (is(tokens[at], "overriding")) at += 3;
  write.rowsAt = at;
  if (is(tokens[at], "default")) write.width = 0;
  else if (is(tokens[at], "from")) write.width = Infinity;
  else if (is(tokens[at], "select")) {
    const items = listUntil(tokens, at + 1, LIST_ENDS);
    if (!items.some((item) => is(item.at(-1), "*"))) write.width = items.length;
  }
  const [defaulted, numbers] = [new Set<number>(), new Set<number>()];
  while (is(tokens[at], "values", ",") && is(tokens[at + 1], "(")) {
    const { items, end } = listAt(tokens, at + 2);
    for (const [place, [first]] of items.entries()) {
      if (is(first, "default")) defaulted.add(place);
      if (mayBeOid(first)) numbers.add(place);
    }
    // A trigger's NEW.* is a whole row.
    [write.width, at] = [items.some((item) => is(item.at(-1), "*")) ? Infinity : items.length, end + 1];
  }
  const named = (places: Set<number>): (string | number)[] =>
    [...places].map((place) => write.columns?.[place] ?? place);
  return { ...write, defaulted: named(defaulted), numbers: named(numbers) };
}

function updateAt(tokens: Token[], from: number, table: Name): Write {
  const set = tokens.findIndex((token, at) => at >= from && is(token, "set"));
  const [columns, defaulted, numbers]: [string[], string[], string[]] = [[], [], []];
  for (const item of listUntil(tokens, set + 1, ["from", "where", "returning"])) {
    const names = item
      .slice(
        0,
        item.findIndex((token) => is(token, "=")),
      )
      .filter(isName)
      .map(({ value }) => value);
    columns.push(...names);
    if (item.some((token) => is(token, "default"))) defaulted.push(...names);
    if (is(item.at(-2), "=") && mayBeOid(item.at(-1))) numbers.push(...names);
  }
  return { table, action: "update", columns, defaulted, numbers, rowsAt: from };
}

/** The writes of one statement, with those of its WITH, ON CONFLICT and MERGE clauses. */
export function writesOf(tokens: Token[]): Write[] {
  const writes: Write[] = [];
  let table: Name & { end: number } = { name: "", end: 0 };
  for (const [at, token] of tokens.entries()) {
    if (token.kind !== "word") continue;
    const [verb, next] = [token.value, tokens[at + 1]];
    if ((verb === "insert" || verb === "merge") && is(next, "into")) {
      table = nameAt(tokens, at + 2);
      if (verb === "insert") writes.push(insertAt(tokens, table.end, table));
    } else if (verb === "copy" && at === 0 && isName(next)) {
      writes.push(insertAt(tokens, (table = nameAt(tokens, 1)).end, table));
    } else if (verb === "insert" && is(tokens[at - 1], "then")) {
      writes.push(insertAt(tokens, at + 1, table));
    } else if (verb === "update" && !is(tokens[at - 1], "for", "key", "on")) {
      writes.push(updateAt(tokens, at, is(next, "set") ? table : nameAt(tokens, at + 1)));
    } else if (verb === "delete" && (is(next, "from") || is(tokens[at - 1], "then"))) {
      writes.push({ action: "delete", table: is(next, "from") ? nameAt(tokens, at + 2) : table, rowsAt: at });
    } else if (verb === "truncate") {
      for (const item of listAt(tokens, at + (is(next, "table") ? 2 : 1)).items)
        writes.push({ action: "truncate", table: nameAt(item, 0) });
    }
  }
  return writes;
}

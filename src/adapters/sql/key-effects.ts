import type { KeyedTable } from "./database.js";
import { is, listAt, statementsOf, type Token } from "./text/tokens.js";
import { nameAt, writesOf } from "./text/writes.js";
import { wordsOf } from "./rows.js";
import { withStandardNames } from "./sqlite/script.js";

/** What a statement's text shows that it does to one table's generated keys. */
export interface KeyEffect {
  /** How many it is sure to take. */
  takes: number;
  mayTake: boolean;
  /** The highest key that it may free. */
  deletes?: bigint | "any";
  /** It makes the table, or may start its keys again. */
  resets?: "creates" | "restarts";
  /** It renames the table, which a heading then names so. */
  becomes?: string;
}

const SQLITE_NAME = /\[(\w[\w $]*)\]|`(\w[\w $]*)`/g;
const NONE: KeyEffect = { takes: 0, mayTake: false };

const numberIn = (tokens: Token[] | undefined): bigint | undefined =>
  tokens?.length === 1 && tokens[0]!.kind === "word" && /^\d+$/.test(tokens[0]!.value)
    ? BigInt(tokens[0]!.value)
    : undefined;
const isNamed = (token: Token | undefined, name: string): boolean => token?.value.toLowerCase() === name.toLowerCase();

/** An INSERT of VALUES, or a DELETE by key, with no other clause. */
function plainEffect(tokens: Token[], { table, column, place }: KeyedTable): KeyEffect | undefined {
  let at = nameAt(tokens, 2).end;
  if (!isNamed(tokens[at - 1], table)) return undefined;
  if (is(tokens[0], "delete")) {
    const isByKey = is(tokens[at], "where") && isNamed(tokens[at + 1], column) && is(tokens[at + 2], "=");
    return { ...NONE, deletes: (isByKey ? numberIn(tokens.slice(at + 3)) : undefined) ?? "any" };
  }
  if (!is(tokens[0], "insert") || !is(tokens[1], "into")) return undefined;
  if (is(tokens[at], "default")) return { takes: 1, mayTake: true };
  if (is(tokens[at], "(")) {
    const { items, end } = listAt(tokens, at + 1);
    if (items.some((item) => item.length !== 1 || /^(_?rowid_?|oid)$/.test(item[0]!.value))) return undefined;
    [place, at] = [items.findIndex(([name]) => isNamed(name, column)), end + 1];
  }
  const effect = { ...NONE };
  while (is(tokens[at], "values", ",") && is(tokens[at + 1], "(")) {
    const { items, end } = listAt(tokens, at + 2);
    const key = items[place];
    if (!key || (key.length === 1 && is(key[0], "null", "default"))) effect.takes++;
    if (numberIn(key) === undefined) effect.mayTake = true;
    at = end + 1;
  }
  return at === tokens.length || is(tokens[at], "returning") ? effect : undefined;
}

function effectOf(tokens: Token[], words: Set<string>, keyed: KeyedTable): KeyEffect | undefined {
  const names = (name: string): boolean => wordsOf(name).every((word) => words.has(word));
  const has = (...verbs: string[]): boolean => tokens.some((token) => is(token, ...verbs));
  const writes = has("insert", "replace", "update", "delete", "merge", "copy", "do");
  if (is(tokens[0], "create")) {
    const creates = is(tokens[1], "table") && isNamed(tokens[nameAt(tokens, 2).end - 1], keyed.table);
    return creates ? { ...NONE, resets: "creates" } : undefined;
  }
  const deletes = has("delete") && !is(tokens[0], "alter") ? "any" : undefined;
  const plain = plainEffect(tokens, keyed);
  if (plain) return plain;
  if (is(tokens[0], "drop", "truncate") && names(keyed.table))
    return is(tokens[0], "truncate") || is(tokens[1], "table") ? { ...NONE, resets: "restarts" } : undefined;
  if ((writes || has("select", "call", "truncate")) && keyed.triggeredBy.some(names))
    return { takes: 0, mayTake: true, deletes };
  if (!names(keyed.table)) return undefined;
  const movesKeys = writesOf(tokens).some(
    ({ action, columns }) =>
      action === "update" && columns?.some((name) => name.toLowerCase() === keyed.column.toLowerCase()),
  );
  return { takes: 0, mayTake: writes && !is(tokens[0], "update", "delete"), deletes: movesKeys ? "any" : deletes };
}

/** Adds the name that a table had before an ALTER TABLE ... RENAME TO, since earlier statements use that. */
function renameEffects(tokens: Token[], tables: KeyedTable[]): [string, KeyEffect][] {
  if (!is(tokens[0], "alter") || !is(tokens.at(-3), "rename") || !is(tokens.at(-2), "to")) return [];
  const [from, to] = [tokens.at(-4)!, tokens.at(-1)!];
  for (const [index, keyed] of tables.entries())
    if (keyed.triggeredBy.some((name) => isNamed(to, name)))
      tables[index] = { ...keyed, triggeredBy: [...keyed.triggeredBy, from.value] };
  return tables
    .filter(({ table }) => isNamed(to, table))
    .map((keyed) => {
      // PostgreSQL's headings name the sequence, which keeps its name.
      const name =
        keyed.name === keyed.table ? (tables.find(({ name }) => isNamed(from, name))?.name ?? from.value) : keyed.name;
      const earlier = tables.findIndex((each) => each.name === name && isNamed(from, each.table));
      tables[earlier < 0 ? tables.length : earlier] = { ...keyed, name, table: from.value };
      return [name, { ...NONE, becomes: keyed.name }];
    });
}

/** The names, in lower case, of the tables that a script drops or renames. */
export function tablesEnded(script: string): string[] {
  if (!/\b(drop|rename)\b/i.test(script)) return [];
  return [...statementsOf(withStandardNames(script))].flatMap(({ tokens }) => {
    const name = is(tokens[0], "drop") ? tokens.at(-1) : is(tokens.at(-3), "rename") ? tokens.at(-4) : undefined;
    return is(tokens[1], "table") && name ? name.value.toLowerCase() : [];
  });
}

/** The last statement's first, each with its table's name in a heading. `tables` gains the tables' earlier names. */
export function keyEffects(script: string, tables: KeyedTable[]): [string, KeyEffect][] {
  const text = script.toLowerCase();
  const isInText = ({ table, triggeredBy }: KeyedTable): boolean =>
    [table, ...triggeredBy].some((name) => text.includes(name.toLowerCase()));
  let named = tables.filter(isInText);
  const effects: [string, KeyEffect][] = [];
  const statements = named.length > 0 ? [...statementsOf(script.replace(SQLITE_NAME, '"$1$2"'))] : [];
  for (const { tokens } of statements.reverse()) {
    effects.push(...renameEffects(tokens, tables));
    if (is(tokens[0], "alter")) named = tables.filter(isInText);
    const words = new Set(
      tokens.flatMap(({ kind, value }, at) =>
        kind === "mark" || (kind === "text" && !is(tokens[at - 2], "nextval")) ? [] : wordsOf(value),
      ),
    );
    for (const table of named) {
      const effect = effectOf(tokens, words, table);
      if (effect) effects.push([table.name, effect]);
    }
  }
  return effects;
}

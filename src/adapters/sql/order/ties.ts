import { dependsOnPlace } from "../database.js";
import { hasOwn } from "../heading.js";
import { is, isName, type Token } from "../text/tokens.js";
import { nameAt, type Name } from "../text/writes.js";
import { NUMBERS_ROWS, type Ordering } from "./orderings.js";
import { inBracket, isNumber, placeOf, type Select } from "./select.js";

/** What the catalogue says of a table. Names are in lower case. */
export interface Shape {
  columns: string[];
  /** Each unique key that has no NULL. */
  keys: string[][];
  /** Whether every station reads its rows in one order: `whole` if only a query with no WHERE does. */
  isReadAlike?: boolean | "whole";
}

export const tiedReason = ({ cause }: Ordering, through?: string): string =>
  `${dependsOnPlace(cause, through, "Add an ORDER BY that ends with a unique key")} If ties do no harm, add the line -- wilco: own order`;

/** Whether the record's author has said that this order may differ. */
export const isVouchedFor = ({ cause }: Ordering, record: string): boolean =>
  hasOwn("order", record) || (cause === NUMBERS_ROWS && hasOwn("keys", record));

/** The table that the query reads, if it reads just one. */
export function tableOf({ select }: Ordering): (Name & { alias: string }) | undefined {
  if (!select || select.merged || !isName(select.from[0])) return undefined;
  const name = nameAt(select.from, 0);
  const rest = select.from.slice(name.end).filter((token) => !is(token, "as"));
  const isNamedQuery = select.named.some(({ value, depth }) => value === name.name && depth === select.named[0]!.depth);
  return rest.length > 1 || isNamedQuery ? undefined : { ...name, alias: (rest[0]?.value ?? name.name).toLowerCase() };
}

function splitItem(item: Token[]): { value: Token[]; name: Token } {
  const [before, name] = [item.at(-2), item.at(-1)!];
  const hasAlias = isName(name) && (is(before, ")") || (item.length === 2 && isName(before)));
  return { value: item.slice(0, is(before, "as") ? -2 : hasAlias ? -1 : undefined), name };
}

/** A term can give an item of the query by its place or its name. */
function splitTerm(term: Token[], { items, merged }: Select): { value: Token[]; direction: Token[] } {
  const end = placeOf(term, ["asc", "desc", "nulls", "using"]);
  const [first] = term as [Token];
  const all = items.map(splitItem);
  const isNamed = ({ name, value }: (typeof all)[0], at: number): boolean =>
    value.length < items[at]!.length && name.value.toLowerCase() === first.value.toLowerCase();
  const item = end > 1 ? undefined : isNumber(first) ? all[Number(first.value) - 1] : all.find(isNamed);
  return { value: item ? (merged ? [item.name] : item.value) : term.slice(0, end), direction: term.slice(end) };
}

const spelt = (tokens: Token[], alias?: string): string =>
  tokens
    .slice(is(tokens[1], ".") && tokens[0]!.value.toLowerCase() === alias ? 2 : 0)
    .map(({ kind, value }) => (kind === "text" ? `'${value}` : value.toLowerCase()))
    .join(" ");

/** The columns that a condition makes the same in all of its rows. */
function fixedColumns(where: Token[], alias: string, columns: string[]): Token[][] {
  const fixedIn = (tokens: Token[]): Token[][] => fixedColumns(tokens, alias, columns);
  if (placeOf(where, ["or", "case"]) < where.length) return [];
  const [and, sign] = [placeOf(where, ["and"]), placeOf(where, ["="])];
  if (and < where.length) return [...fixedIn(where.slice(0, and)), ...fixedIn(where.slice(and + 1))];
  if (is(where[0], "(") && inBracket(where, 0).length === where.length - 2) return fixedIn(where.slice(1, -1));
  if (sign === where.length || is(where[sign - 1], "<", ">", "!") || is(where[sign + 1], "any", "some")) return [];
  const usesRow = (side: Token[]): boolean =>
    side.some(
      (token, at) =>
        isName(token) &&
        columns.includes(token.value.toLowerCase()) &&
        (!is(side[at - 1], ".") || side[at - 2]?.value.toLowerCase() === alias),
    ) || placeOf(side, ["is", "in", "like", "between", "collate"]) < side.length;
  const sides = [where.slice(0, sign), where.slice(sign + 1)];
  return sides.filter((side, at) => columns.includes(spelt(side, alias)) && !usesRow(sides[1 - at]!));
}

/** Whether the text and the table's keys show that no tie can change the result. */
export function hasNoTie(ordering: Ordering, shape: Shape | undefined): boolean {
  const { select, terms, values, isAsStored } = ordering;
  if (!select) return false;
  const alias = tableOf(ordering)?.alias;
  const fixed = shape ? fixedColumns(select.where, alias!, shape.columns) : [];
  const known = [...terms.map((term) => splitTerm(term, select).value), ...fixed].map((each) => spelt(each, alias));
  const isKnown = (value: Token[]): boolean =>
    known.includes(spelt(value, alias)) ||
    (!select.merged && value.length === 1 && (isNumber(value[0]) || value[0]!.kind === "text"));
  if (values?.map(splitItem).every(({ name, value }) => isKnown(select.merged ? [name] : value))) return true;
  if (isAsStored && (shape?.isReadAlike === "whole" ? select.where.length === 0 : shape?.isReadAlike)) return true;
  if (select.group.length > 0)
    return !select.merged && select.group.every((term) => isKnown(splitTerm(term, select).value));
  return shape?.keys.some((key) => key.every((column) => known.includes(column))) ?? false;
}

/**
 * Queries that give a row if there is a tie now, for a statement that has yet to run. The first that the database can
 * run decides. The second is for a subquery that uses an outer row, and looks at the whole table.
 */
export function tieQueries(ordering: Ordering, shape: Shape | undefined, sql: string): string[] {
  const { select, terms, cuts, needsProof } = ordering;
  if (!select || needsProof) return [];
  const text = (tokens: Token[]): string => (tokens[0] ? sql.slice(tokens[0].at, tokens.at(-1)!.end) : "");
  const sorted = terms.map((term) => Object.values(splitTerm(term, select)).map(text).join(" "));
  const query = (source: string, by: string[], matters = "1 = 1"): string => {
    const over = `OVER (${by.length > 0 ? `ORDER BY ${by.join()}` : ""})`;
    return `${text(select.named)} SELECT 1 FROM (SELECT rank() ${over} AS low, count(*) ${over} AS high ${source}) ties
      WHERE low < high AND (${matters}) LIMIT 1`;
  };
  const { merged, source, from, where, group } = select;
  const rows = merged
    ? `FROM (${text(merged)}) merged`
    : text(source) || `FROM ${text(from)} WHERE ${text(where) || "1 = 1"}`;
  const exact = query(rows, sorted, cuts?.map((cut) => `low <= ${cut} AND high > ${cut}`).join(" OR "));
  if (!shape || group.length > 0) return [exact];
  const fixed = fixedColumns(where, tableOf(ordering)!.alias, shape.columns);
  return [exact, query(`FROM ${text(from)}`, [...fixed.map(text), ...sorted])];
}

import { dependsOnPlace, type Dialect } from "../database.js";
import { hasOwn } from "../heading.js";
import { quoted } from "../rows.js";
import { is, isName, type Token } from "../text/tokens.js";
import { NUMBERS_ROWS, type Ordering } from "./ordering.js";
import { columnsIn, conditionsOf, equalitiesOf } from "./proof.js";
import { namesValue } from "./select.js";
import type { Source } from "./sources.js";

export const tiedReason = ({ cause, cure }: Ordering, through?: string): string =>
  `${dependsOnPlace(cause, through, cure ?? "Add an ORDER BY that ends with a unique key")} If ties do no harm, add the line -- wilco: own order`;

/** Whether the record's author has said that this order may differ. */
export const isVouchedFor = ({ cause }: Ordering, record: string): boolean =>
  hasOwn("order", record) || (cause === NUMBERS_ROWS && hasOwn("keys", record));

/** Every name in the query, in lower case. The tables that it reads are among them. */
export const namesIn = ({ select }: Ordering): string[] =>
  select ? [...select.named, ...select.tokens].filter(isName).map(({ value }) => value.toLowerCase()) : [];

/**
 * Queries that give a row if there is a tie now. The first that the database can run decides, and each later one
 * looks at more rows or takes fewer for alike. `sql` is the text that the ordering's tokens are from.
 */
export function tieQueries(ordering: Ordering, sources: Source[], sql: string, dialect: Dialect): string[] {
  const { select, terms, values, cuts, isWithinTarget } = ordering;
  if (!select || (isWithinTarget && !(sources[0]!.shape && sources[0]!.alias))) return [];
  const { merged, items, target, from, where, group, having, named } = select;
  const text = (tokens: Token[]): string => (tokens[0] ? sql.slice(tokens[0].at, tokens.at(-1)!.end) : "");
  const clause = (words: string, parts: string[]): string => (parts[0] ? `${words} ${parts.join()}` : "");
  /** As text, so that no collation makes two values alike. */
  const exactly = (value: string): string => (dialect === "SQLite" ? `quote(${value})` : `(${value})::text`);
  const columnsOf = ({ alias, shape }: Source): string[] =>
    shape?.columns.length ? shape.columns.map((name) => `${text([alias!])}.${quoted(name)}`) : ["*"];
  const nameOf = (value: Token[]): Token[] => items.flatMap((item) => (item.value === value && item.name) || []);
  const sorted = terms.map(({ value }) => text(merged && nameOf(value).length > 0 ? nameOf(value) : value));
  const order = clause(
    "ORDER BY",
    sorted.map((value, at) => `${value} ${terms[at]!.direction ?? ""}`),
  );
  const within = isWithinTarget ? columnsOf(sources[0]!).map(exactly) : (ordering.within ?? []).map(text);
  const compared = merged
    ? undefined
    : values?.flatMap((value) => (is(value[0], "*") ? sources.flatMap(columnsOf) : text(value)));
  const queries = (rows: string, parts: string[], matters = "1 = 1"): string[] => {
    const over = `OVER (${clause("PARTITION BY", parts)} ${order})`;
    const alike = compared && `count(*) OVER (PARTITION BY ${[...parts, ...sorted, ...compared.map(exactly)].join()})`;
    return [alike ?? [], "1"].flat().map(
      (
        count,
      ) => `${text(named)} SELECT 1 FROM (SELECT rank() ${over} AS low, count(*) ${over} AS high, ${count} AS alike
        FROM ${rows}) ties WHERE low + alike <= high AND (${matters}) LIMIT 1`,
    );
  };
  const matters = cuts?.map((cut) => `low <= ${cut} AND high > ${cut}`).join(" OR ");
  if (merged) return queries(`(${text(merged)}) merged`, within, matters);
  const tables = [target, from].map(text).filter(Boolean).join();
  const grouping = `${clause("GROUP BY", group.map(text))} ${clause("HAVING", [text(having)])}`;
  const exact = queries(`${tables} ${clause("WHERE", [text(where)])} ${grouping}`, within, matters);
  if (group.length > 0) return exact;

  // A query that uses an outer row or a variable cannot run alone, so it is tried for every value of those.
  const isOwn = (condition: Token[]): boolean =>
    columnsIn(condition, sources).length === condition.filter((_, at) => namesValue(condition, at)).length;
  const own = conditionsOf(where)
    .filter(isOwn)
    .map((condition) => `(${text(condition)})`);
  const fixed = equalitiesOf(where, sources).filter(({ value }) => columnsIn(value, sources).length === 0);
  const rows = `${tables} ${clause("WHERE", [own.join(" AND ")])}`;
  return [...exact, ...queries(rows, [...within, ...fixed.map(({ side }) => text(side))])];
}

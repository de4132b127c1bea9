import type { Query, Value } from "./database.js";

/** Well within both databases' limits on parameters. */
const ROWS_AT_ONCE = 256;

/** Runs `sql` for all the rows, a part at a time. `$rows` in it becomes `($1, $2), ($3, $4)`. A lone value is a row too. */
export async function withRows<R>(query: Query, sql: string, rows: (Value | Value[])[]): Promise<R[]> {
  const found: R[] = [];
  for (let at = 0; at < rows.length; at += ROWS_AT_ONCE) {
    const part = rows.slice(at, at + ROWS_AT_ONCE).map((row) => (Array.isArray(row) ? row : [row]));
    let number = 0;
    const list = part.map((row) => `(${row.map(() => `$${++number}`).join(", ")})`).join(", ");
    found.push(...(await query<R>(sql.split("$rows").join(list), part.flat())));
  }
  return found;
}

/** A name as SQL, for either database. */
export const quoted = (name: string): string => `"${name.replaceAll('"', '""')}"`;

export const literal = (text: string): string => `'${text.replaceAll("'", "''")}'`;

export const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\w\u0080-\uffff]+/g) ?? [];

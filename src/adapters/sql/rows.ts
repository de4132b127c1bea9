import type { Query, Value } from "./database.js";

/** Well within both databases' limits on parameters. */
const ROWS_AT_ONCE = 256;

/** Runs `sql` for all the rows, a part at a time. It is given them as `($1, $2), ($3, $4)`. */
export async function withRows<R>(query: Query, rows: Value[][], sql: (list: string) => string): Promise<R[]> {
  const found: R[] = [];
  for (let at = 0; at < rows.length; at += ROWS_AT_ONCE) {
    const part = rows.slice(at, at + ROWS_AT_ONCE);
    let number = 0;
    const list = part.map((row) => `(${row.map(() => `$${++number}`).join(", ")})`).join(", ");
    found.push(...(await query<R>(sql(list), part.flat())));
  }
  return found;
}

export const singly = (values: Value[]): Value[][] => values.map((value) => [value]);

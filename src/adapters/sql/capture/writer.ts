import type { Dialect, Query } from "../database.js";
import type { Cells, Table, Tables } from "./table.js";

/** One named piece of a table's definition. `sql` is what follows the name in the statement that makes it. */
export interface Part {
  kind: "table" | "column" | "enum" | "constraint" | "foreign key" | "index" | "unique index";
  name: string;
  sql: string;
}

export const isIndex = ({ kind }: Part): boolean => kind === "index" || kind === "unique index";
export const lacking = (parts: Part[], others: Part[]): Part[] =>
  parts.filter(
    (part) => !others.some(({ kind, name, sql }) => kind === part.kind && name === part.name && sql === part.sql),
  );

/** Changes a recipient's tables, inside the applier's transaction. Each step throws Rejected or Unavailable. */
export interface Writer extends Tables {
  readonly dialect: Dialect;
  /** For the wilco tables. */
  readonly query: Query;
  /** One statement, with no parameters. */
  run(sql: string): Promise<unknown[]>;
  /** A table's name as SQL, with a suffix if one is given. */
  sqlName(name: string, suffix?: string): string;
  /** SQL that is true if two values are the same. */
  same(one: string, other: string): string;
  /** Does the work with no trigger and no cascade on these tables, since the sender has sent what its own did. */
  quietly(names: string[], work: () => Promise<void>): Promise<void>;
  insert(table: Table, rows: Cells[]): Promise<void>;
  /** Each of these two gives the first row that it did not find. */
  update(table: Table, rows: Cells[]): Promise<Cells | undefined>;
  remove(table: Table, keys: Cells[]): Promise<Cells | undefined>;
  truncate(table: Table): Promise<void>;
  /** Makes the table, or brings an empty one from the definition `before` to this one. */
  define(name: string, parts: Part[], before: Part[]): Promise<void>;
  /** Adds what `define` left until the rows were there. */
  complete(name: string, parts: Part[]): Promise<void>;
}

/** The rows of an update, grouped by the columns that they set, each as its key and then its new values. */
export function bySetColumns(table: Table, rows: Cells[]): { set: number[]; rows: Cells[] }[] {
  const groups = new Map<string, { set: number[]; rows: Cells[] }>();
  for (const row of rows) {
    const pairs = row.slice(table.keyLength);
    const set = pairs.filter((_, at) => at % 2 === 0) as number[];
    const group = groups.get(set.join()) ?? { set, rows: [] };
    group.rows.push([...row.slice(0, table.keyLength), ...pairs.filter((_, at) => at % 2 === 1)]);
    groups.set(set.join(), group);
  }
  return [...groups.values()];
}

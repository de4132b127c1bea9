import { Rejected, type UseDb } from "../database.js";
import { quoted } from "../rows.js";
import { bound, cellOf, parameter, tagged, type Bound } from "./sqlite-cells.js";
import { keyColumns, keyOf, namesOf, tableOf, type Cells, type Column, type Table, type Tables } from "./table.js";

/** SQLite's rules, in their order. */
const AFFINITIES: [RegExp, string][] = [
  [/INT/i, "INTEGER"],
  [/CHAR|CLOB|TEXT/i, "TEXT"],
  [/BLOB|^$/i, "BLOB"],
  [/REAL|FLOA|DOUB/i, "REAL"],
];

const collate = ({ keyCollation }: Column): string => (keyCollation ? ` COLLATE ${quoted(keyCollation)}` : "");
export const keyParameter = (column: Column, index: number): string => parameter(index) + collate(column);

function whereKey(table: Table, comparison: string): string {
  const key = keyColumns(table);
  return `WHERE (${namesOf(key)}) ${comparison} (${key.map(keyParameter).join()})`;
}

export class SqliteTables implements Tables {
  constructor(protected readonly use: UseDb) {}

  describe(name: string): Promise<Table | undefined> {
    const [found] = this.all<{ name: string; strict: number }>(
      "SELECT name, strict FROM pragma_table_list(?) WHERE schema = 'main' AND type = 'table'",
      name,
    );
    if (!found) return Promise.resolve(undefined);
    const columns = this.all<{ name: string; type: string; pk: number }>(
      "SELECT name, type, pk FROM pragma_table_xinfo(?, 'main') WHERE hidden = 0",
      found.name,
    ).map(({ name, type, pk }) => ({
      name,
      type: found.strict && type === "ANY" ? "BLOB" : (AFFINITIES.find(([rule]) => rule.test(type))?.[1] ?? "NUMERIC"),
      keyPlace: pk,
    }));
    const table = tableOf(found.name, columns);
    const collations = this.all<{ name: string; coll: string }>(
      "SELECT x.name, coll FROM pragma_index_list(?, 'main') i, pragma_index_xinfo(i.name, 'main') x WHERE origin = 'pk' AND key",
      found.name,
    );
    for (const { name, coll } of collations) table.columns.find((column) => column.name === name)!.keyCollation = coll;
    return Promise.resolve(table);
  }

  read(table: Table, after: Cells | undefined, limit: number): Promise<Cells[]> {
    const key = keyColumns(table).map((column) => quoted(column.name) + collate(column));
    const order = `ORDER BY ${key.join()} LIMIT ${limit}`;
    return this.select(table, after ? `${whereKey(table, ">")} ${order}` : order, [keyOf(table, after ?? [])]);
  }

  find(table: Table, keys: Cells[]): Promise<Cells[]> {
    return this.select(table, whereKey(table, "="), keys);
  }

  private select(table: Table, clauses: string, keys: Cells[]): Promise<Cells[]> {
    const values = table.columns.map(({ name }) => tagged(quoted(name), quoted(name)));
    const rows = this.use((db) => {
      const statement = db.prepare(`SELECT ${values.join()} FROM main.${quoted(table.name)} ${clauses}`);
      statement.setReturnArrays(true);
      return keys.flatMap((key) => statement.all(...key.flatMap(bound)) as (string | number)[][]);
    });
    return Promise.resolve(rows.map((row) => row.map(cellOf)));
  }

  protected requireUtf8(): void {
    if (this.all<{ encoding: string }>("PRAGMA encoding")[0]!.encoding !== "UTF-8")
      throw new Rejected("Captured tables need a database whose encoding is UTF-8.");
  }

  /** Unlike the adapter's own queries, it leaves a `$` in a name alone. */
  protected all<R>(sql: string, ...values: Bound[]): R[] {
    return this.use((db) => db.prepare(sql).all(...values) as R[]);
  }
}

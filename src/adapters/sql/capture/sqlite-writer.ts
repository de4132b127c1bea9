import { Rejected, TOUCHES_WILCO, type Query, type UseDb } from "../database.js";
import { quoted } from "../rows.js";
import { selectCaptures } from "./captures.js";
import { noteMissed } from "./notes.js";
import { bound, parameter } from "./sqlite-cells.js";
import { sqliteParts } from "./sqlite-definition.js";
import { SqliteSource } from "./sqlite-source.js";
import { keyParameter, SqliteTables } from "./sqlite-tables.js";
import { isOurs, keyColumns, namesOf, type Cells, type Table } from "./table.js";
import { bySetColumns, isIndex, lacking, type Part, type Writer } from "./writer.js";

/** The transaction must have begun with foreign keys off. */
export class SqliteWriter extends SqliteTables implements Writer {
  readonly dialect = "SQLite";

  constructor(
    use: UseDb,
    readonly query: Query,
  ) {
    super(use);
  }

  run(sql: string): Promise<unknown[]> {
    return Promise.resolve(this.all(sql));
  }

  sqlName(name: string, suffix = ""): string {
    return quoted(name + suffix);
  }

  same(one: string, other: string): string {
    return `${one} IS ${other} COLLATE BINARY`;
  }

  /** The binding cannot switch triggers off, so they are dropped, and made again before the commit. */
  async quietly(names: string[], work: () => Promise<void>): Promise<void> {
    this.requireUtf8();
    // A row that capture's triggers have listed would otherwise seem to have been changed here.
    const source = new SqliteSource(this.use);
    if (source.mayHaveMissed()) await noteMissed(source, this.query, await selectCaptures(this.query));
    const triggers = this.all<{ name: string; sql: string }>(
      `SELECT name, sql FROM sqlite_schema
        WHERE type = 'trigger' AND tbl_name COLLATE NOCASE IN (SELECT value FROM json_each(?)) ORDER BY rowid`,
      JSON.stringify(names),
    );
    for (const { name } of triggers) this.all(`DROP TRIGGER ${quoted(name)}`);
    await work();
    for (const { sql } of triggers) this.all(sql);
  }

  async insert({ name, columns }: Table, rows: Cells[]): Promise<void> {
    // OR ABORT overrides a column's own ON CONFLICT, which would drop a row in silence.
    const values = columns.map((_, index) => parameter(index));
    await this.forEach(`INSERT OR ABORT INTO ${quoted(name)} (${namesOf(columns)}) VALUES (${values.join()})`, rows);
  }

  async update(table: Table, all: Cells[]): Promise<Cells | undefined> {
    for (const { set, rows } of bySetColumns(table, all)) {
      const values = set.map(
        (index, at) => `${quoted(table.columns[index]!.name)} = ${parameter(table.keyLength + at)}`,
      );
      const sql = `UPDATE OR ABORT ${quoted(table.name)} SET ${values.join()} WHERE ${hasKey(table)}`;
      const missing = await this.forEach(sql, rows);
      if (missing) return missing;
    }
    return undefined;
  }

  remove(table: Table, keys: Cells[]): Promise<Cells | undefined> {
    return this.forEach(`DELETE FROM ${quoted(table.name)} WHERE ${hasKey(table)}`, keys);
  }

  async truncate({ name }: Table): Promise<void> {
    await this.run(`DELETE FROM ${quoted(name)}`);
  }

  async define(name: string, parts: Part[], before: Part[]): Promise<void> {
    if (parts.some((part) => isOurs(part.name))) throw new Rejected(TOUCHES_WILCO);
    const makeIndex = ({ kind, name: index, sql }: Part): unknown =>
      this.all(`CREATE ${kind} IF NOT EXISTS ${quoted(index)} ON ${quoted(name)} ${sql}`);
    const ownIndexes = lacking(sqliteParts(this.use, name).filter(isIndex), before);
    await this.run(`DROP TABLE IF EXISTS ${quoted(name)}`);
    await this.run(`CREATE TABLE ${quoted(name)} ${parts.find(({ kind }) => kind === "table")?.sql}`);
    parts.filter(isIndex).forEach(makeIndex);
    for (const index of ownIndexes) {
      try {
        makeIndex(index);
      } catch (error) {
        // An index goes with a column that has gone.
        if (!(error instanceof Rejected)) throw error;
      }
    }
  }

  complete(): Promise<void> {
    return Promise.resolve();
  }

  /** Gives the first row for which the statement changed nothing. */
  private forEach(sql: string, rows: Cells[]): Promise<Cells | undefined> {
    const missed = this.use((db) => {
      const statement = db.prepare(sql);
      return rows.filter((row) => Number(statement.run(...row.flatMap(bound)).changes) !== 1);
    });
    return Promise.resolve(missed[0]);
  }
}

const hasKey = (table: Table): string =>
  keyColumns(table)
    .map((column, index) => `${quoted(column.name)} = ${keyParameter(column, index)}`)
    .join(" AND ");

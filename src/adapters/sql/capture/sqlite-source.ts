import { hash } from "node:crypto";
import { quoted } from "../rows.js";
import type { Capture } from "./captures.js";
import type { RowNote } from "./notes.js";
import type { Source } from "./source.js";
import { bound, cellOf, parameter } from "./sqlite-cells.js";
import { readIndex, sqliteParts } from "./sqlite-definition.js";
import { SqliteTables } from "./sqlite-tables.js";
import { POWERS, powers, RowSql, type UniqueIndex } from "./sqlite-row-sql.js";
import { clashesOf, guardSql, triggerPrefix, triggersSql } from "./sqlite-triggers.js";
import { notesFor, Watch, WATCHED_PREFIX, watchedOf, type MissedRow } from "./sqlite-watch.js";
import { keyColumns, type Cells, type Table } from "./table.js";
import type { Part } from "./writer.js";

export class SqliteSource extends SqliteTables implements Source {
  readonly dialect = "SQLite";

  hasCaptures(): Promise<boolean> {
    return Promise.resolve(this.all("SELECT 1 FROM pragma_table_info('wilco_captures')").length > 0);
  }

  /** A transaction has the whole file. */
  lock(): Promise<void> {
    return Promise.resolve();
  }

  objection(table: Table): Promise<string | undefined> {
    this.requireUtf8();
    const isNull = keyColumns(table).map(({ name }) => `${quoted(name)} IS NULL`);
    const rows = this.all(`SELECT 1 FROM ${quoted(table.name)} WHERE ${isNull.join(" OR ")} LIMIT 1`);
    return Promise.resolve(rows.length > 0 ? "a row has NULL in its primary key. Give it a value." : undefined);
  }

  parts({ name }: Table): Promise<Part[]> {
    return Promise.resolve(sqliteParts(this.use, name));
  }

  parents({ name }: Table): Promise<string[]> {
    const sql = `SELECT s.name FROM pragma_foreign_key_list(?) k JOIN sqlite_schema s ON s.name = k."table" COLLATE NOCASE`;
    return Promise.resolve(this.all<{ name: string }>(sql, name).map((row) => row.name));
  }

  uniqueSql(table: Table): Promise<string> {
    const others = this.uniqueIndexes(table).filter(({ isKey }) => !isKey);
    const sql = others.flatMap(({ terms, where }) => [...terms.map((term) => term.sql), where]).join();
    const generated = this.columns(table).filter(({ hidden }) => hidden);
    const usesGenerated = generated.some(({ name }) => sql.toLowerCase().includes(name.toLowerCase()));
    return Promise.resolve(usesGenerated ? table.columns.map(({ name }) => quoted(name)).join() : sql);
  }

  addTriggers(capture: Capture): Promise<void> {
    const rowSql = this.rowSql(capture.table);
    const { columns } = rowSql;
    this.use((db) => {
      db.exec(`CREATE TABLE IF NOT EXISTS ${POWERS} (low REAL PRIMARY KEY, unit REAL, power INTEGER) WITHOUT ROWID`);
      db.exec(`DELETE FROM ${POWERS}`);
      const insert = db.prepare(`INSERT INTO ${POWERS} VALUES (${[0, 1, 2].map(parameter).join()})`);
      for (const row of powers()) insert.run(...row.flatMap(bound));
      db.exec(triggersSql(capture, rowSql, this.hiddenRowid(capture.table, columns)));
      db.exec(guardSql(capture, columns.at(-1)!));
    });
    return Promise.resolve();
  }

  dropTriggers(capture: Capture): Promise<void> {
    const sql = "SELECT type, name FROM sqlite_schema WHERE name GLOB ?";
    for (const { type, name } of this.all<{ type: string; name: string }>(sql, `${triggerPrefix(capture)}*`))
      this.all(`DROP ${type} ${name}`);
    for (const list of [watchedOf(capture), clashesOf(capture)]) this.all(`DROP TABLE IF EXISTS ${list}`);
    return Promise.resolve();
  }

  signature(capture: Capture): Promise<string> {
    const rows = this.all<{ sql: string }>(
      `SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE
        AND (type = 'table' OR name GLOB ? OR sql GLOB 'CREATE UNIQUE*')`,
      capture.table.name,
      `${triggerPrefix(capture)}*`,
    );
    return Promise.resolve(hash("sha256", JSON.stringify(rows.map(({ sql }) => sql).sort()), "base64"));
  }

  mayHaveMissed(capture?: Capture): boolean {
    const sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB ?";
    const lists = this.all<{ name: string }>(sql, capture ? watchedOf(capture) : `${WATCHED_PREFIX}*`);
    return lists.some(({ name }) => this.all(`SELECT 1 FROM ${quoted(name)} LIMIT 1`).length > 0);
  }

  async takeMissed(capture: Capture): Promise<RowNote[]> {
    if (!this.mayHaveMissed(capture)) return [];
    const isCurrent = capture.signature === (await this.signature(capture));
    const rows = isCurrent ? this.all<MissedRow>(new Watch(capture, this.rowSql(capture.table)).missed()) : [];
    for (const list of [watchedOf(capture), clashesOf(capture)]) this.all(`DELETE FROM ${list}`);
    return rows.flatMap((row) => notesFor(capture, row));
  }

  cellsOf(text: string): Cells {
    return text.split(",").map(cellOf);
  }

  private rowSql(table: Table): RowSql {
    return new RowSql(
      table,
      this.columns(table).map(({ name }) => name),
      this.uniqueIndexes(table),
    );
  }

  private columns({ name }: Table): { name: string; hidden: number }[] {
    return this.all("SELECT name, hidden FROM pragma_table_xinfo(?)", name);
  }

  private hiddenRowid({ name }: Table, columns: string[]): string | undefined {
    const sql = `SELECT 1 FROM pragma_table_list(?1) t, pragma_index_list(?1) i WHERE NOT t.wr AND i.origin = 'pk'`;
    if (this.all(sql, name).length === 0) return undefined;
    return ["rowid", "_rowid_", "oid"].find((alias) => !columns.some((column) => column.toLowerCase() === alias));
  }

  private uniqueIndexes(table: Table): UniqueIndex[] {
    const parts = sqliteParts(this.use, table.name);
    const list = `SELECT name, origin FROM pragma_index_list(?) WHERE "unique"`;
    const indexes = this.all<{ name: string; origin: string }>(list, table.name).map(
      ({ name, origin }): UniqueIndex => {
        const part = parts.find((each) => each.name === name);
        const written = part && readIndex(part);
        const terms = this.all<{ name: string | null; coll: string }>(
          "SELECT name, coll FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno",
          name,
        ).map(({ name, coll }, at) => ({
          sql: name === null ? `(${written!.terms[at]})` : quoted(name),
          collation: quoted(coll),
        }));
        return { isKey: origin === "pk", terms, where: written?.where };
      },
    );
    // An INTEGER PRIMARY KEY has no index.
    const rowid = { isKey: true, isRowid: true, terms: [{ sql: quoted(table.columns[0]!.name), collation: "BINARY" }] };
    return indexes.some(({ isKey }) => isKey) ? indexes : [rowid, ...indexes];
  }
}

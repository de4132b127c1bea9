import { resolve } from "node:path";
import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import type { Applier, AnyDatabase, ApplyLimits, KeyedTable, Query } from "../database.js";
import { noTables, tablesSql, upgradeSql } from "../schema.js";
import { topKeySql } from "./numbering.js";
import { noteSettingsSql } from "./settings.js";
import { SqliteApplier } from "./sqlite-applier.js";
import { SqliteFile } from "./sqlite-file.js";

/** A wait blocks the process, so the adapter waits a moment and tries again. */
const BUSY_WAIT_MS = { adapter: 250, command: 10_000 };
const RANDOM_KEY = "lower(hex(randomblob(12)))";
const SCHEMA = `
  ${tablesSql({ serial: "INTEGER PRIMARY KEY AUTOINCREMENT", time: "TEXT", keyed: "WITHOUT ROWID" })}
  INSERT INTO wilco_records (record_no, send_key) SELECT record_no, ${RANDOM_KEY} FROM wilco_outbox ORDER BY record_no;
`;

/** A table's key is its rowid if it is one INTEGER column, which then needs no index. */
const KEYED_TABLES = `
  WITH RECURSIVE keyed AS (
    SELECT t.name, k.name AS key, k.cid AS place, t.sql LIKE '%AUTOINCREMENT%' AS is_counter
    FROM sqlite_schema t, pragma_table_info(t.name) k
    WHERE t.type = 'table' AND t.rootpage AND t.name NOT GLOB 'wilco_*' AND k.pk
      AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk')),
  causes (keyed, name) AS (
    SELECT name, name FROM keyed
    UNION SELECT keyed, tbl_name FROM causes c, sqlite_schema s
      WHERE s.type = 'trigger' AND s.name NOT GLOB 'wilco_*' AND instr(lower(sql), lower(c.name))
    UNION SELECT keyed, k."table" FROM causes c, pragma_foreign_key_list(c.name) k
      WHERE on_delete = 'CASCADE' OR (c.name <> keyed AND (on_delete <> 'NO ACTION' OR on_update <> 'NO ACTION')))
  SELECT *, (SELECT json_group_array(c.name) FROM causes c WHERE c.keyed = keyed.name AND c.name <> c.keyed) AS causes FROM keyed`;

interface Keyed {
  name: string;
  key: string;
  place: number;
  is_counter: number;
  causes: string;
}

export class SqliteDatabase extends SqliteFile implements AnyDatabase {
  readonly dialect = "SQLite";
  readonly name = this.path;
  /** SQLite keeps any bytes as text. Read as text, they would end at a NUL, and Latin-1 would turn to U+FFFD. */
  readonly wholeStatement = "iif((SELECT encoding FROM pragma_encoding) = 'UTF-8', CAST(statement AS BLOB), statement)";

  constructor(
    path: string,
    private readonly create: boolean,
  ) {
    const busyWaitMs = create ? BUSY_WAIT_MS.adapter : BUSY_WAIT_MS.command;
    super(resolve(path), create, busyWaitMs, (db, isNew) => this.setUp(db, isNew));
  }

  async atomically<T>(work: (query: Query) => Promise<T>): Promise<T> {
    try {
      this.own((db) => db.exec("BEGIN IMMEDIATE"));
      const result = await work(this.query);
      this.own((db) => db.exec("COMMIT"));
      return result;
    } finally {
      this.rollback();
    }
  }

  async keyedTables(): Promise<KeyedTable[]> {
    const tables = await this.query<Keyed>(KEYED_TABLES);
    return tables.map(({ name, key, place, is_counter, causes }) => ({
      name,
      table: name,
      column: key,
      place,
      triggeredBy: JSON.parse(causes) as string[],
      top: topKeySql(name, is_counter === 1),
      isCounter: is_counter === 1,
    }));
  }

  applier(limits: ApplyLimits): Applier {
    return new SqliteApplier(this.name, limits, () => this.query("SELECT 1"));
  }

  private setUp(db: DatabaseSyncInstance, isNew: boolean): void {
    // The journal mode of an existing file is the application's choice.
    if (isNew) db.exec("PRAGMA journal_mode = WAL");
    const hasTables = (): boolean =>
      db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'wilco_state'").get() !== undefined;
    if (!hasTables() && !this.create) throw noTables(this.name);
    const upgrade = (): string | undefined =>
      upgradeSql(
        (db.prepare("SELECT version FROM wilco_state").get() as { version: number }).version,
        this.name,
        noteSettingsSql(RANDOM_KEY),
      );
    if (hasTables() && (!upgrade() || !this.create)) return;
    db.exec("BEGIN IMMEDIATE");
    // Another adapter may have got there first.
    if (!hasTables()) db.exec(SCHEMA);
    db.exec(`${upgrade() ?? ""} COMMIT`);
  }
}

import { hash } from "node:crypto";
import { setImmediate as pause } from "node:timers/promises";
import { digestOf, isOurs, keyOf, pagesOf, type Column, type Table } from "../capture/table.js";
import { tablesOf } from "../capture/tables-of.js";
import type { Database, Query } from "../database.js";
import { addCheck, DIGEST_BYTES, KEY_BYTES } from "./sketch.js";

/** A table's rows at one moment. */
export interface Scan {
  table: Table;
  digests: Buffer;
  /** Each row's key as JSON, or undefined if it has none. */
  keys: (string | undefined)[];
}

/** A column of the application's can take any of these names. */
const ROWID_NAMES = ["_rowid_", "rowid", "oid"];

const isInternal = (name: string): boolean => isOurs(name) || /^sqlite_/i.test(name);

export async function describe(database: Database, query: Query, name: string): Promise<Table | undefined> {
  const table = await tablesOf(database, query).describe(name);
  return table && !isInternal(table.name) ? table : undefined;
}

export async function userTables(database: Database): Promise<string[]> {
  const rows = await database.query<{ name: string }>(
    database.dialect === "SQLite"
      ? "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' ORDER BY name"
      : `SELECT oid::regclass::text AS name FROM pg_class WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't'
          AND relnatts > 0 AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
          AND has_table_privilege(oid, 'SELECT') ORDER BY 1`,
  );
  return rows.map(({ name }) => name).filter((name) => !isInternal(name));
}

/** The database's own columns to read a table by, where it has no key or, on SQLite, one that can hold NULL. */
async function placeColumns(database: Database, query: Query, table: Table): Promise<Column[]> {
  if (database.dialect === "PostgreSQL")
    return table.keyLength > 0
      ? []
      : [
          { name: "tableoid", type: "oid" },
          { name: "ctid", type: "tid" },
        ];
  const rows = await query("SELECT 1 FROM pragma_table_list($1) WHERE schema = 'main' AND wr = 0", [table.name]);
  const name = ROWID_NAMES.find((each) => !table.columns.some((column) => column.name.toLowerCase() === each));
  if (rows.length > 0 && !name)
    throw new Error(`The columns of ${table.name} hide its rowid, so it cannot be compared.`);
  return rows.map(() => ({ name: name!, type: "INTEGER" }));
}

/** Call it in a transaction. Undefined if there is no such table. */
export async function scan(database: Database, query: Query, name: string): Promise<Scan | undefined> {
  const table = await describe(database, query, name);
  if (!table) return undefined;
  // Text is read as its bytes, which a repair would store as they are.
  if (database.dialect === "SQLite" && (await query("PRAGMA encoding"))[0]!.encoding !== "UTF-8")
    throw new Error("Tables can be compared only in a database whose encoding is UTF-8.");
  const place = await placeColumns(database, query, table);
  const paged = place.length > 0 ? { ...table, columns: [...place, ...table.columns], keyLength: place.length } : table;
  const pages: Buffer[] = [];
  const keys: Scan["keys"] = [];
  const repeats = new Map<string, number>();
  for await (const rows of pagesOf(tablesOf(database, query), paged)) {
    const page = Buffer.alloc(rows.length * DIGEST_BYTES);
    for (const [index, placed] of rows.entries()) {
      const row = placed.slice(place.length);
      const [cells, values] = [keyOf(table, row), digestOf(row)];
      const key = cells.length > 0 && !cells.includes(null) ? JSON.stringify(cells) : undefined;
      // Equal rows with no key would cancel each other, so they are counted.
      if (key === undefined) repeats.set(values, (repeats.get(values) ?? 0) + 1);
      page.write(
        hash("sha256", key ?? `${values} ${repeats.get(values)}`).slice(0, 2 * KEY_BYTES) + values,
        index * DIGEST_BYTES,
        "hex",
      );
      addCheck(page, index * DIGEST_BYTES);
      keys.push(key);
    }
    pages.push(page);
    await pause();
  }
  return { table, digests: Buffer.concat(pages), keys };
}

/** Runs `read` on the database as it is at the first of its queries, and keeps out no writer that it need not. */
export async function inSnapshot<T>(database: Database, read: (query: Query) => Promise<T>): Promise<T> {
  if (database.dialect === "PostgreSQL")
    return database.atomically((query) =>
      query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").then(() => read(query)),
    );
  await database.query("BEGIN");
  try {
    return await read(database.query);
  } finally {
    // An error may have ended the transaction already.
    await database.query("ROLLBACK").catch(() => {});
  }
}

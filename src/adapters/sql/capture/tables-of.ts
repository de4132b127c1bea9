import type { Database, Query } from "../database.js";
import { selectCaptures, type Capture } from "./captures.js";
import { PostgresSource } from "./postgres-source.js";
import type { Source } from "./source.js";
import { SqliteSource } from "./sqlite-source.js";

/** Inside `atomically`, pass its query. */
export function tablesOf(database: Database, query: Query = database.query): Source {
  return database.dialect === "SQLite" ? new SqliteSource((work) => database.own(work)) : new PostgresSource(query);
}

export async function readCaptures(database: Database, query: Query = database.query): Promise<Capture[]> {
  return (await tablesOf(database, query).hasCaptures()) ? selectCaptures(query) : [];
}

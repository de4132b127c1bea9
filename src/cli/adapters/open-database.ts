import type { Database } from "../../adapters/sql/database.js";

/** `create` makes a SQLite file that is not there, and the adapter's tables. */
export async function openDatabase(target: string, create: boolean): Promise<Database> {
  if (/^postgres(ql)?:\/\//i.test(target))
    return new (await import("../../adapters/sql/postgres/postgres-database.js")).PostgresDatabase(target, create);
  // Taken for a path, another kind of address would make a file, and put its password in the log.
  if (/^[\w+:]{2,}:\/|(^|[\s;])(host|dbname|user|password)=/i.test(target))
    throw new Error("--db takes the path of a SQLite file, or a postgres:// address.");
  return new (await import("../../adapters/sql/sqlite/sqlite-database.js")).SqliteDatabase(target, create);
}

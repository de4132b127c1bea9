import type { Database } from "./database.js";

/** `create` makes a SQLite file that is not there, and the adapter's tables. */
export async function openDatabase(target: string, create: boolean): Promise<Database> {
  if (/^postgres(ql)?:\/\//i.test(target))
    return new (await import("./postgres/postgres-database.js")).PostgresDatabase(target, create);
  if (/^\w+:\/\//.test(target)) throw new Error("--db takes the path of a SQLite file, or a postgres:// address.");
  return new (await import("./sqlite/sqlite-database.js")).SqliteDatabase(target, create);
}

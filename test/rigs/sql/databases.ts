import { DatabaseSync } from "@photostructure/sqlite";
import pg from "pg";

/** A database as the application uses it. */
export interface Db {
  target: string;
  all(sql: string, ...values: unknown[]): Promise<Record<string, unknown>[]>;
  /** Keeps others from writing to the table, until the returned function is called. */
  lock(table: string): Promise<() => Promise<unknown>>;
}

export type NewDb = () => Promise<Db>;

export function sqliteDb(target: string): Db {
  const open = () => new DatabaseSync(target, { timeout: 60_000 });
  return {
    target,
    async all(sql, ...values) {
      const db = open();
      try {
        return db
          .prepare(sql.replaceAll("$", "?"))
          .all(...values)
          .map((row) => ({ ...row }));
      } finally {
        db.close();
      }
    },
    async lock() {
      const db = open();
      db.exec("BEGIN EXCLUSIVE");
      return async () => db.close();
    },
  };
}

export async function session(target: string): Promise<pg.Client> {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const client = new pg.Client({ connectionString: target, types }).on("error", () => {});
  await client.connect();
  return client;
}

export function postgresDb(target: string): Db {
  return {
    target,
    async all(sql, ...values) {
      const client = await session(target);
      return (await client.query(sql, values).finally(() => client.end())).rows;
    },
    async lock(table) {
      const client = await session(target);
      await client.query(`BEGIN; LOCK ${table}`);
      return () => client.end();
    },
  };
}

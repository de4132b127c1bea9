import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { postgresDb, sqliteDb, type Db } from "../test/rigs/sql/databases.js";
import { Postgres } from "../test/rigs/sql/postgres.js";
import { WILCO, withGateways } from "./gateways.js";

const STATEMENTS = 10_000;
const TABLE = "CREATE TABLE stock (id INTEGER PRIMARY KEY, item TEXT, unit TEXT, quantity INTEGER)";
const FILL_OUTBOX = `
  WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ${STATEMENTS})
  INSERT INTO wilco_outbox (recipient, statement)
  SELECT 'unit', 'INSERT INTO stock VALUES (' || n || ', ''Item ' || (n * 7919 % 10007) || ''', ''B Coy'', ' || (n % 97) || ')' FROM up`;

async function startAdapter(home: string, db: Db, ...flags: string[]): Promise<() => Promise<unknown>> {
  const args = [WILCO, "sql", "--home", home, "--db", db.target, "--topic", "bench", ...flags];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  const [line] = (await once(child.stderr, "data")) as [Buffer];
  if (!line.includes("adapter is ready")) throw new Error(line.toString());
  return () => (child.kill(), exited);
}

async function measure(name: string, newDb: (home: string) => Promise<Db>): Promise<void> {
  await withGateways(async (hq, unit) => {
    const [master, copy] = [await newDb(hq.home), await newDb(unit.home)];
    const stops = [await startAdapter(hq.home, master), await startAdapter(unit.home, copy, "--accept-from", "hq")];
    try {
      await copy.all(TABLE);
      const began = performance.now();
      await master.all(FILL_OUTBOX);
      const rateAt = async (db: Db, sql: string): Promise<number> => {
        while (((await db.all(sql))[0]!.n as number) < STATEMENTS) await sleep(100);
        return Math.round((1000 * STATEMENTS) / (performance.now() - began));
      };
      const applied = await rateAt(copy, "SELECT count(*) AS n FROM stock");
      const passed = await rateAt(master, "SELECT count(*) AS n FROM wilco_status WHERE status = 'Pass'");
      console.log(`  ${name}: ${applied} a second applied, ${passed} a second to Pass in wilco_status`);
    } finally {
      await Promise.all(stops.map((stop) => stop()));
    }
  });
}

export async function benchSql(): Promise<void> {
  console.log(
    `${STATEMENTS} single-row statements over UDP loopback, from the insert into wilco_outbox, with cold processes`,
  );
  await measure("SQLite", (home) => Promise.resolve(sqliteDb(join(home, "app.db"))));
  const postgres = await Postgres.create();
  await measure("PostgreSQL", async () => postgresDb(postgres.url(await postgres.newDatabase()))).finally(() =>
    postgres.remove(),
  );
}

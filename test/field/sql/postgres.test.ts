import { afterAll, beforeAll, expect, test } from "vitest";
import { PostgresConnection } from "../../../src/adapters/sql/postgres/postgres-connection.js";
import { postgresDb, session } from "../../rigs/sql/databases.js";
import { Site } from "../../rigs/sql/site.js";
import { memoryStories } from "../../rigs/sql/memory-stories.js";
import { add, expectRefused, pair, sqlStories, TABLE } from "../../rigs/sql/stories.js";
import { startNet } from "../../rigs/gateways/gateways.js";
import { Postgres } from "../../rigs/sql/postgres.js";
import { until } from "../../rigs/system/waiting.js";

let postgres: Postgres;
beforeAll(async () => void (postgres = await Postgres.create()));
afterAll(() => postgres.remove());

const SLEEPING = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
const newDb = async () => postgresDb(postgres.url(await postgres.newDatabase()));

sqlStories(newDb, "ctid");
memoryStories(newDb);

test("a connection that is closed while it opens leaves no session", async () => {
  const db = await newDb();
  let prepared = 0;
  const connection: PostgresConnection = new PostgresConnection(db.target, async () => {
    prepared++;
    await connection.close();
  });
  for (const opening of [connection.open(), connection.open()]) await expect(opening).rejects.toThrow("stopping");
  expect(prepared).toBe(1);
  const sessions = "SELECT FROM pg_stat_activity WHERE application_name = 'wilco' AND datname = current_database()";
  await until(async () => (await db.all(sessions)).length === 0);
});

test("rows are handed over once, in the order of their commits", async () => {
  const { hq, alpha } = await pair(newDb);
  const slow = await session(hq.db.target);
  const insert = (n: number) =>
    slow.query(`BEGIN; INSERT INTO wilco_outbox (recipient, statement) VALUES ('alpha', '${add(n)}')`);
  await insert(1);
  await hq.verdict(await hq.insert("alpha", add(2)));
  await slow.query("COMMIT");
  await hq.verdict(1);

  await hq.stop();
  await insert(0);
  await slow.query("ROLLBACK");
  await insert(3);
  await hq.insert("alpha", add(4));
  await slow.query("COMMIT");
  await slow.end();
  await hq.start();
  await hq.verdict(4);
  expect(await alpha.column("SELECT n FROM log ORDER BY ctid")).toEqual([2, 1, 4, 3]);
});

test("a statement cannot end the transaction, touch the wilco tables, reach files or run for ever", async () => {
  const sites = await pair(newDb, "--timeout", "1s");
  await expectRefused(sites, [
    ...["COMMIT", "END", "ROLLBACK", "BEGIN", "SAVEPOINT a", "PREPARE TRANSACTION 'a'"].map((sql): [string, RegExp] => [
      sql,
      /may not begin or end/,
    ]),
    ["DO $$ BEGIN COMMIT; END $$", /^Fail: invalid transaction termination/],
    ...[
      "DELETE FROM wilco_applied",
      "DO $$ BEGIN EXECUTE 'TRUNCATE wil' || 'co_status'; END $$",
      "INSERT INTO wilco_outbox (recipient, statement) VALUES ('hq', '')",
      "INSERT INTO log (note) SELECT statement FROM wilco_outbox",
      "DROP TRIGGER wilco_enqueue ON wilco_outbox",
      "DROP TABLE wilco_state",
      "ALTER TABLE wilco_applied RENAME TO gone",
      "GRANT ALL ON wilco_applied TO PUBLIC",
      "CREATE TEMP TABLE wilco_applied (message_id text, digest text)",
      "CREATE OR REPLACE FUNCTION wilco_apply(statements text[]) RETURNS integer LANGUAGE sql AS 'SELECT 0'",
      "DROP FUNCTION wilco_apply",
      "DROP SCHEMA public CASCADE",
    ].map((sql): [string, RegExp] => [sql, /may not touch/]),
    ["COPY log FROM '/etc/hostname'", /^Fail: must be superuser|permission denied/],
    ["COPY log TO STDOUT", /^Fail: cannot COPY/],
    ["SELECT pg_read_file('/etc/hostname')", /^Fail: permission denied/],
    ["SET TRANSACTION READ ONLY", /may not make the transaction read-only/],
    [`SET TRANSACTION READ ONLY; ${add(0)}`, /may not make the transaction read-only/],
    ["SET statement_timeout = 0; SELECT pg_sleep(1000)", /^Fail: The statement ran for over 1 s/],
    [
      "DO $$ BEGIN LOOP BEGIN PERFORM pg_sleep(9); EXCEPTION WHEN query_canceled THEN END; END LOOP; END $$",
      /^Fail: The statement ran for over 1 s/,
    ],
  ]);
  const { hq, alpha } = sites;
  const last = await hq.insert("alpha", "SET search_path = pg_catalog; SELECT 'wilco_status; COMMIT'", add(2));
  expect(await hq.verdict(last)).toBe("Pass");
  expect(await alpha.column("SELECT max(n) FROM log")).toEqual([2]);
});

test("a server that crashes, and a database that does not exist yet, are waited for", async () => {
  const { hq, alpha } = await pair(newDb);
  const last = await hq.insert(
    "alpha",
    ...Array.from({ length: 2000 }, (_, n) => `${add(n)}; SELECT pg_sleep(${n === 1500 ? 3 : 0})`),
  );
  await until(async () => (await alpha.db.all(SLEEPING)).length > 0);
  await postgres.stop();
  await alpha.logs("waiting: ");
  await postgres.start();
  expect(await hq.verdict(last)).toBe("Pass");
  expect(await alpha.db.all("SELECT count(*) AS rows, count(DISTINCT n) AS distinct FROM log")).toEqual([
    { rows: 2000, distinct: 2000 },
  ]);

  await alpha.stop();
  const early = await new Site(alpha.station, postgresDb(postgres.url("later"))).start("does not exist");
  await postgres.query("postgres", "CREATE DATABASE later OWNER app");
  await early.logs("adapter is ready");
});

test("a record draws the same keys however often it is tried, and whatever arrived with it", async () => {
  const { hq, alpha } = await pair(newDb);
  await alpha.db.all(`
    CREATE TABLE unit (id serial, name text);
    CREATE TABLE "Night Post" (id int GENERATED ALWAYS AS IDENTITY (CACHE 20), name text);
    CREATE TABLE audit (id bigserial, name text) PARTITION BY LIST (name);
    CREATE TABLE audit_rest PARTITION OF audit DEFAULT;
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN INSERT INTO audit (name) VALUES (NEW.name); RETURN NULL; END';
    CREATE TRIGGER noted AFTER INSERT ON unit FOR EACH ROW EXECUTE FUNCTION note();
    CREATE VIEW roster AS SELECT name FROM unit`);
  const enlist = (name: string) =>
    `INSERT INTO Roster VALUES ('${name}'); INSERT INTO "Night Post" (name) VALUES ('${name}')`;
  await alpha.stop();
  await hq.verdict(await hq.insert("alpha", enlist("a"), `${enlist("b")}; SELECT 1 / 0`), "alpha", /verdict/);
  await alpha.start();
  expect(await hq.verdict(2)).toBe("Fail: division by zero");
  await hq.command("resend", "2", "--statement", `${enlist("b")}; CREATE TABLE late (id serial, name text)`);
  await hq.verdict(2, "alpha", /^Pass/);
  const late = (name: string) => `DO $$ BEGIN EXECUTE 'INSERT INTO la' || 'te (name) VALUES (''${name}'')'; END $$`;
  await hq.verdict(await hq.insert("alpha", late("a"), late("b")));

  const last = await hq.insert("alpha", `${enlist("c")}; ${late("c")}; SELECT pg_sleep(1.5)`);
  await until(async () => (await alpha.db.all(SLEEPING)).length > 0);
  await postgres.stop();
  await postgres.start();
  expect(await hq.verdict(last)).toBe("Pass");
  for (const table of ["unit", '"Night Post"', "audit", "late"])
    expect(await alpha.column(`SELECT id || name FROM ${table} ORDER BY id`), table).toEqual(["1a", "2b", "3c"]);
});

test("sequences that a record does not reach, or that another role owns, hold nothing up", async () => {
  const { hq, alpha } = await pair(newDb);
  await alpha.db.all("CREATE TABLE local (id serial)");
  await postgres.query(
    /db\d+/.exec(alpha.db.target)![0],
    "CREATE TABLE theirs (id serial); GRANT ALL ON theirs, theirs_id_seq TO app",
  );
  const application = await session(alpha.db.target);
  await application.query("BEGIN; INSERT INTO local DEFAULT VALUES");
  expect(await hq.verdict(await hq.insert("alpha", "INSERT INTO theirs DEFAULT VALUES"))).toBe("Pass");
  await application.end();
  const script = "CREATE SEQUENCE s CACHE 9; SELECT nextval('s'); SELECT setval('local_id_seq', 50, false)";
  expect(await hq.verdict(await hq.insert("alpha", script))).toBe("Pass");
  expect(await alpha.column("SELECT nextval('s') || ' ' || nextval('local_id_seq')")).toEqual(["2 50"]);
  expect(await hq.verdict(await hq.insert("alpha", "DROP TABLE local; ALTER SEQUENCE s RENAME TO t"))).toBe("Pass");
  await hq.db.all("CREATE TABLE dumped (id serial); INSERT INTO dumped VALUES (DEFAULT), (DEFAULT)");
  const dump = postgres.dump(hq.db.target, "--inserts", "--no-owner", "--table", "dumped");
  expect(await hq.verdict(await hq.insert("alpha", dump))).toBe("Pass");
  await hq.db.all("INSERT INTO dumped DEFAULT VALUES");
  expect(await hq.verdict(await hq.insert("alpha", "INSERT INTO dumped DEFAULT VALUES"))).toBe("Pass");
  expect(await alpha.column("SELECT id FROM dumped")).toEqual([1, 2, 3]);
});

test("an application's open transaction holds up no record for a table that it has inserted into", async () => {
  const { hq, alpha } = await pair(newDb);
  await alpha.db.all("CREATE TABLE unit (id serial, name text)");
  const application = await session(alpha.db.target);
  await application.query("BEGIN; INSERT INTO unit (name) VALUES ('local')");
  expect(await hq.verdict(await hq.insert("alpha", "INSERT INTO unit (name) VALUES ('sent')"))).toBe("Pass");
  await application.query("COMMIT").finally(() => application.end());
  expect(await alpha.column("SELECT id || name FROM unit ORDER BY id")).toEqual(["1local", "2sent"]);
});

test("in a deadlock over a sequence, the adapter gives way and not the application", async () => {
  const { hq, alpha } = await pair(newDb);
  await alpha.db.all("CREATE TABLE unit (id serial); CREATE TABLE tally AS SELECT 0 AS n");
  const application = await session(alpha.db.target);
  await application.query("BEGIN; UPDATE tally SET n = n + 1");
  const untilApplicationWaits = `DO $$ BEGIN
    WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted UNION SELECT FROM tally WHERE n > 0)
    LOOP PERFORM pg_sleep(0.02); END LOOP; PERFORM pg_sleep(0.05); END $$`;
  const record = await hq.insert(
    "alpha",
    `INSERT INTO unit DEFAULT VALUES; ${untilApplicationWaits}; UPDATE tally SET n = n + 1`,
  );
  await until(async () => (await alpha.db.all(SLEEPING)).length > 0);
  await application.query("INSERT INTO unit DEFAULT VALUES; COMMIT").finally(() => application.end());
  expect(await hq.verdict(record)).toBe("Pass");
  expect(await alpha.column("SELECT n FROM tally")).toEqual([2]);
});

test("the word execute in a record's data renews no other table's sequence", async () => {
  const { hq, alpha } = await pair(newDb);
  await alpha.db.all("CREATE TABLE other (id serial)");
  const storage = () => alpha.column("SELECT pg_relation_filenode('other_id_seq')");
  const before = await storage();
  expect(await hq.verdict(await hq.insert("alpha", "INSERT INTO log (note) VALUES ('Execute at dawn')"))).toBe("Pass");
  expect(await storage()).toEqual(before);
});

test("it will not apply as a superuser, or as a role that can become one, and logs no password", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const name = await postgres.newDatabase();
  await postgres.query(
    name,
    "CREATE ROLE deputy LOGIN IN ROLE boss; CREATE ROLE reader LOGIN IN ROLE pg_read_server_files, app",
  );
  const as = (role: string, ...flags: string[]) =>
    new Site(hq, postgresDb(postgres.url(name, `${role}:hunter2`)), flags);
  const sender = await as("app").start();
  await sender.stop();
  expect(sender.running.output.stderr).not.toContain("hunter2");
  for (const role of ["boss", "deputy", "reader"]) {
    const refusal = `${role} is a superuser, or can reach the server's files`;
    expect(await as(role, "--accept-from", "alpha").spawn().exited).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(refusal),
    });
  }
  expect(await as("nobody").spawn().exited).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('role "nobody" does not exist'),
  });
  await as("boss").start();
});

test("the output of pg_dump is applied, and waits for a lock", async () => {
  const { hq, alpha } = await pair(newDb, "--timeout", "500ms");
  await hq.db.all(`${TABLE}; ${add(7)}`);
  const unlock = await alpha.db.lock("log");
  await hq.insert("alpha", postgres.dump(hq.db.target, "--inserts", "--data-only", "--table", "log"));
  await alpha.logs("waiting: ");
  await unlock();
  expect(await hq.verdict(1)).toBe("Pass");
  expect(await alpha.column("SELECT n FROM log")).toEqual([7]);
});

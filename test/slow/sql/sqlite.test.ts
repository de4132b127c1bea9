import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createStations, joinByUdp, startNet, Station, wilco } from "../../rigs/gateways/gateways.js";
import { Site } from "../../rigs/sql/site.js";
import { memoryStories } from "../../rigs/sql/memory-stories.js";
import { add, expectRefused, pair, sqlStories, TABLE } from "../../rigs/sql/stories.js";
import { newDb, tempDb } from "../../rigs/sql/sqlite.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

const FOR_EVER = "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up) SELECT count(*) FROM up";

sqlStories(newDb, "rowid");
memoryStories(newDb);

test("a statement cannot end the transaction, touch the wilco tables, attach files or run for ever", async () => {
  const other = join(tempDir(), "other.db");
  const sites = await pair(newDb, "--timeout", "1s");
  await expectRefused(sites, [
    ...["COMMIT", "END", "ROLLBACK", "BEGIN", "SAVEPOINT a", "RELEASE a"].map((sql): [string, RegExp] => [
      sql,
      /may not begin or end/,
    ]),
    ...[
      "DELETE FROM wilco_applied",
      'INSERT INTO main."WILCO_outbox" (recipient, statement) VALUES (1, 2)',
      "UPDATE [wilco_status] SET status = 'Pass'",
      "INSERT INTO log (note) SELECT statement FROM wilco_outbox",
      "DROP TRIGGER wilco_enqueue",
      "DROP TABLE wilco_state",
      "ALTER TABLE wilco_applied RENAME TO gone",
      "CREATE TEMP TABLE wilco_applied (message_id, digest)",
      "CREATE TEMP TABLE mine (message_id, digest); ALTER TABLE mine RENAME TO wilco_applied",
      "CREATE TRIGGER t BEFORE INSERT ON wilco_applied BEGIN SELECT RAISE(IGNORE); END",
      "CREATE TRIGGER t AFTER DELETE ON log BEGIN DELETE FROM wilco_applied; END",
      "CREATE INDEX i ON wilco_status (reason)",
    ].map((sql): [string, RegExp] => [sql, /may not touch/]),
    [`ATTACH '${other}' AS other`, /may not attach/],
    [`VACUUM INTO '${other}'`, /^Fail: cannot VACUUM/],
    ["PRAGMA writable_schema = ON", /may not use PRAGMA writable_schema/],
    ["SELECT load_extension('x')", /^Fail: not authorized/],
    ["CREATE TABLE one (n UNIQUE); INSERT OR ROLLBACK INTO one VALUES (1), (1)", /^Fail: UNIQUE constraint failed/],
    ["SELECT randomblob(900000000)", /^Fail: string or blob too big/],
    [FOR_EVER, /^Fail: The statement ran for over 1 s/],
  ]);
  expect(existsSync(other)).toBe(false);
  const harmless =
    "PRAGMA user_version = 3; CREATE TABLE a (wilco_id, b); UPDATE a SET wilco_id = 'wilco_status; COMMIT'; CREATE TRIGGER t AFTER DELETE ON a BEGIN DELETE FROM log; END; ALTER TABLE a RENAME b TO c; ALTER TABLE a RENAME TO d; DROP TABLE d; ANALYZE";
  expect(await sites.hq.verdict(await sites.hq.insert("alpha", harmless))).toBe("Pass");
});

test("an endless statement does not outlive a killed adapter", async () => {
  const { hq, alpha } = await pair(newDb, "--timeout", "1h");
  const pid = alpha.running.child.pid;
  const [child] = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ");
  await hq.insert("alpha", FOR_EVER);
  await hq.verdict(1, "alpha", /verdict/);
  await until(() => readFileSync(`/proc/${child}/stat`, "utf8").includes(") R "));
  await alpha.stop("SIGKILL");
  await alpha.db.all(add(1));
  expect(await alpha.column("SELECT n FROM log")).toEqual([1]);
});

test("a database that is not mounted yet, or is taken away, is waited for and not made again", async () => {
  const net = await startNet(["hq", "alpha"]);
  const mount = join(tempDir(), "mount");
  const hq = await new Site(net.hq, tempDb()).start();
  const alpha = await new Site(net.alpha, tempDb(join(mount, "app.db")), ["--accept-from", "hq"]).start("waiting: ");
  mkdirSync(mount);
  expect(await hq.verdict(await hq.insert("alpha", TABLE))).toBe("Pass");
  renameSync(mount, `${mount}.away`);
  mkdirSync(mount);
  const record = await hq.insert("alpha", add(1));
  await alpha.logs("is not there");
  expect(await hq.verdict(record, "alpha", /verdict/)).toMatch(/^Pending/);
  renameSync(`${mount}.away`, mount);
  expect(await hq.verdict(record)).toBe("Pass");
  expect(await alpha.column("SELECT n FROM log")).toEqual([1]);
});

test("a full store makes the outbox wait, in order, and what a lost one held is sent again", async () => {
  const net = await createStations(["hq", "alpha"]);
  await joinByUdp([net.hq, net.alpha]);
  net.hq.settings.store = { maxBytes: "1 MiB" };
  await net.hq.start();
  const hq = await new Site(net.hq, tempDb()).start();
  const statements = Array.from({ length: 30 }, (_, n) => `${add(n)} -- ${"x".repeat(n % 2 ? 10 : 100_000)}`);
  const last = await hq.insert("all", TABLE, ...statements);
  await hq.logs("the outbox waits");
  expect(await hq.command("status")).toMatch(
    /all +Pending +- +not handed to the gateway yet: The store .* has no room/,
  );
  expect(await hq.command("status")).toContain(`0 Pass, ${last} Pending, 0 Fail`);
  expect(await hq.command("status", String(last))).toContain("not handed to the gateway yet");
  net.hq.settings.store = { maxBytes: "64 MiB" };
  await Promise.all([net.hq.killAndRestart(), net.alpha.start()]);
  const alpha = await new Site(net.alpha, tempDb(), ["--accept-from", "hq"]).start();
  await hq.verdict(last);
  expect(await alpha.column("SELECT n FROM log")).toEqual(statements.map((_, n) => n));
  expect(await hq.column("SELECT DISTINCT station FROM wilco_status")).toEqual(["alpha"]);

  await net.alpha.stop();
  const lost = await hq.insert("alpha", add(30));
  await hq.verdict(lost, "alpha", /^Pending/);
  await net.hq.stop();
  rmSync(join(net.hq.home, "store"), { recursive: true });
  await Promise.all([net.hq.start(), net.alpha.start()]);
  expect(await hq.verdict(lost)).toBe("Pass");
  expect(await alpha.column("SELECT count(*) FROM log")).toEqual([31]);
});

test("a statement that the store could never take fails, and can be sent once the store is larger", async () => {
  const { hq, alpha } = await pair(newDb);
  hq.station.settings.store = { maxBytes: 16 * 2 ** 20 };
  await hq.station.killAndRestart();
  await hq.insert("alpha", `${add(1)} -- ${"x".repeat(3e6)}`, add(2));
  expect(await hq.verdict(1)).toMatch(/^Fail: .*raise store.maxBytes/);
  await hq.verdict(2, "alpha", /held until record 1/);
  hq.station.settings.store = { maxBytes: 64 * 2 ** 20 };
  await hq.station.killAndRestart();
  await hq.command("resend", "1");
  await hq.verdict(2, "alpha", /^Pass/);
  expect(await alpha.column("SELECT n FROM log")).toEqual([1, 2]);
});

test("an outbox keeps to one station, topic and precedence, and other mistakes are named", async () => {
  const net = await startNet(["hq", "alpha"], ["coy=alpha"]);
  const db = tempDb();
  await db.all("CREATE TABLE wilco_outbox (record_no INTEGER PRIMARY KEY, recipient, statement, subject)");
  await db.all("INSERT INTO wilco_outbox VALUES (NULL, 'alpha', 'SELECT 1', NULL)");
  const hq = await new Site(net.hq, db).start();
  await hq.verdict(1, "alpha", /^Pending/);
  const refusal = async (site: Site) => (await site.spawn().exited).stderr.trim().split("\n").at(-1);
  expect(await refusal(new Site(net.hq, db))).toMatch(/consumer/);
  await hq.stop();
  const copy = tempDb();
  copyFileSync(db.target, copy.target);
  expect(await refusal(new Site(net.alpha, copy))).toMatch(/is that of hq, and this is alpha.*--receive-only/);
  expect(await refusal(new Site(net.hq, db, ["--topic", "other"]))).toMatch(/is sent on the topic "master"/);
  expect(await refusal(new Site(net.hq, db, ["--precedence", "flash"]))).toMatch(/Keep --precedence routine/);
  expect(await refusal(new Site(net.hq, db, ["--accept-from", "coy"]))).toMatch(/coy is a group/);
  expect(await refusal(new Site(net.hq, db, ["--timeout", "30d"]))).toMatch(/24d at most/);
  for (const address of ["jdbc:postgresql://app:hunter2@localhost/unit", "dbname=unit password=hunter2"])
    expect(await refusal(new Site(net.hq, tempDb(address)))).toMatch(/^--db takes the path/);
  await new Site(net.alpha, copy, ["--receive-only"]).start();

  const text = join(tempDir(), "notes.txt");
  writeFileSync(text, "These are notes, and no database at all.");
  expect(await refusal(new Site(net.hq, tempDb(text)))).toMatch(/is not a SQLite database/);
  expect(await net.hq.wilco(["sql", "status", "--db", `${text}.db`])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is not there"),
  });
  expect((await net.hq.wilco(["sql", "--db", db.target, "cancel", "9"])).stderr).toMatch(/^There is no record 9/);
});

test("a BLOB is read as text, and bytes that are not text are not sent", async () => {
  const { hq, alpha } = await pair(newDb);
  const insert = (...values: string[]) =>
    hq.db.all(`INSERT INTO wilco_outbox (recipient, statement, subject) VALUES (${values.join(", ")})`);
  await insert(...["alpha", add(1), "One"].map((text) => `CAST('${text}' AS BLOB)`));
  expect(await hq.verdict(1)).toBe("Pass");
  expect(await hq.command("status", "1")).toMatch(/One +alpha +Pass/);
  const damaged = [`'${add(2)} -- ' || CAST(x'e9' AS TEXT)`, `'${add(2)};' || char(0) || '${add(3)}'`, "x'ff'"];
  for (const [index, statement] of damaged.entries()) {
    await insert("'alpha'", statement, "NULL");
    expect(await hq.verdict(index + 2)).toBe("Fail: The statement is not UTF-8 text.");
    await hq.command("cancel", String(index + 2));
  }
  expect(await alpha.column("SELECT n FROM log")).toEqual([1]);
});

test("a fail that the gateway refuses lets no later record through", async () => {
  const { hq, alpha } = await pair(newDb);
  await alpha.stop();
  await hq.verdict(await hq.insert("alpha", "nonsense", add(2)), "alpha", /verdict/);
  await alpha.start();
  await hq.verdict(1);
  const unlock = await alpha.db.lock("log");
  await hq.command("resend", "1");
  await alpha.logs("waiting: ");
  await Promise.all([hq.station.stop(), alpha.station.stop()]);
  rmSync(join(alpha.station.home, "store"), { recursive: true });
  await alpha.station.start();
  await unlock();
  await alpha.logs("a verdict was refused");
  await hq.station.start();
  await hq.verdict(1, "alpha", /^Fail/);
  await hq.command("resend", "1", "--statement", add(1));
  expect(await hq.verdict(2)).toBe("Pass");
  expect(await alpha.column("SELECT n FROM log")).toEqual([1, 2]);
});

test("a late unit gets corrections and nothing cancelled, and no resend doubles a record", async () => {
  const net = await createStations(["hq", "alpha"], ["coy=alpha"]);
  const dir = dirname(net.hq.home);
  const late = new Station("bravo", join(dir, "bravo"));
  await joinByUdp([net.hq, net.alpha, late]);
  await Promise.all([net.hq.start(), net.alpha.start()]);
  const unit = (station: Station) => new Site(station, tempDb(), ["--accept-from", "hq"]).start();
  const [hq, alpha] = await Promise.all([new Site(net.hq, tempDb()).start(), unit(net.alpha)]);
  await hq.insert("coy", TABLE, "wrong", "unwanted", add(2));
  await hq.verdict(2);
  await hq.command("resend", "2", "--statement", add(1));
  await hq.verdict(3);
  await hq.command("cancel", "3");
  await wilco(["net", "add", "bravo", "--group", "coy", "--net", dir]);
  await net.hq.output(["net", "apply", join(dir, "roster-2.update")]);
  await late.start();
  const bravo = await unit(late);
  expect(await hq.verdict(4, "bravo")).toBe("Pass");
  expect(await bravo.column("SELECT n FROM log")).toEqual([1, 2]);

  await late.stop();
  await hq.verdict(await hq.insert("coy", add(3)));
  await net.hq.stop();
  rmSync(join(net.hq.home, "store"), { recursive: true });
  await Promise.all([net.hq.start(), late.start()]);
  expect(await hq.verdict(5, "bravo")).toBe("Pass");
  expect((await net.hq.wilco(["sql", "resend", "4", "--db", hq.db.target])).stderr).toMatch(/nothing to resend/);
  await hq.verdict(await hq.insert("alpha, bravo", add(4)));
  expect(await alpha.column("SELECT n FROM log")).toEqual([1, 2, 3, 4]);
  await hq.stop();
  hq.flags = ["--precedence", "flash"];
  expect((await hq.spawn().exited).stderr).toMatch(/Keep --precedence routine/);
});

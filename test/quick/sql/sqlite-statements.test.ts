import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { Replica } from "../../rigs/sql/replica.js";
import { backToVersion2 } from "../../rigs/sql/old-tables.js";
import { NOT_PICKED, orderSchema, PICKED, TIED, UNTIED } from "../../rigs/sql/order-cases.js";
import { sqliteDb } from "../../rigs/sql/databases.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

/** The application's session has foreign keys off, as SQLite's own default is, and does not trust the schema. */
async function sites() {
  const [from, to] = [join(tempDir(), "hq.db"), join(tempDir(), "alpha.db")];
  const replica = await Replica.between(from, to);
  const app = new DatabaseSync(from, { enableForeignKeyConstraints: false });
  onTestFinished(() => app.close());
  app.exec("PRAGMA trusted_schema = off");
  const post = (...statements: string[]) =>
    statements.forEach((sql) =>
      app.prepare("INSERT INTO wilco_outbox (recipient, statement) VALUES ('alpha', ?)").run(sql),
    );
  const send = (...statements: string[]) => (post(...statements), replica.carry());
  /** Runs the script at both ends, which must then hold the same. */
  const mirror = async (script: string) => {
    post(script);
    app.exec(script);
    expect(await replica.carry(), script).toBeUndefined();
    const tables =
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'wilco_*' AND name NOT GLOB 'sqlite_*'";
    for (const { name } of await sqliteDb(from).all(tables)) {
      const rows = `SELECT * FROM ${name as string}`;
      expect(await sqliteDb(to).all(rows), script).toEqual(await sqliteDb(from).all(rows));
    }
  };
  return { app, replica, post, send, mirror, hq: sqliteDb(from), alpha: sqliteDb(to) };
}

const KIT = `CREATE TABLE unit (id INTEGER PRIMARY KEY, name, above REFERENCES unit ON DELETE CASCADE);
  CREATE TABLE kit (unit REFERENCES unit ON DELETE CASCADE ON UPDATE CASCADE, spare DEFAULT 4 REFERENCES unit (id) ON DELETE SET DEFAULT);
  INSERT INTO unit VALUES (1, 'a', NULL), (2, 'b', 1), (3, 'c', 2), (4, 'd', NULL), (5, 'e', NULL), (6, 'f', NULL);
  INSERT INTO kit VALUES (1, 4), (3, 4), (4, 2), (5, NULL), (6, NULL);`;

test("a result that depends on where or when it runs fails, however it is reached", async () => {
  const { send, mirror } = await sites();
  await mirror(`CREATE TABLE t (a); CREATE TABLE stamped (a, made DEFAULT CURRENT_TIMESTAMP, id DEFAULT (hex(randomblob(4))));
    CREATE VIEW dice AS SELECT random() AS n; CREATE TABLE words (w); INSERT INTO words VALUES ('now');
    CREATE TRIGGER touched AFTER UPDATE ON words WHEN new.w = 'touch' BEGIN INSERT INTO t VALUES (unixepoch()); END;`);
  for (const [sql, cause] of [
    ["INSERT INTO stamped (a, id) VALUES (1, 2)", "CURRENT_TIMESTAMP"],
    ["INSERT INTO stamped (a, made) VALUES (1, 2)", "randomblob()"],
    ["INSERT INTO t SELECT n FROM dice", "random()"],
    ["INSERT INTO t SELECT date(w) FROM words", "date()"],
    ["INSERT INTO t VALUES (strftime('%s'))", "strftime()"],
    ["INSERT INTO t VALUES (datetime(0, 'unixepoch', 'localtime'))", "datetime()"],
    ["DELETE FROM words WHERE julianday('NOW') > 0", "julianday()"],
    ["UPDATE words SET w = 'touch'", "unixepoch()"],
    ["CREATE TABLE copy AS SELECT sqlite_version()", "sqlite_version()"],
    ["INSERT INTO t VALUES (last_insert_rowid())", "last_insert_rowid()"],
    ["INSERT INTO t VALUES (changes())", "changes()"],
  ])
    expect(await send("INSERT INTO t VALUES (0)", sql), sql).toEqual({
      index: 1,
      reason: expect.stringContaining(`uses ${cause}`),
    });
  await mirror(`INSERT INTO stamped VALUES ('random()', 'now', 3); UPDATE words SET w = 'today'; SELECT random(), date('now');
    INSERT INTO t VALUES (date('2020-01-31', '+1 month')), (typeof(julianday('2020-01-01 12:00'))), (unixepoch('2020-01-01') / 7), (date(NULL));
    INSERT INTO t VALUES (last_insert_rowid() + changes())`);
  expect(
    await send("CREATE INDEX days ON t (date(a)); CREATE TABLE g (a, b AS (date(a))); INSERT INTO g VALUES (0)"),
  ).toBeUndefined();
});

test("foreign keys, recursive triggers and LIKE behave as in the sender's session", async () => {
  const { app, mirror, alpha } = await sites();
  await mirror(`${KIT} REPLACE INTO unit VALUES (1, 'A', NULL); INSERT INTO kit VALUES (99, NULL)`);
  app.exec("PRAGMA foreign_keys = on");
  await mirror("REPLACE INTO unit VALUES (1, 'A', NULL)");
  await mirror("BEGIN; PRAGMA foreign_keys = off; DELETE FROM unit WHERE id = 5; COMMIT");
  expect(await alpha.all("SELECT unit FROM kit")).toEqual([{ unit: 4 }, { unit: 6 }, { unit: 99 }]);
  await mirror(
    "CREATE TABLE n (n); CREATE TRIGGER up AFTER INSERT ON n WHEN new.n < 3 BEGIN INSERT INTO n VALUES (new.n + 1); END",
  );
  for (const value of ["on", "off"]) {
    app.exec(`PRAGMA recursive_triggers = ${value}; PRAGMA case_sensitive_like = ${value}`);
    await mirror("INSERT INTO n VALUES (0); INSERT INTO n VALUES (10 + ('a' LIKE 'A'))");
  }
  expect(app.prepare("PRAGMA foreign_key_check(wilco_probe)").all()).toEqual([]);
});

test("a script that switches foreign keys between its writes is applied whole, as SQLite applies it", async () => {
  const { send, mirror, alpha } = await sites();
  await mirror(`PRAGMA foreign_keys = off; CREATE TABLE early (a REFERENCES missing); INSERT INTO early VALUES (1); ${KIT}
    PRAGMA foreign_keys = on; DELETE FROM unit WHERE id = 1; UPDATE unit SET id = 7 WHERE id = 5; ALTER TABLE kit ADD note;
    REPLACE INTO unit VALUES (6, 'F', NULL);
    PRAGMA foreign_keys = off; DELETE FROM unit WHERE id = 7`);
  expect(await alpha.all("SELECT unit, spare FROM kit")).toEqual([
    { unit: 4, spare: 4 },
    { unit: 7, spare: null },
  ]);
  const switched = "DELETE FROM kit; PRAGMA foreign_keys = on;";
  expect(await send(`${switched} INSERT INTO kit (unit) VALUES (50)`)).toMatchObject({
    reason: "FOREIGN KEY constraint failed",
  });
  expect(
    await send(`CREATE TRIGGER t AFTER DELETE ON unit BEGIN DELETE FROM early; END; ${switched} DELETE FROM unit`),
  ).toMatchObject({ reason: expect.stringMatching(/Split it/) });
  expect(await alpha.all("SELECT count(*) AS n FROM kit")).toEqual([{ n: 2 }]);
});

test("a record gets nothing from those that arrive with it", async () => {
  const { app, send, mirror, alpha } = await sites();
  app.exec("PRAGMA foreign_keys = on");
  await mirror(`${KIT} CREATE TABLE post (unit REFERENCES unit DEFERRABLE INITIALLY DEFERRED)`);
  const [child, parent] = ["INSERT INTO post VALUES (9)", "INSERT INTO unit (id) VALUES (9)"];
  expect(await send(child, parent)).toEqual({ index: 0, reason: "FOREIGN KEY constraint failed" });
  expect(await send("PRAGMA defer_foreign_keys = on", `INSERT INTO kit (unit) VALUES (9); ${parent}`)).toMatchObject({
    index: 1,
  });
  expect(await send("CREATE TEMP TABLE a (n)", "INSERT INTO a VALUES (1)")).toEqual({
    index: 1,
    reason: "no such table: a",
  });
  const temporary =
    "CREATE TABLE temp.post (unit); CREATE TEMP TRIGGER t AFTER INSERT ON unit BEGIN DELETE FROM kit; END";
  expect(await send(temporary, temporary, `${child}; ${parent}`)).toBeUndefined();
  expect(await alpha.all("SELECT unit, (SELECT count(*) FROM kit) AS kit FROM post")).toEqual([{ unit: 9, kit: 5 }]);
});

test("a record from before the upgrade is sent unchanged, and applied with foreign keys on", async () => {
  const { post, replica, hq, alpha } = await sites();
  for (const sql of backToVersion2(hq)) await hq.all(sql);
  const script = `${KIT} DELETE FROM unit WHERE id = 5`;
  post(script);
  await replica.restart();
  post("DELETE FROM unit WHERE id = 6");
  expect(await replica.carry({ count: 1 })).toBeUndefined();
  expect(replica.sent).toEqual([script]);
  expect(await replica.carry()).toBeUndefined();
  expect(await alpha.all("SELECT unit FROM kit WHERE unit > 4")).toEqual([{ unit: 6 }]);
});

test("each record of a burst passes only if its generated keys are the sender's", async () => {
  const { app, post, replica, mirror, hq, alpha } = await sites();
  await mirror(`CREATE TABLE t (id INTEGER PRIMARY KEY, a); CREATE TABLE c (a, id INTEGER PRIMARY KEY AUTOINCREMENT);
    CREATE TABLE far (id INTEGER PRIMARY KEY, a); CREATE TABLE near (a); CREATE VIEW v AS SELECT 1 AS a;
    CREATE TRIGGER one INSTEAD OF INSERT ON v BEGIN INSERT INTO near VALUES (1); END;
    CREATE TRIGGER two AFTER INSERT ON near BEGIN INSERT INTO far (a) VALUES (1); END`);
  const burst = (...statements: string[]) => (post(...statements), app.exec(statements.join(";")), replica.carry());
  const [t, c] = ["INSERT INTO t (a) VALUES ('delete')", "INSERT INTO c (a) VALUES (1)"];
  expect(
    await burst(
      ...[
        t,
        c,
        "INSERT INTO [t] ([id], `a`) VALUES (NULL, 2), (NULL, 3)",
        "UPDATE t SET a = id",
        "DELETE FROM t WHERE id = 3",
      ],
      ...[t, "DELETE FROM c", `${c}; ${t}`, "DELETE FROM t WHERE id = 1", "INSERT INTO v VALUES (1)"],
    ),
  ).toBeUndefined();
  for (const rows of ["SELECT * FROM t", "SELECT * FROM c"]) expect(await alpha.all(rows)).toEqual(await hq.all(rows));

  app.exec(`${t}; INSERT INTO far (a) VALUES (0)`);
  expect(await burst(t, t)).toEqual({ index: 0, reason: expect.stringMatching(/t end at 5 here, and at 6 at/) });
  expect(await burst(t, "DELETE FROM t WHERE id > 5")).toEqual({
    index: 0,
    reason: expect.stringMatching(/cannot be compared/),
  });
  expect(await burst(`${t}; INSERT INTO t VALUES (50, 0)`)).toMatchObject({ index: 0 });
  expect((await burst("INSERT INTO v VALUES (1)"))?.reason).toMatch(/far end at 2 here, and at 3 at/);
  app.exec("CREATE TABLE old (id INTEGER PRIMARY KEY); INSERT INTO old VALUES (7)");
  const fill = (table: string) =>
    `${table} (id INTEGER PRIMARY KEY); INSERT INTO ${table.split(" ").at(-1)} DEFAULT VALUES`;
  expect((await burst(`CREATE TABLE ${fill("IF NOT EXISTS old")}`))?.reason).toMatch(/old end at 1 here, and at 8/);
  expect(await burst(`CREATE TABLE ${fill("fresh")}; DELETE FROM fresh`)).toBeUndefined();
  expect(await burst("INSERT INTO t VALUES (60, 0)", `-- wilco: own keys\n${t}`)).toBeUndefined();
});

test.each([
  ["has $ in its name", "a$1", []],
  ["is renamed before the hand-over", "t", ["ALTER TABLE t RENAME TO u", "ALTER TABLE u RENAME TO [v]"]],
])("keys are compared for a table that %s", async (_, table, later) => {
  for (const unsent of [0, 1]) {
    const { app, post, replica, send } = await sites();
    const create = `CREATE TABLE ${table} (id INTEGER PRIMARY KEY)`;
    app.exec(create);
    expect(await send(create)).toBeUndefined();
    const insert = `INSERT INTO [${table}] DEFAULT VALUES`;
    if (unsent) app.exec(insert);
    const statements = [insert, insert, ...later, ...(later.length > 0 ? ["INSERT INTO v DEFAULT VALUES"] : [])];
    post(...statements);
    app.exec(statements.join(";"));
    expect(await replica.carry()).toEqual(
      unsent ? { index: 0, reason: expect.stringMatching(/end at 1 here, and at 2/) } : undefined,
    );
  }
});

test("changes() in a trigger counts only what the record has changed", async () => {
  const { send, mirror } = await sites();
  await mirror(`CREATE TABLE t (a); CREATE TABLE log (n); CREATE VIEW counted AS SELECT changes();
    CREATE TRIGGER early AFTER INSERT ON t BEGIN INSERT INTO log VALUES (changes()); END;
    CREATE TRIGGER late AFTER UPDATE ON t BEGIN UPDATE log SET n = 7; INSERT INTO log VALUES (changes()); END`);
  for (const sql of ["INSERT INTO t VALUES (1)", "INSERT INTO log SELECT * FROM counted"])
    expect((await send(sql))?.reason ?? "passed", sql).toContain("uses changes()");
  await mirror("INSERT INTO log VALUES (0), (0); INSERT INTO t VALUES (1)");
  await mirror("UPDATE t SET a = 2");
});

test("a change that picks rows by LIMIT with no ORDER BY fails", async () => {
  const { send, mirror } = await sites();
  await mirror(`CREATE TABLE t (a, [limit (kg)]); CREATE VIEW few AS SELECT a FROM t LIMIT 1; CREATE TABLE log (n);
    INSERT INTO t (a) VALUES (1), (2), (3);
    CREATE TRIGGER cut AFTER INSERT ON log BEGIN DELETE FROM t WHERE a IN (SELECT a FROM t LIMIT 1); END`);
  for (const sql of [
    "UPDATE t SET a = (SELECT a FROM t LIMIT 1)",
    "CREATE TABLE part AS SELECT * FROM t LIMIT 2",
    "INSERT INTO t (a) SELECT a FROM few",
    "INSERT INTO log VALUES (1)",
  ])
    expect((await send(sql))?.reason ?? "passed", sql).toContain("LIMIT with no ORDER BY. Add an ORDER BY");
  await mirror(`WITH RECURSIVE c (x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c LIMIT 5) INSERT INTO t (a) SELECT x FROM c;
    UPDATE t SET [limit (kg)] = 'limit 1'; SELECT * FROM few; DELETE FROM t WHERE a IN (SELECT a FROM t ORDER BY a LIMIT 1)`);
});

test("a change fails if a tie in the order of rows decides it", async () => {
  const { send } = await sites();
  expect(await send(orderSchema(false))).toBeUndefined();
  for (const sql of [...TIED, ...PICKED])
    expect.soft((await send(sql))?.reason ?? "passed", sql).toContain("own order");
  for (const sql of [...UNTIED, ...NOT_PICKED, "INSERT INTO serial (a) SELECT name FROM score"])
    expect.soft(await send(sql), sql).toBeUndefined();
  expect((await send("DELETE FROM score WHERE id IN (SELECT id FROM scor ORDER BY 1 + id LIMIT 1)"))?.reason).toMatch(
    /no such table/,
  );
});

test("a trigger's look-up passes by a key, or by rows that its statement leaves alone", async () => {
  const { send, mirror } = await sites();
  await mirror(`CREATE TABLE rate (kind, percent); CREATE TABLE item (id INTEGER PRIMARY KEY, kind, price, tax, twin);
    CREATE TABLE log (price); INSERT INTO rate VALUES ('food', 5), ('fuel', 20); INSERT INTO item (id, price) VALUES (1, 9);
    CREATE TRIGGER taxed AFTER UPDATE OF kind ON item BEGIN
      INSERT INTO log SELECT price FROM item ORDER BY id LIMIT 1;
      UPDATE item SET tax = (SELECT percent FROM rate WHERE kind = new.kind) * (SELECT price FROM item WHERE id = new.id);
    END;
    CREATE TRIGGER paired AFTER UPDATE OF price ON item BEGIN UPDATE item SET twin = (SELECT id FROM item WHERE price = new.price); END;
    UPDATE item SET kind = 'food'`);
  expect((await send("UPDATE item SET price = 1"))?.reason).toContain("paired uses a subquery that may give several");
  const second = "UPDATE item SET kind = 'fuel'; INSERT INTO rate VALUES ('food', 7); UPDATE item SET kind = 'food'";
  expect((await send(second))?.reason).toContain("taxed uses a subquery");
});

test.each(["", "CREATE TABLE t (id INTEGER PRIMARY KEY)"])(
  "generated keys do not pass for a table that is renamed with no record, before: %s",
  async (then) => {
    const { app, post, replica, mirror } = await sites();
    await mirror("CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE stage (id INTEGER PRIMARY KEY)");
    const staged = ["INSERT INTO stage DEFAULT VALUES", "DROP TABLE stage"];
    post(...staged, "INSERT INTO t VALUES (1)", "INSERT INTO t DEFAULT VALUES");
    app.exec(`${staged.join(";")}; INSERT INTO t VALUES (1), (2), (3); ALTER TABLE t RENAME TO old; ${then}`);
    expect(await replica.carry()).toEqual({ index: 3, reason: expect.stringMatching(/cannot be compared/) });
  },
);

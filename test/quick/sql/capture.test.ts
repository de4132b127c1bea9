import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { applyChanges } from "../../../src/adapters/sql/capture/apply-changes.js";
import { needsPacking, PACKED_AT_ONCE, packNotes } from "../../../src/adapters/sql/capture/pack.js";
import { SqliteWriter } from "../../../src/adapters/sql/capture/sqlite-writer.js";
import { SqliteSource } from "../../../src/adapters/sql/capture/sqlite-source.js";
import { startCaptures } from "../../../src/adapters/sql/capture/start.js";
import { readCaptures } from "../../../src/adapters/sql/capture/tables-of.js";
import { recopy } from "../../../src/adapters/sql/history/recopy.js";
import { newReplay } from "../../../src/adapters/sql/history/replay-rows.js";
import { SqliteDatabase } from "../../../src/adapters/sql/sqlite/sqlite-database.js";
import { SeededRandom } from "../../../src/sim/index.js";
import { sqliteKind } from "../../rigs/sql/kinds.js";
import { countEdits, RANDOM_TABLES, randomSchema, randomWrites } from "../../rigs/sql/random-writes.js";
import { tempDb } from "../../rigs/sql/sqlite.js";

/** Two files with no gateway between them. `carry` applies what waits, checks the tables and gives the records. */
async function captured(schema: string, ...tables: string[]) {
  const [from, to] = [tempDb(), tempDb()];
  const [sender, recipient] = [new SqliteDatabase(from.target, true), new SqliteDatabase(to.target, true)];
  sender.db.exec("PRAGMA synchronous = OFF");
  recipient.db.exec("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF");
  const app = new DatabaseSync(from.target);
  onTestFinished(() => [app, sender, recipient].forEach((each) => each.close()));
  app.exec(`PRAGMA synchronous = OFF; PRAGMA trusted_schema = OFF; ${schema}`);
  await startCaptures(sender, new Map(tables.map((table) => [table, "alpha"])));
  const writer = new SqliteWriter((work) => recipient.own(work), recipient.query);
  /** A record that `isCancelled` is left out, and the tables are then not compared. */
  const carry = async (isCancelled?: (statement: string) => boolean) => {
    const statements: string[] = [];
    do {
      await packNotes(sender, () => ["alpha"]);
      const packed = "FROM wilco_outbox WHERE statement LIKE '@%'";
      const rows = await sender.query<{ statement: string }>(`SELECT statement ${packed} ORDER BY record_no`);
      const records = rows.flatMap(({ statement }) =>
        isCancelled?.(statement) ? [] : { id: "1-a-1", digest: "", statement },
      );
      await recipient.atomically(() => applyChanges(writer, records));
      app.exec(`DELETE FROM wilco_records WHERE record_no IN (SELECT record_no ${packed}); DELETE ${packed}`);
      statements.push(...rows.map(({ statement }) => statement));
    } while (await needsPacking(sender));
    for (const table of isCancelled ? [] : tables)
      expect(await sqliteKind.dump(to, table)).toEqual(await sqliteKind.dump(from, table));
    return statements;
  };
  return { app, carry, sender, recipient };
}

function write(app: InstanceType<typeof DatabaseSync>, statement: string) {
  try {
    app.exec(statement);
  } catch (error) {
    expect(String(error)).toMatch(/constraint failed|no transaction is active/);
  }
}

test("every kind of value is exact, in a copy, in a change and as a key", async () => {
  const fill = (table: string) => `
    WITH RECURSIVE up(x) AS (SELECT 5e-324 UNION ALL SELECT x * 3 FROM up WHERE x < 1e307)
    INSERT INTO ${table} SELECT x, -x FROM up;
    INSERT INTO ${table} SELECT column1, column1 FROM (VALUES (9e999), (-9e999), (1.7976931348623157e308), (1.0), (2), (0.0),
      (-0.99999999999999989), (9223372036854775807), (-9223372036854775808), (9007199254740993), ('1'), (''), (x''), (x'00ff'),
      (CAST(x'610062' AS TEXT)), (CAST(x'610063' AS TEXT)), (CAST(x'e9' AS TEXT)), (CAST(x'efbbbf' AS TEXT)), ('😀"\\'));
    INSERT INTO ${table} VALUES ('none', NULL);`;
  const table = (name: string) => `CREATE TABLE ${name} (key PRIMARY KEY, value);`;
  const { app, carry } = await captured(table("early") + table("late") + fill("early"), "early", "late");
  app.exec(fill("late"));
  await carry();
  app.exec("UPDATE late SET value = key; DELETE FROM early");
  await carry();
});

test("an update carries its key and what changed, and changes that cancel out carry nothing", async () => {
  const columns = Array.from({ length: 100 }, (_, at) => `c${at} DEFAULT 'unchanged'`);
  const { app, carry } = await captured(
    `CREATE TABLE t (id INTEGER PRIMARY KEY, ${columns.join()}); INSERT INTO t (id) VALUES (7)`,
    "t",
  );
  await carry();
  app.exec("UPDATE t SET c0 = 1; UPDATE t SET c0 = 2, c1 = c1");
  expect(await carry()).toEqual([expect.stringMatching(/^@\[\["t","....","u",\[7,1,2\]\],-1\]$/)]);
  app.exec("INSERT INTO t (id) VALUES (8); DELETE FROM t WHERE id = 8; UPDATE t SET c0 = 2");
  expect(await carry()).toEqual([]);
});

test.each(["OFF", "ON"])("rows that a REPLACE deletes go too, with recursive triggers %s", async (recursive) => {
  const { app, carry } = await captured(
    `PRAGMA recursive_triggers = ${recursive};
    CREATE TABLE t (name TEXT COLLATE NOCASE PRIMARY KEY, code UNIQUE ON CONFLICT REPLACE, mail,
      boss REFERENCES t ON DELETE SET NULL, twice AS (code * 2) UNIQUE ON CONFLICT REPLACE) WITHOUT ROWID;
    CREATE UNIQUE INDEX mail ON t (/* (, */ lower(mail) DESC, trim(',')) WHERE mail <> ')';
    INSERT INTO t VALUES ('a', 1, 'A@x', NULL), ('b', 2, 'B@x', 'a'), ('c', 3, 'C@x', 'b'), ('d', 4, 'D@x', 'c'), ('e', 5, 'E@x', 'a')`,
    "t",
  );
  for (const write of [
    "SELECT 1",
    "REPLACE INTO t VALUES ('A', 2, 'c@X', NULL)",
    "INSERT INTO t VALUES ('f', 4, ')', NULL)",
    "UPDATE OR REPLACE t SET name = 'E' WHERE name = 'f'",
    "UPDATE t SET name = lower(name)",
  ]) {
    app.exec(write);
    await carry();
  }
  app.exec("INSERT OR IGNORE INTO t (name) VALUES ('a');".repeat(100));
  const { name } = app.prepare("SELECT name FROM sqlite_schema WHERE name LIKE 'wilco_clashes%'").get();
  expect(app.prepare(`SELECT count(*) AS n FROM ${name}`).get().n).toBeLessThan(20);
});

test.each(["OFF", "ON"])(
  "a REPLACE of a row that the recipient lacks fails, with recursive triggers %s",
  async (recursive) => {
    for (const row of ["1, 'z'", "2, 'a'"]) {
      const { app, carry, recipient } = await captured(
        `PRAGMA recursive_triggers = ${recursive}; CREATE TABLE t (id INTEGER PRIMARY KEY, name UNIQUE); INSERT INTO t VALUES (1, 'a')`,
        "t",
      );
      await carry();
      recipient.db.exec("DELETE FROM t");
      app.exec(`REPLACE INTO t VALUES (${row})`);
      await expect(carry()).rejects.toThrow("The delete found no row of t with id = 1.");
    }
  },
);

test("a row that was in the way of an ignored insert is deleted once, and a REPLACE on the hidden rowid is seen", async () => {
  const { app, carry } = await captured(
    "CREATE TABLE t (name TEXT PRIMARY KEY, n); INSERT INTO t VALUES ('a', 1), ('b', 2)",
    "t",
  );
  for (const write of [
    "INSERT OR IGNORE INTO t VALUES ('a', 0), ('b', 0)",
    "DELETE FROM t WHERE name = 'a'; UPDATE t SET name = 'c'",
    "INSERT INTO t VALUES ('b', 3), ('a', 4)",
    "INSERT INTO t VALUES ('a', 5) ON CONFLICT DO UPDATE SET name = 'd'",
    "REPLACE INTO t (rowid, name) SELECT rowid, 'e' FROM t WHERE name = 'b'",
    "UPDATE OR REPLACE t SET rowid = (SELECT min(rowid) FROM t) WHERE name = 'd'",
    "CREATE TRIGGER undo AFTER INSERT ON t BEGIN DELETE FROM t WHERE name = new.name; END; REPLACE INTO t VALUES ('d', 6)",
  ]) {
    app.exec(write);
    await carry();
  }
});

test("a backlog that is packed in parts keeps each row's notes together, and still fails for a missing row", async () => {
  const usual = { ...PACKED_AT_ONCE };
  onTestFinished(() => void Object.assign(PACKED_AT_ONCE, usual));
  PACKED_AT_ONCE.notes = 7;
  const { app, carry, recipient } = await captured("CREATE TABLE t (id INTEGER PRIMARY KEY, n)", "t");
  app.exec(`CREATE TRIGGER stamp AFTER INSERT ON t BEGIN UPDATE t SET n = 1 WHERE id = new.id; END;
    INSERT INTO t (id) WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 30) SELECT n FROM up`);
  await carry();
  recipient.db.exec("DELETE FROM t WHERE id = 9");
  app.exec("UPDATE t SET n = 2");
  await expect(carry()).rejects.toThrow("The update found no row of t with id = 9.");
});

const HIDING = ["INSERT", "UPDATE", "DELETE"];

test.each([
  ["TEMP", "SELECT RAISE(IGNORE)"],
  ["TEMP", "SELECT RAISE(FAIL, 'constraint failed')"],
  ["", "INSERT OR FAIL INTO full VALUES (NULL)"],
])("a write is carried although a %s trigger, which is then dropped, runs %s", async (temp, body) => {
  for (const key of ["INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT", "INT PRIMARY KEY DEFAULT 20"]) {
    const { app, carry } = await captured(
      `CREATE TABLE t (id ${key}, name UNIQUE, n); CREATE TABLE full (a NOT NULL);
      INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0), (9, 'z', 0); DELETE FROM t WHERE id = 9`,
      "t",
    );
    await carry();
    for (const [hidden, seen = ""] of [
      ["INSERT INTO t (name) VALUES ('d')", "UPDATE t SET n = 1"],
      ["UPDATE t SET n = 2 WHERE id = 1", "UPDATE t SET name = 'A' WHERE id = 1"],
      ["UPDATE t SET n = 3 WHERE id = 1"],
      ["UPDATE t SET id = 7 WHERE id = 1"],
      ["REPLACE INTO t VALUES (2, 'c', 4)"],
      ["DELETE FROM t WHERE id = 2", "INSERT INTO t VALUES (2, 'e', 5)"],
      ["INSERT INTO t VALUES (8, 'f', 6)", "DELETE FROM t WHERE id = 8"],
      ["DELETE FROM t WHERE id = 2"],
    ]) {
      for (const on of HIDING) app.exec(`CREATE ${temp} TRIGGER hide_${on} AFTER ${on} ON t BEGIN ${body}; END`);
      write(app, hidden);
      app.exec(HIDING.map((on) => `DROP TRIGGER hide_${on};`).join("") + seen);
      await carry();
    }
  }
});

test("a write that is ignored carries nothing, and an upsert only what it changed", async () => {
  const { app, carry } = await captured("CREATE TABLE t (id INTEGER PRIMARY KEY, name UNIQUE, n)", "t");
  app.exec("INSERT INTO t VALUES (1, 'a', 0)");
  await carry();
  app.exec("INSERT OR IGNORE INTO t VALUES (1, 'b', 1), (2, 'a', 1), (NULL, 'a', 1)");
  expect(await carry()).toEqual([]);
  app.exec("INSERT INTO t VALUES (1, 'a', 0) ON CONFLICT DO UPDATE SET n = 5");
  expect(await carry()).toEqual([expect.stringContaining('"u",[1,1,5]]')]);
});

test("a statement that may follow a hidden write is given no version of that table", async () => {
  const { app, sender, carry } = await captured("CREATE TABLE t (id INTEGER PRIMARY KEY)", "t");
  await carry();
  app.exec(`CREATE TEMP TRIGGER hide AFTER INSERT ON t BEGIN SELECT RAISE(IGNORE); END; INSERT INTO t VALUES (1);
    INSERT INTO wilco_outbox (recipient, statement) VALUES ('alpha', 'SELECT 1')`);
  await carry();
  expect(await sender.query("SELECT versions FROM wilco_records")).toMatchObject([{ versions: '{"t":0}' }]);
});

test("a station that has skipped a change, or part of a copy, lacks the table's version until a whole copy", async () => {
  const { app, sender, recipient, carry } = await captured("CREATE TABLE t (id INTEGER PRIMARY KEY)", "t");
  const hasVersionAfter = async (sql: string, isCancelled?: (statement: string) => boolean) => {
    if (sql) app.exec(sql);
    else await startCaptures(sender, new Map([["t", "alpha"]]));
    await carry(isCancelled);
    const [[there], [here]] = [await readCaptures(sender), await recipient.query("SELECT version FROM wilco_copies")];
    return here.version === there.version;
  };
  expect(await hasVersionAfter("INSERT INTO t VALUES (1)")).toBe(true);
  expect(await hasVersionAfter("INSERT INTO t VALUES (2)", () => true)).toBe(false);
  expect(await hasVersionAfter("INSERT INTO t VALUES (3)", () => false)).toBe(false);
  expect(await hasVersionAfter("", (statement) => statement.includes('"r"'))).toBe(false);
  expect(await hasVersionAfter("INSERT INTO t VALUES (4)", () => false)).toBe(false);
  expect(await hasVersionAfter("")).toBe(true);
  expect(await hasVersionAfter("INSERT INTO t VALUES (5)")).toBe(true);
});

test("the last column cannot be dropped, since adding it again would leave no trace", async () => {
  const { app } = await captured(
    "CREATE TABLE t (id INTEGER PRIMARY KEY, data, last); INSERT INTO t VALUES (1, x'00', 1)",
    "t",
  );
  expect(() => app.exec("ALTER TABLE t DROP COLUMN last")).toThrow(/uncapture_before_dropping_the_last_column/);
});

test("a table that cannot be read for a fresh copy fails the lost record, and is tried again", async () => {
  const { carry, sender } = await captured("CREATE TABLE t (id INTEGER PRIMARY KEY)", "t");
  await carry();
  const client = { info: async () => ({ name: "hq", stations: ["hq", "alpha"], groups: {} }) };
  const attempt = () => recopy(sender, client as never, newReplay("alpha", "ab", 1, 1));
  const read = vi.spyOn(SqliteSource.prototype, "read").mockRejectedValueOnce(new RangeError("Invalid string length"));
  onTestFinished(() => read.mockRestore());
  expect(await attempt()).toBe("later");
  expect(await sender.query("SELECT status, reason FROM wilco_status")).toMatchObject([
    { status: "Fail", reason: expect.stringContaining("Invalid string length") },
  ]);
  expect(await attempt()).toBe("done");
});

test("a key may not be NULL", async () => {
  const schema = "CREATE TABLE t (name TEXT PRIMARY KEY);";
  await expect(captured(`${schema} INSERT INTO t VALUES (NULL)`, "t")).rejects.toThrow(/NULL in its primary key/);
  const { app } = await captured(schema, "t");
  expect(() => app.exec("INSERT INTO t VALUES (NULL)")).toThrow(/may not be NULL/);
});

test.each([
  [64, false],
  [PACKED_AT_ONCE.notes, false],
  [PACKED_AT_ONCE.notes, true],
])("random writes end in equal tables, packed %i at a time, with some hidden: %s", async (notes, hides) => {
  const usual = { ...PACKED_AT_ONCE };
  onTestFinished(() => void Object.assign(PACKED_AT_ONCE, usual));
  PACKED_AT_ONCE.notes = notes;
  const random = new SeededRandom(notes);
  const { app, carry, sender } = await captured(randomSchema(false), ...RANDOM_TABLES);
  app.exec(countEdits(false));
  app.function("hides", () => Number(random.fraction() < 0.3));
  for (const table of hides ? RANDOM_TABLES : [])
    for (const on of HIDING)
      app.exec(
        `CREATE TEMP TRIGGER ${table}_${on} AFTER ${on} ON ${table} WHEN hides() BEGIN SELECT RAISE(IGNORE); END`,
      );
  for (let round = 0; round < 6; round++) {
    for (const statement of randomWrites(random, false, 60).split(";\n")) write(app, statement);
    await carry();
  }
  expect((await readCaptures(sender)).some(({ missedUntil }) => missedUntil)).toBe(hides);
});

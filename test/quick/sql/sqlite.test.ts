import { expect, test } from "vitest";
import { expectRefused, pair } from "../../rigs/sql/stories.js";
import { newDb } from "../../rigs/sql/sqlite.js";

test("dumps, table rebuilds and virtual tables are applied as they would be directly", async () => {
  const { hq, alpha } = await pair(newDb);
  await alpha.insert("hq", "SELECT 1");
  await alpha.db.all("DELETE FROM wilco_outbox");
  await alpha.stop();
  const dump = `PRAGMA foreign_keys=OFF;
    BEGIN TRANSACTION;
    CREATE TABLE post (unit REFERENCES unit ON DELETE CASCADE);
    INSERT INTO post VALUES(1), (2);
    CREATE TABLE unit (id INTEGER PRIMARY KEY AUTOINCREMENT);
    INSERT INTO unit VALUES(1), (2);
    DELETE FROM sqlite_sequence;
    INSERT INTO sqlite_sequence VALUES('unit',2);
    COMMIT;`;
  const rebuild = `PRAGMA foreign_keys = off; CREATE TABLE next (id INTEGER PRIMARY KEY, name);
    INSERT INTO next SELECT id, '' FROM unit; DROP TABLE unit; ALTER TABLE next RENAME TO unit; PRAGMA foreign_keys = on`;
  const virtual = `CREATE VIRTUAL TABLE words USING fts5(a); INSERT INTO words VALUES ('x'); SELECT * FROM words('x');
    CREATE VIRTUAL TABLE old USING fts4(a); INSERT INTO old VALUES ('x');
    CREATE VIRTUAL TABLE boxes USING rtree(id, a, b); CREATE VIEW v AS SELECT * FROM boxes`;
  const last = await hq.insert("alpha", dump, virtual, rebuild, "DELETE FROM unit WHERE id = 2");
  await hq.verdict(last, "alpha", /verdict/);
  await alpha.start();
  for (let record = 1; record <= last; record++) expect(await hq.verdict(record)).toBe("Pass");
  expect(await alpha.column("SELECT unit FROM post")).toEqual([1]);
  expect(await alpha.insert("hq", "SELECT 2")).toBe(2);

  await expectRefused({ hq, alpha }, [
    ["BEGIN; COMMIT; COMMIT", /may not begin or end/],
    [
      "CREATE VIRTUAL TABLE f USING fts5(a, content=''); INSERT INTO f (f, rowid, a) VALUES ('delete', 1, 'x')",
      /malformed/,
    ],
    ["BEGIN; ROLLBACK", /may not begin or end/],
    ["BEGIN; COMMIT; nonsense", /syntax error/],
  ]);
  expect(await hq.verdict(await hq.insert("alpha", "PRAGMA foreign_keys = OFF"))).toMatch(/^Fail: .*its own record/);
});

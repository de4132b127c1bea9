import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { SeededRandom } from "../../../src/sim/index.js";
import { createStations, joinByUdp, Station, wilco } from "../gateways/gateways.js";
import { until } from "../system/waiting.js";
import { capturePair, expectEqual, settled, untilEqual, type Kind } from "./capture-pair.js";
import { countEdits, RANDOM_TABLES, randomSchema, randomWrites } from "./random-writes.js";
import { Site } from "./site.js";

const STOCK = "CREATE TABLE stock (id INTEGER PRIMARY KEY, item TEXT, quantity INTEGER)";
const fill = (table: string, values: string, count: number) =>
  `INSERT INTO ${table} WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ${count}) SELECT ${values} FROM up`;

/** What must hold of captured tables on either database. */
export function captureStories(kind: Kind) {
  const { run, isPostgres } = kind;
  const refusal = async (site: Site, ...args: string[]) =>
    (await wilco(["sql", ...args, "--db", site.db.target])).stderr;

  const seed = Number(process.env.WILCO_SEED ?? 1);
  test(`random writes end in equal tables, with adapters killed (seed ${seed})`, async () => {
    const random = new SeededRandom(seed);
    const { hq, alpha } = await capturePair(kind, randomSchema(isPostgres));
    await run(hq.db, randomWrites(random, isPostgres, 300), true);
    await hq.command("capture", ...RANDOM_TABLES, "--to", "alpha");
    await expectEqual(kind, hq, alpha, ...RANDOM_TABLES);
    for (const { db } of [hq, alpha]) await run(db, countEdits(isPostgres));
    for (let round = 0; round < 8; round++) {
      const scripts = Array.from({ length: 6 }, () => randomWrites(random, isPostgres, random.integer(1, 80)));
      // Two applications write at once.
      const writing = [scripts.slice(0, 3), scripts.slice(3)].map(async (own) => {
        for (const script of own) expect(await run(hq.db, script, true)).not.toMatch(/syntax|wilco|no such/);
      });
      await sleep(random.between(0, 300));
      const site = round % 2 ? hq : alpha;
      await site.stop("SIGKILL").then(() => site.start());
      await Promise.all(writing);
      if (round % 3 === 1) await expectEqual(kind, hq, alpha, ...RANDOM_TABLES);
    }
    expect((await kind.dump(alpha.db, "item")).length).toBeGreaterThan(10);
    if (isPostgres) {
      const keys = "SELECT convalidated FROM pg_constraint WHERE contype = 'f'";
      expect(await alpha.column(keys)).toEqual([true, true, true]);
    }
    await until(async () => (await hq.column("SELECT count(*) FROM wilco_outbox"))[0] === 0);
  });

  test("a change costs few bytes, keeps its place among statements, and fails if its row is not there", async () => {
    const { hq, alpha } = await capturePair(kind, `${STOCK}; ${fill("stock", "n, 'Item', 0", 3)}`);
    expect(await hq.command("capture", "STOCK", "--to", "Alpha")).toContain(
      "stock is captured for alpha, starting with its 3 rows",
    );
    await expectEqual(kind, hq, alpha, "stock");
    await run(alpha.db, "DELETE FROM stock WHERE id > 1; INSERT INTO stock VALUES (9, 'Own', 1)");
    await run(
      hq.db,
      `BEGIN; DELETE FROM stock; ROLLBACK;
      BEGIN; UPDATE stock SET quantity = 1 WHERE id = 1;
      INSERT INTO wilco_outbox (recipient, statement) VALUES ('alpha', 'CREATE TABLE seen AS SELECT quantity FROM stock WHERE id = 1');
      UPDATE stock SET quantity = 2 WHERE id = 1; COMMIT`,
    );
    expect(await settled(hq)).toBeUndefined();
    expect(await alpha.column("SELECT quantity FROM seen")).toEqual([1]);

    for (const [write, reason] of [
      ["UPDATE stock SET quantity = 42 WHERE id = 2", /^The update found no row of stock with id = 2\.$/],
      ["DELETE FROM stock WHERE id = 3", /^The delete found no row of stock with id = 3\.$/],
      ["INSERT INTO stock VALUES (9, 'Fuel', 1)", /unique constraint/i],
    ] as const) {
      await run(hq.db, write);
      expect(await settled(hq)).toMatch(reason);
      const [{ record_no, statement }] = await hq.db.all("SELECT * FROM wilco_outbox ORDER BY record_no DESC LIMIT 1");
      expect((statement as string).length).toBeLessThan(40);
      await hq.command("cancel", String(record_no));
      await until(async () => (await settled(hq)) === undefined);
    }
    await hq.command("capture", "stock", "--to", "alpha");
    await expectEqual(kind, hq, alpha, "stock");

    await hq.stop();
    await run(hq.db, "UPDATE stock SET quantity = 7");
    expect(await hq.command("uncapture", "stock")).toContain("still sent");
    await run(hq.db, "DELETE FROM stock");
    expect(await settled(await hq.start())).toBeUndefined();
    expect(await alpha.column("SELECT quantity FROM stock")).toEqual([7, 7, 7]);
  });

  test("a changed schema is followed, and the application's migrations work", async () => {
    const { hq, alpha } = await capturePair(kind, `${STOCK}; ${fill("stock", "n, 'Item', n", 3)}`);
    await hq.command("capture", "stock", "--to", "alpha");
    await expectEqual(kind, hq, alpha, "stock");
    await run(alpha.db, "CREATE INDEX own ON stock (item)");
    for (const migration of [
      "ALTER TABLE stock ADD COLUMN place TEXT DEFAULT 'Depot'; INSERT INTO stock VALUES (4, 'Fuel', 1, 'Forward')",
      "ALTER TABLE stock DROP COLUMN quantity; UPDATE stock SET place = 'Rear' WHERE id = 1; INSERT INTO stock VALUES (5, 'a', 'b')",
      "ALTER TABLE stock RENAME COLUMN id TO number; DELETE FROM stock WHERE number = 2",
      `CREATE TABLE next (number INTEGER, item TEXT, place TEXT, PRIMARY KEY (place, number));
        INSERT INTO next SELECT * FROM stock WHERE number > 1; DROP TABLE stock; ALTER TABLE next RENAME TO stock`,
      "ALTER TABLE stock ADD COLUMN grade INTEGER DEFAULT 3",
    ]) {
      await run(hq.db, `BEGIN; ${migration}; COMMIT`);
      await untilEqual(kind, hq, alpha, "stock");
      await run(hq.db, "UPDATE stock SET item = item || '+'");
      await expectEqual(kind, hq, alpha, "stock");
      if (migration.includes("DROP COLUMN")) await run(alpha.db, "DROP INDEX own");
    }

    await run(hq.db, "ALTER TABLE stock RENAME TO old; DELETE FROM old WHERE number = 3");
    await until(async () => /stock was dropped or renamed/.test(await hq.command("status")));
    expect(await alpha.column("SELECT count(*) FROM stock")).toEqual([3]);
    await run(hq.db, `DROP TABLE old; ${STOCK}; INSERT INTO stock VALUES (1, 'New', 1)`);
    await until(async () => (await settled(hq)) === undefined);
    await untilEqual(kind, hq, alpha, "stock");

    await run(alpha.db, "ALTER TABLE stock DROP COLUMN item");
    await run(hq.db, "UPDATE stock SET quantity = 2");
    expect(await settled(hq)).toMatch(/other columns/);
  });

  test("a statement does not read a table whose waiting changes a fresh copy has replaced", async () => {
    const { hq, alpha } = await capturePair(kind, STOCK);
    await hq.command("capture", "stock", "--to", "alpha");
    await expectEqual(kind, hq, alpha, "stock");
    await hq.stop();
    await run(hq.db, "INSERT INTO stock VALUES (1, 'Fuel', 1)");
    const record = await hq.insert("alpha", "CREATE TABLE tally AS SELECT count(*) AS n FROM stock");
    await run(hq.db, "ALTER TABLE stock ADD COLUMN place TEXT");
    await hq.start();
    expect(await hq.verdict(record)).toMatch(/^Fail: It reads the captured table stock/);
  });

  test("odd names and generated columns are carried, and what cannot be captured is refused", async () => {
    const name = `we're "odd" $1.(x)`;
    const table = `"${name.replaceAll('"', '""')}"`;
    const { hq, alpha } = await capturePair(
      kind,
      `CREATE TABLE ${table} ("select" TEXT, "a ""$2"" b" INTEGER, "?" TEXT UNIQUE, "new" INTEGER DEFAULT 5, t INTEGER, k0 INTEGER,
        twice INTEGER GENERATED ALWAYS AS (t * 2) STORED, PRIMARY KEY ("a ""$2"" b", "select"));
      CREATE INDEX "on ( USING " ON ${table} (t);
      CREATE TABLE keyless (n INTEGER); CREATE VIEW shown AS SELECT 1 AS n;
      INSERT INTO ${table} VALUES ('a', 1, 'x', NULL, 3, 1)`,
    );
    await hq.command("capture", name, "--to", "all");
    await run(hq.db, `INSERT INTO ${table} VALUES ('b', 2, 'y', NULL, 4, 1); UPDATE ${table} SET t = t + 1`);
    await expectEqual(kind, hq, alpha, name);

    expect(await refusal(hq, "capture", "keyless", "--to", "alpha")).toMatch(/no primary key/);
    expect(await refusal(hq, "capture", "shown", "--to", "alpha")).toMatch(/no table shown/);
    expect(await refusal(hq, "capture", "wilco_outbox", "--to", "alpha")).toMatch(/not the application's/);
    expect(await refusal(hq, "capture", name)).toMatch(/--to/);
    expect(await refusal(hq, "uncapture", "keyless")).toMatch(/not captured/);
    for (const statement of ["@[", '@[["wilco_outbox","abcd","t"]]']) {
      const record = await hq.insert("alpha", statement);
      expect(await hq.verdict(record)).toMatch(/^Fail: .*(not row changes|may not touch)/);
      await hq.command("cancel", String(record));
    }
    await hq.command("capture", name, "--to", "alfa");
    await until(async () => /no other station or group alfa/.test(await hq.command("status")));
  });

  test("a recipient's earlier rows are put aside, and its triggers do not fire", async () => {
    const { hq, alpha } = await capturePair(kind, `${STOCK}; ${fill("stock", "n, 'Item', n", 3)}`);
    const trigger = isPostgres
      ? `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''fired''; END';
        CREATE TRIGGER refuse BEFORE INSERT ON stock FOR EACH ROW EXECUTE FUNCTION refuse()`
      : "CREATE TRIGGER refuse BEFORE INSERT ON stock BEGIN SELECT RAISE(ABORT, 'fired'); END";
    await run(
      alpha.db,
      `${STOCK}; INSERT INTO stock VALUES (1, 'Item', 1), (2, 'Other', 2), (8, 'Own', 8); ${trigger}`,
    );
    await hq.command("capture", "stock", "--to", "alpha");
    await expectEqual(kind, hq, alpha, "stock");
    expect(await alpha.column("SELECT id FROM stock_before_capture ORDER BY id")).toEqual([2, 8]);
    await expect(run(alpha.db, "INSERT INTO stock VALUES (7, '', 7)")).rejects.toThrow("fired");
  });

  test("two stations capture one table, nothing echoes, and a value that both change fails", async () => {
    const { hq, alpha } = await capturePair(kind, `${STOCK}; INSERT INTO stock VALUES (1, 'Fuel', 1)`);
    await run(alpha.db, `${STOCK}; INSERT INTO stock VALUES (2, 'Water', 2)`);
    await hq.stop();
    await hq.command("capture", "stock", "--to", "alpha");
    await alpha.command("capture", "stock", "--to", "hq");
    await hq.start();
    const rest = async () => {
      expect(await settled(alpha)).toBeUndefined();
      await expectEqual(kind, hq, alpha, "stock");
      return (await hq.column("SELECT count(*) FROM wilco_applied"))[0] as number;
    };
    const before = await rest();
    await run(hq.db, "UPDATE stock SET quantity = 5 WHERE id = 2");
    await run(alpha.db, "UPDATE stock SET quantity = 6 WHERE id = 1");
    await rest();
    expect(await rest()).toBe(before + 1);
    expect(await hq.column("SELECT quantity FROM stock ORDER BY id")).toEqual([6, 5]);

    const writeBoth = async (here: string, there: string) => {
      await Promise.all([hq.stop(), alpha.stop()]);
      await run(hq.db, `UPDATE stock SET ${here} WHERE id = 1`);
      await run(alpha.db, `UPDATE stock SET ${there} WHERE id = 1`);
      await Promise.all([hq.start(), alpha.start()]);
    };
    await writeBoth("quantity = 7", "item = 'Oil'");
    await rest();
    expect(await hq.db.all("SELECT * FROM stock WHERE id = 1")).toEqual([{ id: 1, item: "Oil", quantity: 7 }]);
    await writeBoth("quantity = 8", "quantity = 9");
    for (const site of [hq, alpha]) expect(await settled(site)).toMatch(/^quantity has been changed here too/);
  });

  test("where two stations capture a table, no copy or rewritten row overwrites the other's change", async () => {
    const { hq, alpha } = await capturePair(
      kind,
      "CREATE TABLE post (id INTEGER PRIMARY KEY, name TEXT UNIQUE, n INTEGER); INSERT INTO post VALUES (1, 'a', 0), (2, 'b', 0)",
    );
    await hq.command("capture", "post", "--to", "alpha");
    await expectEqual(kind, hq, alpha, "post");
    await alpha.command("capture", "post", "--to", "hq");
    await expectEqual(kind, alpha, hq, "post");
    const replace = isPostgres
      ? "BEGIN; DELETE FROM post WHERE id = 1; INSERT INTO post VALUES (1, 'c', 0); COMMIT"
      : "REPLACE INTO post VALUES (1, 'c', 0)";
    for (const write of [replace, "UPDATE post SET name = upper(name)"]) {
      await run(hq.db, write);
      await expectEqual(kind, hq, alpha, "post");
    }

    // While alpha's outbox waits, each of its changes is concurrent with hq's.
    await alpha.stop();
    await new Site(alpha.station, alpha.db, ["--accept-from", "hq", "--receive-only"]).start();
    const fails = async (reason: RegExp) => {
      expect(await settled(hq)).toMatch(reason);
      const [record] = await hq.column(
        "SELECT record_no FROM wilco_status WHERE status = 'Fail' AND reason <> 'cancelled'",
      );
      await hq.command("cancel", String(record));
      await until(async () => (await hq.verdict(record as number)).includes("cancelled"));
    };
    await run(alpha.db, "UPDATE post SET n = 7 WHERE id = 1");
    for (const write of ["UPDATE post SET name = lower(name)", replace]) {
      await run(hq.db, write);
      await fails(/^The row of post with id = 1 has been changed here too/);
    }
    await hq.command("capture", "post", "--to", "alpha");
    await fails(/^The copy's row of post with id = 1 has other values here/);
    expect(await alpha.column("SELECT n FROM post WHERE id = 1")).toEqual([7]);
    await run(alpha.db, "DELETE FROM post");
    await hq.command("capture", "post", "--to", "alpha");
    await fails(/^The copy's row of post with id = 1 is not here/);
    await fails(/^post has 0 rows here, and the copy has 2/);
    if (isPostgres) {
      await run(hq.db, "TRUNCATE post");
      await fails(/TRUNCATE could lose their rows/);
    }
  });

  test("a first copy does not bring back a row that its recipient has deleted meanwhile", async () => {
    const schema = `${STOCK}; INSERT INTO stock VALUES (1, 'Fuel', 1)`;
    const { hq, alpha } = await capturePair(kind, schema);
    await run(alpha.db, schema);
    await hq.stop();
    await hq.command("capture", "stock", "--to", "alpha");
    await alpha.command("capture", "stock", "--to", "hq");
    await run(hq.db, "DELETE FROM stock");
    await hq.start();
    expect(await settled(alpha)).toMatch(/^The copy's row of stock with id = 1 is not here/);
  });

  test("a late unit gets a fresh copy in bounded records, and the changes after it", async () => {
    const stations = await createStations(["hq", "alpha"], ["coy=alpha"]);
    const dir = dirname(stations.hq.home);
    const bravo = new Station("bravo", join(dir, "bravo"));
    await joinByUdp([stations.hq, stations.alpha, bravo]);
    await Promise.all([stations.hq.start(), stations.alpha.start()]);
    const hq = new Site(stations.hq, await kind.newDb());
    const alpha = await new Site(stations.alpha, await kind.newDb(), ["--accept-from", "hq"]).start();
    const rows = 5000;
    await run(
      hq.db,
      `CREATE TABLE post (id INTEGER PRIMARY KEY, name TEXT, boss INTEGER REFERENCES post);
      ${fill("post", `n, 'A post that reports to the last one', ${rows}`, rows)}`,
    );
    await hq.command("capture", "post", "--to", "coy");
    expect((await hq.column("SELECT max(length(statement)) FROM wilco_outbox"))[0]).toBeLessThan(80_000);
    await expectEqual(kind, await hq.start(), alpha, "post");
    await until(async () => (await hq.column("SELECT count(*) FROM wilco_outbox"))[0] === 0);

    expect((await wilco(["net", "add", "bravo", "--group", "coy", "--net", dir])).stderr).toBe("");
    await hq.station.output(["net", "apply", join(dir, "roster-2.update")]);
    await run(hq.db, "UPDATE post SET name = 'Early' WHERE id = 1");
    const late = await new Site(await bravo.start().then(() => bravo), await kind.newDb(), [
      "--accept-from",
      "hq",
    ]).start();
    await untilEqual(kind, hq, late, "post");
    await run(hq.db, "DELETE FROM post WHERE id = 2");
    for (const site of [alpha, late]) await expectEqual(kind, hq, site, "post");
    if (isPostgres)
      expect(await late.column("SELECT convalidated FROM pg_constraint WHERE contype = 'f'")).toEqual([true]);
  });
}

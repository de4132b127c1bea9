import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { encodeChanges } from "../../../src/adapters/sql/capture/changes.js";
import { digestOf } from "../../../src/adapters/sql/capture/table.js";
import { tablesOf } from "../../../src/adapters/sql/capture/tables-of.js";
import { openDatabase } from "../../../src/cli/adapters/open-database.js";
import { startNet } from "../gateways/gateways.js";
import { until } from "../system/waiting.js";
import type { NewDb } from "./databases.js";
import { Site } from "./site.js";
import { add, pair, TABLE } from "./stories.js";

const STOCK = "CREATE TABLE stock (id INTEGER PRIMARY KEY, name TEXT, weight DOUBLE PRECISION)";
const fill = (count: number) => `INSERT INTO stock
  WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < ${count}) SELECT id, 'item ' || id, id * 0.5 FROM n`;
const rowsOf = ({ db }: Site) => db.all("SELECT * FROM stock ORDER BY id");

export async function verify({ station, db }: Site, ...args: string[]) {
  const { code, stdout, stderr } = await station.wilco(["sql", "verify", "--db", db.target, "--json", ...args]);
  if (!stdout) throw new Error(stderr);
  return { code, tables: JSON.parse(stdout).tables };
}

export function verifyStories(newDb: NewDb) {
  async function stocked(count: number) {
    const sites = await pair(newDb);
    for (const { db } of Object.values(sites)) for (const sql of [STOCK, fill(count)]) await db.all(sql);
    await sites.hq.verdict(await sites.hq.insert("alpha", "SELECT 1"));
    return sites;
  }

  test("verify agrees for a few hundred bytes, and finds one row in 100,000 for under 5 KB and two round trips", async () => {
    const { hq, alpha } = await stocked(100_000);
    const client = await hq.station.connect();
    const measured = async () => {
      const used = async () => {
        const { bytesSent, bytesReceived } = (await client.info()).links[0].counters;
        return [bytesSent + bytesReceived, (await client.outbox({ topic: "master" })).messages.length];
      };
      await until(async () => (await client.info()).queues.outbox === 0);
      const before = await used();
      const outcome = await verify(hq);
      const [bytes, questions] = (await used()).map((count, at) => count - before[at]);
      return { ...outcome, bytes, questions };
    };
    const agreed = await measured();
    expect(agreed).toMatchObject({
      code: 0,
      questions: 1,
      tables: [{ station: "alpha", table: "stock", result: "same" }],
    });
    expect(agreed.bytes).toBeLessThan(1000);
    await alpha.db.all("UPDATE stock SET weight = weight + 0.000001 WHERE id = 61234");
    const found = await measured();
    expect(found).toMatchObject({
      code: 1,
      questions: 2,
      tables: [{ result: "differs", changed: 1, keys: [[61234]] }],
    });
    expect(found.bytes).toBeLessThan(5000);
  });

  test("verify repairs changed, missing and extra rows, and names what it cannot repair", async () => {
    const { hq, alpha } = await stocked(3000);
    for (const sql of [TABLE, add(1), add(1), add(1), "CREATE TABLE own (n INTEGER)"]) await hq.db.all(sql);
    for (const sql of [
      add(1),
      "UPDATE stock SET name = NULL WHERE id % 20 = 0",
      "DELETE FROM stock WHERE id < 4",
      "INSERT INTO stock (id) VALUES (-1), (-2)",
    ])
      await alpha.db.all(sql);
    const { code, stdout, stderr } = await hq.station.wilco(["sql", "verify", "--db", hq.db.target]);
    expect(stdout).toMatch(/alpha +log +Differs +2 missing; with no primary key/);
    expect(stdout).toMatch(/alpha +own +Differs +it has no such table/);
    expect(stdout).toMatch(/alpha +stock +Differs +150 changed, 3 missing, 2 extra, at \[/);
    expect([code, stderr]).toEqual([1, expect.stringContaining("add --repair")]);
    expect(await verify(hq, "STOCK", "--repair")).toMatchObject({ code: 0, tables: [{ result: "same", sent: 155 }] });
    expect(await rowsOf(alpha)).toEqual(await rowsOf(hq));
    await expect(verify(hq, "wilco_status")).rejects.toThrow(/has no table wilco_status/);
  });

  test("changes on their way are no differences, and a repair undoes none of them", async () => {
    const { hq, alpha } = await pair(newDb);
    for (const sql of [STOCK, fill(200), TABLE]) await hq.db.all(sql);
    await hq.command("capture", "stock", "--to", "alpha");
    let isWriting = true;
    const writing = (async () => {
      for (let n = 0; isWriting; n++) {
        await hq.db.all(`UPDATE stock SET weight = ${n} WHERE id % 5 = ${n % 5}`);
        await new Promise((resolve) => setTimeout(resolve, 20));
      }
    })();
    try {
      expect(await verify(hq)).toMatchObject({ code: 0, tables: [{ table: "stock", result: "same" }] });
      await alpha.db.all("UPDATE stock SET name = 'wrong' WHERE id <= 5");
      expect((await verify(hq)).tables).toMatchObject([{ changed: 5, missing: 0, extra: 0 }]);
      await verify(hq, "--repair");
    } finally {
      isWriting = false;
      await writing;
    }
    expect(await verify(hq, "--repair")).toMatchObject({ code: 0 });
    expect(await rowsOf(alpha)).toEqual(await rowsOf(hq));
  });

  test("a repair skips a row that the station has written since it was compared", async () => {
    const { hq, alpha } = await stocked(4);
    const database = await openDatabase(hq.db.target, false);
    const table = (await tablesOf(database).describe("stock"))!;
    const compared = (await tablesOf(database).read(table, undefined, 4)).map(digestOf);
    await database.close();
    await alpha.db.all("UPDATE stock SET name = 'since' WHERE id IN (2, 4)");
    await alpha.db.all("INSERT INTO stock (id, name) VALUES (6, 'since')");
    const mended = [1, 2, 5, 6].map((id) => [compared[id - 1] ?? null, id, "mended", null]);
    const weeded = [3, 4].map((id) => [compared[id - 1], id]);
    const changes = encodeChanges([
      { table, action: "weed", rows: weeded },
      { table, action: "mend", rows: mended },
    ]);
    expect(await hq.verdict(await hq.insert("alpha", ...changes))).toBe("Pass");
    expect((await rowsOf(alpha)).map(({ id, name }) => `${id} ${name}`).join()).toBe(
      "1 mended,2 since,4 since,5 mended,6 since",
    );
  });

  test("a station that refuses, is held or is away has an unknown result, and its own records on their way are no differences", async () => {
    const { hq, alpha } = await stocked(3);
    const unknown = (reason: RegExp) => ({
      code: 1,
      tables: [{ result: "unknown", reason: expect.stringMatching(reason) }],
    });
    expect(await verify(alpha, "stock")).toMatchObject(unknown(/accepts no statements from alpha/));
    const bad = await hq.insert("alpha", "nonsense");
    await hq.verdict(bad);
    expect(await verify(hq)).toMatchObject(unknown(/record 2 has failed/));
    await hq.command("cancel", String(bad));
    await alpha.stop();
    expect(await verify(hq, "--timeout", "3s")).toMatchObject(unknown(/no answer in time/));
    alpha.flags.push("--receive-only");
    await alpha.db.all("DELETE FROM stock WHERE id = 1");
    await alpha.insert("hq", "DELETE FROM stock WHERE id = 1");
    await alpha.start();
    expect(await verify(hq, "--repair")).toMatchObject(unknown(/own records are on their way/));
  });

  test("a station's captured changes that are not packed yet are no differences", async () => {
    const { hq, alpha } = await stocked(3);
    await alpha.command("capture", "stock", "--to", "hq");
    await hq.stop();
    hq.flags.push("--accept-from", "alpha");
    await hq.start();
    await until(async () => (await alpha.column("SELECT count(*) FROM wilco_outbox"))[0] === 0);
    await alpha.stop();
    alpha.flags.push("--receive-only");
    await alpha.db.all("UPDATE stock SET name = 'newer' WHERE id = 1");
    await alpha.start();
    expect((await verify(hq, "stock", "--repair")).tables).toMatchObject([{ result: "unknown", sent: 0 }]);
    expect((await rowsOf(alpha))[0].name).toBe("newer");
  });

  test("a repair deletes no row of a table that another sender fills too", async () => {
    const net = await startNet(["hq", "alpha", "bravo"]);
    const [hq, alpha, bravo] = await Promise.all(
      Object.values(net).map(async (station) =>
        new Site(station, await newDb(), station === net.hq ? ["--accept-from", "alpha,bravo"] : []).start(),
      ),
    );
    for (const [id, site] of [alpha, bravo].entries()) {
      for (const sql of [STOCK, `INSERT INTO stock (id) VALUES (${id})`]) await site.db.all(sql);
      await site.command("capture", "stock", "--to", "hq");
      await until(async () => (await site.column("SELECT count(*) FROM wilco_outbox"))[0] === 0);
    }
    await hq.db.all("UPDATE stock SET name = 'wrong' WHERE id = 0");
    const { stdout } = await alpha.station.wilco(["sql", "verify", "--repair", "--db", alpha.db.target]);
    expect(stdout).toMatch(/Differs +1 sent to repair it; 1 extra; it has rows from elsewhere too/);
    expect(await rowsOf(hq)).toEqual([...(await rowsOf(alpha)), ...(await rowsOf(bravo))]);
  });

  test("a repair sends a fresh copy of a captured table that is missing or has other columns", async () => {
    const { hq, alpha } = await pair(newDb);
    for (const sql of [STOCK, fill(3)]) await hq.db.all(sql);
    await hq.command("capture", "stock", "--to", "alpha");
    await hq.command("verify");
    for (const sql of ["DROP TABLE stock", "ALTER TABLE stock DROP COLUMN weight"]) {
      await alpha.db.all(sql);
      expect(await verify(hq, "--repair")).toMatchObject({ code: 0, tables: [{ result: "same", sent: 3 }] });
      expect(await rowsOf(alpha)).toEqual(await rowsOf(hq));
    }
  });

  test("a restored station gets a fresh copy of a captured table, in place of the changes that it lacks", async () => {
    const { hq, alpha } = await pair(newDb);
    for (const sql of [STOCK, fill(3)]) await hq.db.all(sql);
    await hq.command("capture", "stock", "--to", "alpha");
    const drained = () => until(async () => (await hq.column("SELECT count(*) FROM wilco_outbox"))[0] === 0);
    await drained();
    const [turn] = await alpha.column("SELECT max(turn) FROM wilco_applied");
    await hq.db.all("INSERT INTO stock (id) VALUES (4)");
    await drained();
    await alpha.stop();
    await alpha.db.all("DELETE FROM stock WHERE id = 4");
    await alpha.db.all(`DELETE FROM wilco_applied WHERE turn > ${turn}`);
    await hq.db.all("UPDATE stock SET name = 'later' WHERE id = 4");
    await alpha.start("has been restored");
    expect(await verify(hq)).toMatchObject({ code: 0 });
    expect(await rowsOf(alpha)).toEqual(await rowsOf(hq));
    await drained();
    expect(await hq.command("status")).toMatch(/^In all: \d+ Pass, 0 Pending, 0 Fail/);
  });

  /** Both tables are captured. `loseRow` leaves alpha stopped, and restored to before the row 4 of a table. */
  async function restorable() {
    const { hq, alpha } = await pair(newDb);
    for (const sql of [STOCK, fill(3), "CREATE TABLE depot (id INTEGER PRIMARY KEY)"]) await hq.db.all(sql);
    await hq.command("capture", "stock", "depot", "--to", "alpha");
    await hq.verdict(await hq.insert("alpha", "SELECT 1"));
    const [turn] = await alpha.column("SELECT max(turn) FROM wilco_applied");
    const [version] = await alpha.column("SELECT version FROM wilco_copies WHERE name = 'stock'").catch(() => []);
    const loseRow = async (table: string) => {
      await until(async () => (await hq.command("status")).match(/^In all: \d+ Pass, 0 Pending/) !== null);
      await until(async () => (await hq.column("SELECT count(*) FROM wilco_packed"))[0] === 0);
      await alpha.stop();
      for (const sql of [`${table} WHERE id = 4`, "log", `wilco_applied WHERE turn > ${turn}`])
        await alpha.db.all(`DELETE FROM ${sql}`);
      if (version) await alpha.db.all(`UPDATE wilco_copies SET version = ${version} WHERE name = 'stock'`);
    };
    return { hq, alpha, loseRow };
  }

  test("between lost changes and their fresh copy, only the statements that read the table fail", async () => {
    const COUNT = "INSERT INTO log (n) SELECT count(*) FROM stock";
    const { hq, alpha, loseRow } = await restorable();
    const before = await hq.insert("alpha", COUNT);
    await hq.db.all("INSERT INTO stock (id) VALUES (4)");
    const lost = await hq.insert("alpha", add(7), COUNT);
    await loseRow("stock");
    const waiting = await hq.insert("alpha", COUNT);
    await hq.verdict(waiting, "alpha", /verdict/);
    await alpha.start("has been restored");
    expect(await hq.verdict(lost, "alpha", /^Fail/)).toMatch(/reads the captured table stock/);
    expect([await hq.verdict(before), await hq.verdict(lost - 1)]).toEqual(["Pass", "Pass"]);
    await hq.command("cancel", String(lost));
    expect(await hq.verdict(waiting)).toMatch(/^Fail: .* captured table stock/);
    await hq.command("resend", String(waiting), "--statement", `${COUNT}\n-- wilco: own rows`);
    expect(await verify(hq)).toMatchObject({ code: 0 });
    expect(await hq.verdict(await hq.insert("alpha", COUNT))).toBe("Pass");
    expect(await alpha.column("SELECT n FROM log ORDER BY n")).toEqual([3, 3, 4, 7]);
  });

  test("a statement that failed before a restore does not read the older rows when it is resent", async () => {
    const { hq, alpha, loseRow } = await restorable();
    await hq.db.all("INSERT INTO stock (id) VALUES (4)");
    await loseRow("stock");
    const record = await hq.insert("alpha", "INSERT INTO tally SELECT count(*) FROM stock");
    await hq.verdict(record, "alpha", /verdict/);
    // Without its file the adapter tries the record before the sender has heard of the restore.
    for (const name of readdirSync(alpha.station.home).filter((name) => name.startsWith("sql-")))
      rmSync(join(alpha.station.home, name));
    await alpha.start();
    expect(await hq.verdict(record)).toMatch(/^Fail: .*tally/);
    await until(async () => (await hq.column("SELECT count(*) FROM wilco_packed"))[0] !== 0);
    await alpha.db.all("CREATE TABLE tally (n INTEGER)");
    await hq.command("resend", String(record));
    expect(await hq.verdict(record, "alpha", /^Pass|captured/)).toMatch(/^Fail/);
  });

  test("lost changes to a table that is captured no more fail, although other tables get a fresh copy", async () => {
    const { hq, alpha, loseRow } = await restorable();
    await hq.db.all("INSERT INTO depot VALUES (4)");
    await loseRow("depot");
    const [record] = await hq.column("SELECT max(record_no) FROM wilco_status");
    await hq.command("uncapture", "depot");
    await alpha.start("has been restored");
    await alpha.logs("records wait");
    await until(async () => (await hq.command("status")).includes("verify depot --repair"));
    await hq.command("cancel", String(record));
    expect(await verify(hq, "depot", "stock", "--repair")).toMatchObject({ code: 0 });
    expect(await alpha.column("SELECT id FROM depot")).toEqual([4]);
  });
}

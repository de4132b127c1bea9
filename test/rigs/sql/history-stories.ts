import { cpSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { toRanges } from "../../../src/adapters/sql/ids.js";
import { say } from "../../../src/adapters/sql/messages.js";
import { createStations, joinByUdp, Station, wilco } from "../gateways/gateways.js";
import { tempDir } from "../system/temp-dir.js";
import { until } from "../system/waiting.js";
import type { NewDb } from "./databases.js";
import { backToVersion2 } from "./old-tables.js";
import { Site } from "./site.js";
import { add, TABLE } from "./stories.js";

const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);

/** Leaves a stopped site's database as its backup would, had that been taken before `add(n)`, the record n + 2. */
async function restore({ db }: Site, n: number) {
  await db.all(`DELETE FROM log WHERE n >= ${n}`);
  await db.all(`DELETE FROM wilco_applied WHERE turn >= ${n + 2}`);
}

async function wipe(station: Station) {
  await station.stop();
  rmSync(join(station.home, "store"), { recursive: true });
  await station.start();
}

/** `inOrder` names a column that counts rows as they were inserted. */
export function historyStories(newDb: NewDb, inOrder: string) {
  const logOf = (site: Site) => site.column(`SELECT n FROM log ORDER BY ${inOrder}`);
  const allPass = (hq: Site, count: number) =>
    until(async () => (await hq.command("status")) === `In all: ${count} Pass, 0 Pending, 0 Fail.`);

  /** hq has sent coy a table and `rows` rows, which alpha has passed. */
  async function company(rows: number) {
    const net = await createStations(["hq", "alpha"], ["coy=alpha"]);
    const dir = dirname(net.hq.home);
    const late = new Station("bravo", join(dir, "bravo"));
    await joinByUdp([net.hq, net.alpha, late]);
    await Promise.all([net.hq.start(), net.alpha.start()]);
    const unit = async (station: Station) => new Site(station, await newDb(), ["--accept-from", "hq"]).start();
    const [hq, alpha] = await Promise.all([new Site(net.hq, await newDb()).start(), unit(net.alpha)]);
    await hq.verdict(await hq.insert("coy", TABLE, ...upTo(rows).map(add)));
    const client = await net.hq.connect();
    await until(async () => (await client.outbox({ topic: "master/sql-history", status: "pass" })).messages.length > 0);
    const addBravo = async () => {
      await wilco(["net", "add", "bravo", "--group", "coy", "--net", dir]);
      await net.hq.output(["net", "apply", join(dir, "roster-2.update")]);
      await late.start();
      return unit(late);
    };
    return { hq, alpha, addBravo, client };
  }

  test("a late unit gets its history from the outbox after the master's store is lost, in order and once", async () => {
    const { hq, alpha, addBravo } = await company(700);
    await hq.verdict(await hq.insert("alpha", "CREATE TABLE secret (n INTEGER)"));
    await alpha.stop();
    await hq.verdict(await hq.insert("coy", add(700)), "alpha", /verdict/);
    await alpha.station.stop();
    await hq.verdict(await hq.insert("coy", add(701)), "alpha", /^Pending/);
    await wipe(hq.station);
    const last = await hq.insert("coy", add(702));
    await alpha.station.start();
    await alpha.start();
    expect(await hq.verdict(last)).toBe("Pass");
    expect(await logOf(alpha)).toEqual(upTo(703));

    const bravo = await addBravo();
    await hq.verdict(1, "bravo");
    await Promise.all([hq, bravo].map((site) => site.stop("SIGKILL").then(() => site.start())));
    expect(await hq.verdict(last, "bravo")).toBe("Pass");
    expect(await logOf(bravo)).toEqual(upTo(703));
    await expect(bravo.column("SELECT * FROM secret")).rejects.toThrow(/secret/);
    await allPass(hq, 2 * last - 1);
    await until(async () => (await hq.column("SELECT count(*) FROM wilco_replays"))[0] === 0);
  });

  test("a late unit fails a statement that reads a captured table before its copy, also through a view", async () => {
    const { hq, addBravo } = await company(0);
    const stock = "CREATE TABLE stock (id INTEGER PRIMARY KEY)";
    await hq.verdict(await hq.insert("coy", stock, "CREATE VIEW counted AS SELECT count(*) FROM stock"));
    for (const sql of [stock, "INSERT INTO stock VALUES (1), (2)"]) await hq.db.all(sql);
    await hq.command("capture", "stock", "--to", "coy");
    const COUNT = "INSERT INTO log (n) SELECT * FROM counted";
    const reads = await hq.insert("coy", add(7), COUNT);
    expect(await hq.verdict(reads)).toBe("Pass");
    const bravo = await addBravo();
    expect(await hq.verdict(reads, "bravo")).toMatch(/^Fail: It reads the captured table stock/);
    await hq.command("cancel", String(reads));
    expect(await hq.verdict(await hq.insert("coy", COUNT), "bravo")).toBe("Pass");
    expect(await logOf(bravo)).toEqual([7, 2]);
  });

  test("history that exists nowhere fails, and holds the rest until it is cancelled", async () => {
    const { hq, addBravo, client } = await company(4);
    await hq.db.all("DELETE FROM wilco_outbox WHERE record_no IN (3, 4)");
    await client.forget({ topic: "master" });
    const last = await hq.insert("coy", add(4));
    await hq.verdict(last);
    const bravo = await addBravo();
    expect(await hq.verdict(4, "bravo")).toMatch(/^Fail: The station's history is incomplete/);
    await hq.verdict(2, "bravo");
    expect(await hq.verdict(last, "bravo", /verdict/)).toMatch(/^Pending/);
    expect(await logOf(bravo)).toEqual([0]);
    await hq.command("cancel", "3");
    expect(await hq.verdict(last, "bravo")).toBe("Pass");
    expect(await logOf(bravo)).toEqual([0, 3, 4]);
    expect(await hq.verdict(4, "bravo")).toBe("Fail: cancelled");
  });

  test("a restored database gets what it lacks before what waited for it, and loses its passes meanwhile", async () => {
    const { hq, alpha } = await company(6);
    await alpha.stop();
    await restore(alpha, 2);
    // Only the gateway still has this one, and its restart hides any gap in the stream.
    await hq.db.all("DELETE FROM wilco_outbox WHERE record_no = 5");
    await hq.station.killAndRestart();
    const last = await hq.insert("coy", add(6));
    await hq.verdict(last, "alpha", /verdict/);
    await alpha.db.all("CREATE UNIQUE INDEX once ON log (n)");
    await alpha.db.all(add(4));
    await alpha.start("has been restored");
    expect(await hq.verdict(6, "alpha", /^Fail/)).toMatch(/unique/i);
    await hq.verdict(7, "alpha", /^Pending: held until record 6/);
    await alpha.db.all("DELETE FROM log WHERE n = 4");
    await hq.command("resend", "6");
    await allPass(hq, last);
    expect(await logOf(alpha)).toEqual(upTo(7));
  });

  test("a whole box that is restored gets what it lacks in order", async () => {
    const { hq, alpha } = await company(2);
    const [{ home }, backup] = [alpha.station, tempDir()];
    await Promise.all([alpha.stop(), alpha.station.stop()]);
    cpSync(home, backup, { recursive: true });
    await Promise.all([alpha.station.start(), alpha.start()]);
    await hq.verdict(await hq.insert("coy", add(2), add(3)));
    await Promise.all([alpha.stop(), alpha.station.stop()]);
    rmSync(home, { recursive: true });
    cpSync(backup, home, { recursive: true });
    await restore(alpha, 2);
    await alpha.station.start();
    const last = await hq.insert("coy", add(4));
    await hq.verdict(last, "alpha", /verdict/);
    await alpha.start();
    await allPass(hq, last);
    expect(await logOf(alpha)).toEqual(upTo(5));
  });

  test("a record that later ones have overtaken fails, and goes only when it is resent", async () => {
    const { hq, alpha } = await company(4);
    await alpha.stop();
    await restore(alpha, 2);
    const { home } = alpha.station;
    for (const name of readdirSync(home).filter((name) => name.startsWith("sql-"))) rmSync(join(home, name));
    const last = await hq.insert("coy", add(4));
    await hq.verdict(last, "alpha", /verdict/);
    await alpha.start();
    expect(await hq.verdict(4, "alpha", /^Fail/)).toMatch(/has applied later ones/);
    expect(await logOf(alpha)).toEqual([0, 1, 4]);
    await hq.command("resend", "4");
    await allPass(hq, last);
    expect(await logOf(alpha)).toEqual([0, 1, 4, 2, 3]);
  });

  test("a record that was being handed over when both the adapter and the store were lost is not sent blindly", async () => {
    const { hq, alpha } = await company(1);
    await hq.stop();
    const record = await hq.insert("coy", add(1));
    await hq.db.all(`UPDATE wilco_state SET handing_to = ${record}`);
    await wipe(hq.station);
    await hq.start();
    expect(await hq.verdict(record, "coy")).toMatch(/^Fail: .* may have been applied/);
    await hq.command("resend", String(record));
    await hq.verdict(record);
    expect(await logOf(alpha)).toEqual([0, 1]);
  });

  test("records that release 0.3.0 sent are history too", async () => {
    const { hq, alpha, addBravo } = await company(3);
    await alpha.station.stop();
    const last = await hq.insert("Coy ", add(3));
    await hq.verdict(last, "alpha", /^Pending/);
    await Promise.all([hq.stop(), alpha.stop()]);
    for (const { db } of [hq, alpha]) for (const sql of backToVersion2(db)) await db.all(sql);
    await wipe(hq.station);
    await Promise.all([hq.start(), alpha.station.start(), alpha.start()]);
    const bravo = await addBravo();
    await allPass(hq, 2 * last);
    expect([await logOf(alpha), await logOf(bravo)]).toEqual([upTo(4), upTo(4)]);
  });

  test("a station that says it lacks another's record from release 0.3.0 is not sent it", async () => {
    const { hq, addBravo } = await company(1);
    const secret = await hq.insert("alpha", "CREATE TABLE secret (n INTEGER)");
    await hq.verdict(secret);
    await hq.stop();
    await hq.db.all(`DELETE FROM wilco_outbox WHERE record_no = ${secret}`);
    for (const sql of backToVersion2(hq.db)) await hq.db.all(sql);
    await hq.start();
    const bravo = await addBravo();
    await hq.verdict(2, "bravo");
    await bravo.stop();
    const ids = (await hq.column(`SELECT message_id FROM wilco_records WHERE record_no >= 2`)) as string[];
    const claim = { round: "ab", lacks: toRanges(ids), has: toRanges([]), highest: [] };
    await say(await bravo.station.connect(), { topic: "master", precedence: "routine" }, "hq", claim);
    await hq.logs("a station lacks earlier records");
    expect(await hq.column("SELECT record_no FROM wilco_replays WHERE record_no IS NOT NULL")).toEqual([2]);
  });
}

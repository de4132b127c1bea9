import { rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { SeededRandom } from "../../../src/sim/index.js";
import { createStations, joinByUdp, startNet, Station, wilco } from "../gateways/gateways.js";
import { tempDir } from "../system/temp-dir.js";
import { until } from "../system/waiting.js";
import type { NewDb } from "./databases.js";
import { Site } from "./site.js";

export const TABLE = "CREATE TABLE log (n INTEGER, note TEXT)";
export const add = (n: number) => `INSERT INTO log (n) VALUES (${n})`;
const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);

export async function pair(newDb: NewDb, ...flags: string[]) {
  const net = await startNet(["hq", "alpha"]);
  const [hq, alpha] = await Promise.all([
    new Site(net.hq, await newDb()).start(),
    new Site(net.alpha, await newDb(), ["--accept-from", "HQ", ...flags]).start(),
  ]);
  await alpha.db.all(TABLE);
  return { hq, alpha };
}

/** Each must fail with its reason, change nothing, and hold up nothing once it is cancelled. */
export async function expectRefused({ hq, alpha }: Record<"hq" | "alpha", Site>, cases: [string, RegExp][]) {
  const client = await hq.station.connect();
  for (const [statement, reason] of cases) {
    const record = await hq.insert("alpha", `${add(0)}; ${statement}`);
    expect(await hq.verdict(record), statement).toMatch(reason);
    const [id] = await hq.column(`SELECT message_id FROM wilco_records WHERE record_no = ${record}`);
    await client.cancel(id as string);
  }
  expect(await hq.verdict(await hq.insert("alpha", add(1)))).toBe("Pass");
  expect(await alpha.column("SELECT n FROM log")).toEqual([1]);
}

/** What must hold on either database. `inOrder` names a column that counts rows as they were inserted. */
export function sqlStories(newDb: NewDb, inOrder: string) {
  const logOf = (site: Site) => site.column(`SELECT n FROM log ORDER BY ${inOrder}`);

  test("a bad record fails with the database's words, after those before it and holding those behind", async () => {
    const { hq, alpha } = await pair(newDb);
    await alpha.stop();
    await hq.insert(
      "alpha",
      add(1),
      `\ufeff${add(2)};\r\n-- done`,
      `${add(9)}; INSERT INTO units VALUES (3)`,
      add(4),
      "nonsense",
      add(5),
    );
    await hq.verdict(6, "alpha", /verdict/);
    await alpha.start();
    expect(await hq.verdict(3)).toMatch(/^Fail: (no such table: units|relation "units" does not exist)$/);
    await hq.verdict(6, "alpha", /^Pending: held until record 3 is resent or cancelled$/);
    expect(await logOf(alpha)).toEqual([1, 2]);
    expect(await hq.column("SELECT count(last_attempt_at) FROM wilco_status WHERE record_no <= 3")).toEqual([3]);
    expect(await hq.command("status")).toMatch(
      /\n3 +alpha +Fail .*units.*\n4 [^]*\nIn all: 2 Pass, 3 Pending, 1 Fail\.$/,
    );

    const fixed = join(tempDir(), "fixed.sql");
    writeFileSync(fixed, `\ufeff${add(3)};\r\n`);
    await hq.command("resend", "3", "--file", fixed);
    expect(await hq.verdict(5)).toMatch(/^Fail: .*syntax error/);
    expect(await hq.column("SELECT statement FROM wilco_outbox WHERE record_no = 3")).toEqual([
      expect.stringContaining(add(3)),
    ]);
    await hq.command("cancel", "5");
    expect(await hq.verdict(6)).toBe("Pass");
    expect(await hq.verdict(5, "alpha", /cancelled/)).toBe("Fail: cancelled");
    expect(await logOf(alpha)).toEqual([1, 2, 3, 4, 5]);
    expect(JSON.parse(await hq.command("status", "3", "--json")).rows).toMatchObject([
      { station: "alpha", status: "Pass" },
    ]);
    expect(alpha.running.output.stderr).not.toContain("units");
    expect([await hq.stop(), await alpha.stop("SIGINT")]).toEqual([0, 0]);
  });

  test("nothing is lost, doubled or reordered while adapters and gateways are killed, and a late unit gets it all", async () => {
    const net = await createStations(["hq", "alpha"], ["coy=alpha"]);
    const dir = dirname(net.hq.home);
    const bravo = new Station("bravo", join(dir, "bravo"));
    await joinByUdp([net.hq, net.alpha, bravo]);
    const hq = await new Site(net.hq, await newDb()).start("waited for");
    const alpha = new Site(net.alpha, await newDb(), ["--accept-from", "hq"]);
    await hq.insert("coy", TABLE);
    await Promise.all([net.hq.start(), net.alpha.start(), alpha.start()]);
    const random = new SeededRandom(7);
    const [rounds, each] = [8, 300];
    for (const round of upTo(rounds)) {
      await hq.insert("coy", ...upTo(each).map((n) => add(round * each + n)));
      const site = round % 2 ? hq : alpha;
      // In the thick of it: once the work has reached that end.
      const reached =
        site === hq
          ? "SELECT count(*) FROM wilco_records WHERE message_id IS NOT NULL"
          : "SELECT count(*) FROM wilco_applied";
      await until(async () => ((await site.column(reached))[0] as number) >= round * each);
      await sleep(random.between(50, 250));
      if (round % 4 < 2) await site.stop("SIGKILL").then(() => site.start());
      else await site.station.killAndRestart();
    }
    const last = rounds * each + 1;
    expect(await hq.verdict(last)).toBe("Pass");
    expect(await logOf(alpha)).toEqual(upTo(last - 1));

    expect((await wilco(["net", "add", "bravo", "--group", "coy", "--net", dir])).stderr).toBe("");
    await net.hq.output(["net", "apply", join(dir, "roster-2.update")]);
    await hq.insert("coy", add(last - 1));
    await bravo.start();
    const late = await new Site(bravo, await newDb(), ["--accept-from", "hq"]).start();
    expect(await hq.verdict(last + 1, "bravo")).toBe("Pass");
    expect(await logOf(late)).toEqual(upTo(last));
    await until(
      async () => (await hq.column("SELECT count(*) FROM wilco_status WHERE status = 'Pass'"))[0] === 2 * (last + 1),
    );
  });

  test("a crash between the gateway's answer and the note of it sends nothing twice", async () => {
    const { hq, alpha } = await pair(newDb);
    await hq.verdict(await hq.insert("alpha", add(1), add(2)));
    await hq.stop("SIGKILL");
    await hq.db.all("UPDATE wilco_records SET state = 'new', message_id = NULL");
    await hq.db.all("DELETE FROM wilco_status");
    await hq.db.all("UPDATE wilco_outbox SET subject = 'edited since' WHERE record_no = 2");
    await hq.start();
    expect([await hq.verdict(await hq.insert("alpha", add(3))), await hq.verdict(1), await hq.verdict(2)]).toEqual([
      "Pass",
      "Pass",
      "Pass",
    ]);
    expect(await logOf(alpha)).toEqual([1, 2, 3]);
  });

  test("a database that outlives its gateway's store applies no replayed record again", async () => {
    const { hq, alpha } = await pair(newDb);
    await hq.verdict(await hq.insert("alpha", add(1), add(2)));
    await alpha.station.stop();
    rmSync(join(alpha.station.home, "store"), { recursive: true });
    await alpha.station.start();
    const client = await hq.station.connect();
    await until(async () => (await client.replay({ topic: "master", to: "alpha" })).count === 2);
    expect(await hq.verdict(await hq.insert("alpha", add(3)))).toBe("Pass");
    expect(await logOf(alpha)).toEqual([1, 2, 3]);
  });

  test("a locked database is waited for", async () => {
    const { hq, alpha } = await pair(newDb, "--timeout", "500ms");
    const unlock = await alpha.db.lock("log");
    const record = await hq.insert("alpha", add(1));
    await alpha.logs("waiting: ");
    expect(await hq.verdict(record, "alpha", /verdict/)).toMatch(/^Pending/);
    await unlock();
    expect(await hq.verdict(record)).toBe("Pass");
  });

  test("a constraint that fails at the commit is laid to its own record", async () => {
    const { hq, alpha } = await pair(newDb);
    await alpha.stop();
    const tables =
      "CREATE TABLE unit (id INTEGER PRIMARY KEY); CREATE TABLE post (unit INTEGER REFERENCES unit DEFERRABLE INITIALLY DEFERRED)";
    await hq.verdict(
      await hq.insert("alpha", tables, add(1), add(2), "INSERT INTO post VALUES (7)", add(3)),
      "alpha",
      /verdict/,
    );
    await alpha.start();
    expect(await hq.verdict(4)).toMatch(/^Fail: .*foreign key/i);
    expect(await logOf(alpha)).toEqual([1, 2]);
  });

  test("a generated key that differs from the sender's fails, also behind a trigger", async () => {
    const { hq, alpha } = await pair(newDb);
    const isSqlite = inOrder === "rowid";
    const key = isSqlite ? "INTEGER PRIMARY KEY" : "serial PRIMARY KEY";
    const note = "BEGIN INSERT INTO audit (n) VALUES (new.n);";
    const mirror = async (...statements: string[]) => {
      for (const sql of statements) await hq.db.all(sql);
      return hq.insert("alpha", ...statements);
    };
    const schema = [
      TABLE.replace("log", "IF NOT EXISTS log"),
      `CREATE TABLE audit (id ${key}, n INTEGER)`,
      ...(isSqlite
        ? [`CREATE TRIGGER noted AFTER INSERT ON log ${note} END`]
        : [
            `CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS '${note} RETURN NULL; END'`,
            "CREATE TRIGGER noted AFTER INSERT ON log FOR EACH ROW EXECUTE FUNCTION noted()",
          ]),
    ];
    for (const sql of [...schema, add(1), "INSERT INTO audit (n) VALUES (2)", add(3)])
      expect(await hq.verdict(await mirror(sql))).toBe("Pass");
    await hq.db.all("INSERT INTO audit (n) VALUES (0)");
    const record = await mirror(add(4));
    expect(await hq.verdict(record)).toMatch(
      /^Fail: The keys generated for \S*audit\S* end at 4 here, and at 5 at the sender/,
    );
    await hq.command("resend", String(record), "--statement", `-- wilco: own keys\n${add(4)}`);
    await hq.verdict(record, "alpha", /^Pass/);
    await hq.db.all("INSERT INTO audit (n) VALUES (0)");
    expect(await hq.verdict(await hq.insert("alpha", "INSERT INTO audit VALUES (5, 5)"))).toBe("Pass");
    expect(await alpha.column("SELECT n FROM audit ORDER BY id")).toEqual([1, 2, 3, 4, 5]);
  });

  test("only the stations named are obeyed, and only in SQL", async () => {
    const { hq, alpha } = await pair(newDb);
    expect(await alpha.verdict(await alpha.insert("hq", TABLE), "hq")).toBe(
      "Fail: This station accepts no statements from alpha.",
    );
    const client = await hq.station.connect();
    for (const body of [{ sql: add(1) }, Buffer.from([0xff]), `${add(1)}\0; DROP TABLE log`]) {
      const { id } = await client.send({ to: "alpha", topic: "master", body, ordered: false });
      expect((await client.settled(id)).recipients).toMatchObject([{ reason: "The body is not SQL in UTF-8 text." }]);
    }
    expect(await logOf(alpha)).toEqual([]);
    expect(await hq.column("SELECT count(*) FROM wilco_status")).toEqual([0]);
  });

  test("a record that the gateway refuses holds only those for the same recipient, and can be corrected", async () => {
    const { hq, alpha } = await pair(newDb);
    await hq.insert("alfa", add(1), add(2));
    await hq.db.all(
      "INSERT INTO wilco_outbox (recipient, statement, subject) VALUES ('Alpha ', $1, $2)",
      add(3),
      "é".repeat(300),
    );
    await hq.insert("alpha", `-- ${"x".repeat(2 ** 24)}`, add(4));
    expect(await hq.verdict(1, "alfa")).toMatch(/^Fail: There is no station or group "alfa"/);
    await hq.verdict(2, "alfa", /held until record 1/);
    expect([await hq.verdict(3), await hq.verdict(4)]).toEqual([
      "Pass",
      "Fail: The statement is over the limit of 16 MiB.",
    ]);
    await hq.verdict(5, "alpha", /held until record 4/);
    await hq.command("cancel", "4");
    await hq.verdict(5);
    await hq.command("resend", "1", "--to", "alpha");
    await hq.verdict(2, "alfa");
    await hq.verdict(1);
    expect(await logOf(alpha)).toEqual([3, 4, 1]);
  });

  test("a resend sends what the outbox says now, and never an empty or damaged correction", async () => {
    const { hq, alpha } = await pair(newDb);
    await hq.verdict(await hq.insert("alpha", "nonsense"));
    const latin1 = join(tempDir(), "latin1.sql");
    writeFileSync(latin1, "SELECT 'é'", "latin1");
    const refusal = async (...flags: string[]) =>
      (await hq.station.wilco(["sql", "resend", "1", "--db", hq.db.target, ...flags])).stderr;
    expect(await refusal("--statement", " ")).toMatch(/is empty/);
    expect(await refusal("--file", latin1)).toMatch(/Save it as UTF-8/);
    writeFileSync(latin1, `-- fixed\r${add(1)}`);
    expect(await refusal("--file", latin1)).toMatch(/end in CR alone/);
    await hq.db.all("UPDATE wilco_outbox SET statement = $1", add(1));
    await hq.command("resend", "1");
    await hq.verdict(1, "alpha", /^Pass/);
    expect(await logOf(alpha)).toEqual([1]);
  });

  test("odd rows hold up nothing else", async () => {
    const { hq, alpha } = await pair(newDb);
    const random = new SeededRandom(1);
    await hq.insert(
      upTo(4000)
        .map(() => random.between(0, 9))
        .join(""),
      "alpha",
    );
    await hq.insert("", add(0));
    expect(await hq.verdict(await hq.insert("alpha", "", "-- only a comment", ";", add(1)))).toBe("Pass");
    expect(await hq.column("SELECT status FROM wilco_status WHERE record_no <= 2")).toEqual(["Fail", "Fail"]);
    expect(await logOf(alpha)).toEqual([1]);
    await Promise.all([hq.station.stop(), alpha.station.stop()]);
    await hq.insert("alpha", add(2));
    await hq.logs("the gateway has gone");
    expect([await hq.stop(), await alpha.stop()]).toEqual([0, 0]);
  });

  test("expiry holds the stream", async () => {
    const { hq, alpha } = await pair(newDb);
    await Promise.all([hq.stop(), alpha.station.stop()]);
    hq.flags = ["--ttl", "200ms"];
    await hq.start();
    expect(await hq.verdict(await hq.insert("alpha", add(1)))).toBe("Fail: expired");
    await hq.stop();
    hq.flags = [];
    await Promise.all([hq.start(), alpha.station.start()]);
    await hq.verdict(await hq.insert("alpha", add(2)), "alpha", /held until record 1/);
    expect(await logOf(alpha)).toEqual([]);
    await hq.command("cancel", "1");
    expect(await hq.verdict(2)).toBe("Pass");
  });
}

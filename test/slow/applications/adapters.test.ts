import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { granted } from "../../rigs/gateways/adapter-grants.js";
import { createStations, startNet, type Station } from "../../rigs/gateways/gateways.js";
import { Site } from "../../rigs/sql/site.js";
import { tempDb } from "../../rigs/sql/sqlite.js";
import { until } from "../../rigs/system/waiting.js";
import { chat, cot, deletion, joinedTak, startTak } from "../../rigs/tak/clients.js";
import { drained, outbox } from "../../rigs/tak/pair.js";

const SQL = ["sql", "--db", "unused.db", "--topic", "master"];
const TAK_LINE = "tak: {topics: [tak], events: [tak/*], precedence: flash}";
const configOf = ({ home }: Station) => join(home, "wilco.yaml");

async function reloadWith(station: Station, applications: object) {
  station.settings.applications = applications;
  station.writeConfig();
  await station.output(["reload"]);
}

test("as applications, SQL adapters carry statements and captured rows, and verify and repair them", async () => {
  const net = await startNet(["hq", "alpha"]);
  const site = async (station: Station, ...flags: string[]) =>
    new Site(station, tempDb(), [...(await granted(station, "sql-units", SQL)), ...flags]).start();
  const [hq, alpha] = await Promise.all([site(net.hq), site(net.alpha, "--accept-from", "hq")]);
  const own = ["--application", "sql-units"];
  await hq.db.all("CREATE TABLE stock (id INTEGER PRIMARY KEY, n INTEGER)");
  await hq.db.all("INSERT INTO stock VALUES (1, 10), (2, 20)");
  await hq.command("capture", "stock", "--to", "alpha");
  await hq.db.all("UPDATE stock SET n = 21 WHERE id = 2");
  const stock = () => alpha.column("SELECT n FROM stock ORDER BY id").catch(() => []);
  await until(async () => (await stock()).join() === "10,21");

  const record = await hq.insert("alpha", "DELETE FROM missing");
  expect(await hq.verdict(record)).toMatch(/^Fail: .*no such table/);
  await hq.command("resend", String(record), "--statement", "SELECT 1", ...own);
  await hq.verdict(record, "alpha", /^Pass/);

  await alpha.db.all("UPDATE stock SET n = 0 WHERE id = 1");
  expect(await hq.command("verify", "--repair", ...own)).toContain("1 sent to repair it");
  expect(await stock()).toEqual([10, 21]);
  // An operator on wilco.sock can ask too.
  expect(await hq.command("verify")).toContain("Same");
  const senders = (await (await net.hq.connect()).outbox()).messages.map(({ application }) => application);
  expect(new Set(senders)).toEqual(new Set(["sql-units"]));
});

test("as applications, TAK adapters carry positions, chat, an emergency and a delete", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const adapter = async (station: Station) => joinedTak(station, ...(await granted(station, "tak", ["tak"])));
  const [near, far] = await Promise.all([adapter(hq), adapter(alpha)]);
  const [ann, bob] = [await near.device("ann"), await far.device("bob")];
  await Promise.all([ann.gets("uid-bob"), bob.gets("uid-ann")]);
  await (await far.device()).gets("uid-ann");
  const alert = cot("ann-9-1-1", "b-a-o-tbl", '<emergency type="911 Alert">ann</emergency>');
  await ann.send(chat("to-all", "ann"), chat("to-bob", "ann", "bob"), alert);
  await Promise.all([bob.gets(".to-all"), bob.gets(".to-bob"), bob.gets("b-a-o-tbl")]);
  const client = await hq.connect();
  await drained(client);
  expect((await outbox(client)).map(({ precedence, application }) => `${application} ${precedence}`).sort()).toEqual([
    "tak flash",
    "tak priority",
    "tak priority",
  ]);
  await ann.send(deletion("uid-ann"));
  await until(async () => (await client.picture()).values.every(({ station }) => station !== "hq"));
  expect(ann.notices()).toEqual([]);
});

test("an adapter whose application is missing ends with a line that cures it", async () => {
  const { hq } = await createStations(["hq"]);
  await hq.startAsConfigured();
  const { code, stderr } = await (await startTak(hq, "--application", "tak")).exited;
  expect([code, stderr.trimEnd().split("\n").at(-1)]).toEqual([
    1,
    `This station has no application "tak", or "wilco info" says why it has no socket. Put this under "applications:" in wilco.yaml, and run "wilco reload": ${TAK_LINE}`,
  ]);
  writeFileSync(configOf(hq), `applications:\n  ${TAK_LINE}\n`);
  await hq.output(["reload"]);
  await joinedTak(hq, "--application", "tak");
});

test("a grant that is lacking at the start, or is taken away later, is named", async () => {
  const { hq } = await startNet(["hq"]);
  await reloadWith(hq, { tak: { topics: ["tak"] }, sql: { topics: ["master"] } });
  const socket = ["--socket", join(hq.home, "apps/tak/wilco.sock")];
  expect(await hq.wilco(["tak", "--listen", "0", ...socket])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('The application "tak" may not be tak/*, or use flash. Put this'),
  });
  const sql = await new Site(hq, tempDb(), ["--application", "sql"]).spawn().exited;
  expect([sql.code, sql.stderr]).toEqual([1, expect.stringContaining("sql: {topics: [master, master/sql-*]")]);

  const enough = { topics: ["tak"], events: ["tak/*"], precedence: "flash" };
  for (const [after, words] of [
    [{ tak: { ...enough, precedence: "priority" } }, "may not use flash."],
    [{ tak: { ...enough, topics: [] } }, "may not send on tak, or consume tak."],
    [{}, 'has no application "tak"'],
  ] as const) {
    await reloadWith(hq, { tak: enough });
    const tak = await joinedTak(hq, ...socket);
    await reloadWith(hq, after);
    expect(await tak.exited).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  }
});

test("an adapter that is an application starts before its gateway, and outlives a kill and a stop", async () => {
  const { hq } = await createStations(["hq"]);
  hq.settings.applications = { sql: { topics: ["master", "master/sql-*"] } };
  const site = await new Site(hq, tempDb(), ["--application", "sql", "--accept-from", "hq"]).start("is waited for");
  for (const signal of ["SIGKILL", "SIGTERM", "SIGTERM"] as const) {
    await hq.start();
    expect(await site.verdict(await site.insert("hq", "SELECT 1"), "hq")).toBe("Pass");
    await hq.stop(signal);
  }
  expect(await site.stop()).toBe(0);
});

test("--grant keeps the file's comments, never widens an entry, and leaves nothing that the gateway refuses", async () => {
  const { hq } = await createStations(["hq"]);
  const before = "\ufeff# Ours.\r\nrelay: false # for now\r\n";
  writeFileSync(configOf(hq), before);
  const grant = (...args: string[]) => hq.wilco([...args, "--application", "app", "--grant"]);
  expect(await grant("tak")).toMatchObject({ code: 1, stderr: expect.stringContaining("No gateway is running") });
  await hq.startAsConfigured();
  expect(await hq.wilco(["tak", "--grant"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--application"),
  });
  expect(await hq.wilco(["tak", "--application", "app", "--grant", "no-such-group"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no-such-group"),
  });
  expect(readFileSync(configOf(hq), "utf8")).toBe(before);

  expect(await grant(...SQL)).toMatchObject({ code: 0, stdout: expect.stringContaining("master/sql-*") });
  const after = readFileSync(configOf(hq), "utf8");
  expect(after.startsWith(`${before}applications:\r\n  app:\r\n`)).toBe(true);
  expect(await grant("tak")).toMatchObject({ code: 0, stdout: expect.stringContaining("left as it is") });
  expect(await hq.wilco([...SQL, "--application", "other", "--grant"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('overlaps "master" of "app"'),
  });
  expect(readFileSync(configOf(hq), "utf8")).toBe(after);
});

test("beside a vendor's application, --grant lets the NATS bridge send only on its own topics", async () => {
  const { hq } = await startNet(["hq"]);
  await reloadWith(hq, { fires: { topics: ["fires"] } });
  await granted(hq, "nats", ["nats", "--topic", "reports"]);
  expect((await (await hq.connect({ application: "nats" })).info()).application).toMatchObject({
    topics: { send: ["reports"], consume: ["reports"] },
    precedence: "immediate",
  });
});

test("the doctor names the NATS bridge's wide grant once another application is added", async () => {
  const { hq } = await startNet(["hq"]);
  const doctor = async () => (await hq.wilco(["doctor", "--passive", "--for", "100ms", "--json"])).stdout;
  await granted(hq, "nats", ["nats", "--topic", "reports"]);
  expect(await doctor()).not.toContain("every topic");
  await granted(hq, "sql-units", SQL);
  expect(await doctor()).toMatch(/nats.{2} may send on every topic, at up to flash, and so on those of .{2}sql-units/);
});

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { bodyOf, HOUR, MINUTE, SECOND, simulate, TOPIC } from "../../../src/sim/index.js";
import { BUSY_NET } from "../../rigs/released/story.js";
import { programOn, shareOf } from "../../rigs/sim/applications.js";
import { expectPass } from "../../rigs/sim/members.js";
import { PREFIXES } from "../../rigs/sim/prefixes.js";
import { recoverWithout } from "../../rigs/sim/remains.js";
import { auditOf } from "../../rigs/sim/routine.js";

const SQL = { sql: { topics: [TOPIC], events: ["sql/*"] } };

function net() {
  const sim = simulate(["hq", "alpha", "bravo"], { ip: {} });
  const grant = async (applications: Record<string, object>) => {
    sim.hq.grant(applications);
    await sim.time.runFor(SECOND);
  };
  return { ...sim, grant, old: programOn(sim.hq, undefined, TOPIC), sql: programOn(sim.hq, "sql", TOPIC) };
}

test.each(["a reload", "a restart"])(
  "a program that moves to its own socket at %s keeps all that it had",
  async (how) => {
    const { hq, alpha, bravo, time, grant, old, sql } = net();
    const consumer = alpha.consume({ decide: ({ text }) => (text === "bad" ? { fail: "no" } : "pass") });
    const passed = await old.send(alpha, "passed", { key: "1", retain: true });
    await expectPass(hq, passed);
    const { cursor } = await old.call("watch", {});
    const bad = await old.send(alpha, "bad", { key: "2" });
    const held = await old.send(alpha, "held", { key: "3" });
    const event = (await old.call("emit", { source: "sql/a", type: "t", to: "scout", body: bodyOf("e") })).id;
    await old.send(alpha, "on another topic", { topic: "chat" });
    await time.runFor(MINUTE);
    if (how === "a restart") hq.powerOff();
    await grant(SQL);
    if (how === "a restart") hq.powerOn();

    const later = await old.send(alpha, "from wilco.sock", { key: "5" });
    await expectPass(hq, later);
    expect(await sql.listed()).toEqual([passed, bad, held, event]);
    for (const program of [sql, old]) expect(await program.send(alpha, "held", { key: "3" })).toBe(held);
    const next = await sql.send(alpha, "next", { key: "5", afterKey: "3" });
    const watcher = hq.watch({ application: "sql", after: cursor });
    await time.runFor(MINUTE);
    expect(new Set(watcher.updates.map(({ id }) => id))).toEqual(new Set([bad, held, event, next]));
    expect(await hq.statusOf(next)).toMatchObject({ stage: "held", heldBy: bad });

    await hq.powerCycle();
    await expect(sql.call("status", { id: later })).rejects.toMatchObject({ code: "unknown_message" });
    await sql.call("resend", { id: bad, body: bodyOf("mended") });
    await expectPass(hq, next);
    expect(consumer.consumed()).toEqual(["passed", "from wilco.sock", "mended", "held", "next"]);
    expect(await sql.call("replay", { topic: TOPIC, to: [bravo.name], anyRecipient: true })).toEqual({ count: 1 });
    expect(auditOf(hq)).toEqual([]);
  },
);

test("nobody inherits a topic that two may send on, not even when one of them is left", async () => {
  const { alpha, grant, old, sql } = net();
  await old.send(alpha, "before");
  await grant({ ...SQL, other: { topics: { send: [TOPIC] } } });
  await old.send(alpha, "meanwhile");
  await grant(SQL);
  expect(await sql.listed()).toEqual([]);
});

test.each(["before", "with"])(
  "an application with * that comes %s the topic's own takes nothing from it",
  async (when) => {
    const { hq, alpha, time, grant, old, sql } = net();
    const consumer = alpha.consume({ decide: ({ text }) => (text === "bad" ? { fail: "no" } : "pass") });
    const bad = await old.send(alpha, "bad", { key: "1" });
    const chat = await old.send(alpha, "on another topic", { topic: "chat" });
    const bridge = { bridge: { topics: { send: ["*"] } } };
    if (when === "before") await grant(bridge);
    await grant({ ...bridge, ...SQL });
    expect([await sql.listed(), await programOn(hq, "bridge", TOPIC).listed()]).toEqual([[bad], [chat]]);
    expect(await sql.send(alpha, "bad", { key: "1" })).toBe(bad);
    const next = await sql.send(alpha, "next");
    await time.runFor(MINUTE);
    expect(await hq.statusOf(next)).toMatchObject({ stage: "held", heldBy: bad });
    await hq.powerCycle();
    await sql.call("resend", { id: bad, body: bodyOf("mended") });
    await expectPass(hq, next);
    expect(consumer.consumed()).toEqual(["mended", "next"]);
    expect(auditOf(hq)).toEqual([]);
  },
);

test("what a removed application had inherited does not pass to the next one that is given its topic", async () => {
  const { alpha, grant, old } = net();
  const id = await old.send(alpha, "before");
  await grant(SQL);
  await grant({ other: SQL.sql });
  expect((await old.call("status", { id })).application).toBe("sql");
});

test("a wider grant gives an application only the topics that are new to it", async () => {
  const { alpha, grant, old, sql } = net();
  await grant(SQL);
  await old.send(alpha, "on its old topic");
  const id = await old.send(alpha, "on its new topic", { topic: `${TOPIC}.late` });
  await grant({ sql: { topics: [`${TOPIC}*`] } });
  expect(await sql.listed()).toEqual([id]);
});

test("an application that returns to a topic keeps the order of its own messages that still wait", async () => {
  const { hq, alpha, time, grant, old, sql } = net();
  const consumer = alpha.consume({ decide: ({ text }) => (text.startsWith("bad") ? { fail: "no" } : "pass") });
  await grant(SQL);
  const bad = await sql.send(alpha, "bad");
  await grant({});
  const inherited = await old.send(alpha, "bad too");
  await grant(SQL);
  const next = await sql.send(alpha, "next");
  await sql.call("cancel", { id: inherited });
  await time.runFor(MINUTE);
  expect(consumer.consumed()).toEqual([]);
  await sql.call("cancel", { id: bad });
  await expectPass(hq, next);
});

test("power cuts while a long backlog is inherited lose none of it, and the heir waits for all of it", async () => {
  const { hq, alpha, lan, time, old, sql } = net();
  lan.cut();
  old.pour(alpha, 2000, (at) => [String(at), { key: String(at) }]);
  const last = await old.send(alpha, "last", { key: "last" });
  hq.powerOff();
  hq.grant(SQL);
  for (const skip of [0, 1, 2]) {
    hq.cutPowerAt("after-commit", { skip });
    hq.powerOn();
    await time.runUntil(() => !hq.powered);
    expect(auditOf(hq)).toEqual([]);
  }
  hq.powerOn();
  const [later, repeated] = await Promise.all([old.send(alpha, "later"), sql.send(alpha, "last", { key: "last" })]);
  expect(repeated).toBe(last);
  await expect(sql.call("status", { id: later })).rejects.toMatchObject({ code: "unknown_message" });
  expect(await shareOf(hq, "sql")).toMatchObject({ outbox: 2001 });
  expect(auditOf(hq)).toEqual([]);
});

test("a recovery keeps each message with its application and its share, whichever indexes were lost", async () => {
  const { hq, alpha, lan, grant, old, sql } = net();
  lan.cut();
  const ids = [await old.send(alpha, "inherited", { key: "1" })];
  await grant(SQL);
  await old.send(alpha, "not inherited");
  ids.push(await sql.send(alpha, "its own", { key: "2" }));
  const share = await shareOf(hq, "sql");
  const tables = ["ownMessages", "ownChanges", "ownEvictable", "applications", "grantHistory", "sendKeys", "backlogs"];
  recoverWithout(hq, (key) => tables.some((table) => PREFIXES[table] === key[0]));
  expect(await sql.listed()).toEqual(ids);
  expect([await sql.send(alpha, "inherited", { key: "1" }), await sql.send(alpha, "its own", { key: "2" })]).toEqual(
    ids,
  );
  expect(await shareOf(hq, "sql")).toEqual(share);
  expect(auditOf(hq)).toEqual([]);
});

test("an application inherits what 0.3.0 left pending, and its own messages follow that", async () => {
  const fixture = gunzipSync(readFileSync(new URL("../../rigs/released/busy-0.3.0.json.gz", import.meta.url)));
  const { stores, ids } = JSON.parse(fixture.toString());
  const { hq, alpha, bravo, charlie, air, time } = simulate(BUSY_NET.names, { seed: 2, keySeed: 1 });
  air.setRange(BUSY_NET.range);
  hq.powerOff();
  hq.grant(SQL);
  for (const [at, station] of [hq, alpha, bravo, charlie].entries()) {
    const records = (stores[at] as string[][]).map(([key, value]) => [key, Buffer.from(value, "base64")] as const);
    station.restore({ number: 0, contents: new Map(records) });
  }
  hq.powerOn();
  const sql = programOn(hq, "sql", TOPIC);
  const [atAlpha, atBravo] = [alpha.consume(), bravo.consume()];
  const sent = [await sql.send(alpha, "new"), await sql.send(bravo, "new")];
  await time.runFor(10 * MINUTE);
  await sql.call("resend", { id: ids.rejected, body: bodyOf("right") });
  for (const id of sent) await expectPass(hq, id, HOUR);
  expect(atAlpha.consumed()).toEqual(["right", "behind the wrong one", "new"]);
  expect(atBravo.consumed().filter((text) => text !== "by way of hq")).toEqual(["sealed in custody", "queued", "new"]);
  expect(await sql.call("replay", { topic: TOPIC, to: ["charlie"], anyRecipient: true })).toEqual({ count: 1 });
  expect(auditOf(hq)).toEqual([]);
});

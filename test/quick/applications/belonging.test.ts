import { expect, test } from "vitest";
import { bodyOf, MINUTE, simulate } from "../../../src/sim/index.js";
import { grant, programOn, shareOf, TWO } from "../../rigs/sim/applications.js";
import { expectPass } from "../../rigs/sim/members.js";
import { auditOf } from "../../rigs/sim/routine.js";

async function net() {
  const sim = simulate(["hq", "alpha", "bravo"], { ip: {} });
  await grant(TWO, sim.hq);
  const [fires, maps, trusted] = ["fires", "maps", undefined].map((name) => programOn(sim.hq, name, "shared"));
  return { ...sim, fires: fires!, maps: maps!, trusted: trusted! };
}
const UNKNOWN = { code: "unknown_message" };

test("an application sees and manages only its own messages on a shared topic, and wilco.sock all of them", async () => {
  const { hq, alpha, bravo, time, fires, maps, trusted } = await net();
  const [own, all] = [hq.watch({ application: "fires", after: "0" }), hq.watch()];
  const ids = [];
  for (const program of [fires, maps, trusted]) ids.push(await program.send(alpha, "one", { retain: true }));
  ids.push((await maps.call("emit", { source: "maps/a", type: "t", to: "scout", body: bodyOf("e") })).id);
  for (const id of ids.slice(1))
    for (const method of ["status", "resend", "cancel", "retained"] as const)
      await expect(fires.call(method, { id })).rejects.toMatchObject(UNKNOWN);
  await expect(fires.call("forget", { topic: "shared", before: ids[1] })).rejects.toMatchObject(UNKNOWN);
  expect([await fires.listed(), await maps.listed(), await trusted.listed()]).toEqual([
    [ids[0]],
    [ids[1], ids[3]],
    ids,
  ]);
  const { messages } = await trusted.call("outbox", {});
  expect(messages.map(({ application }) => application)).toEqual(["fires", "maps", undefined, "maps"]);

  const consumer = bravo.consume({ topic: "shared" });
  expect(await fires.call("replay", { topic: "shared", to: ["bravo"], anyRecipient: true })).toEqual({ count: 1 });
  expect(await fires.call("forget", { topic: "shared" })).toEqual({ count: 1 });
  expect(await trusted.call("replay", { topic: "shared", to: ["bravo"], anyRecipient: true })).toEqual({ count: 2 });
  await time.runFor(MINUTE);
  expect(consumer.applied.map(({ application }) => application).sort()).toEqual(["fires", "maps", undefined]);
  expect((await alpha.call("inbox", {})).messages.map(({ application }) => application).sort()).toEqual([
    "fires",
    "maps",
    undefined,
  ]);
  expect(new Set(own.updates.map(({ id }) => id))).toEqual(new Set([ids[0]]));
  expect(new Set(all.updates.map(({ id }) => id))).toEqual(new Set(ids));
  expect(auditOf(hq)).toEqual([]);
});

test("each application has its own keys, and a rejection holds only its own stream", async () => {
  const { hq, alpha, fires, maps, trusted } = await net();
  alpha.consume({ topic: "shared", decide: ({ text }) => (text === "bad" ? { fail: "no" } : "pass") });
  const bad = await fires.send(alpha, "bad", { key: "1" });
  await expect(maps.send(alpha, "early", { afterKey: "1" })).rejects.toMatchObject({ code: "out_of_order" });
  const held = await fires.send(alpha, "behind", { afterKey: "1" });
  for (const program of [maps, trusted]) {
    const id = await program.send(alpha, "good", { key: "1" });
    expect(await program.send(alpha, "good", { key: "1" })).toBe(id);
    await expectPass(hq, id);
  }
  await hq.powerCycle();
  expect(await fires.send(alpha, "bad", { key: "1" })).toBe(bad);
  await expectPass(hq, await maps.send(alpha, "after a restart"));
  expect(await hq.statusOf(held)).toMatchObject({ stage: "held", heldBy: bad });
});

test("one page and one step of a watch reach an application's messages among another's backlog", async () => {
  const { hq, alpha, lan, fires, maps } = await net();
  lan.cut();
  const first = await fires.send(alpha, "first");
  maps.pour(alpha, 5000, () => ["tile"]);
  await maps.send(alpha, "tile");
  const last = await fires.send(alpha, "last");
  const page = async (params: object) => {
    const { messages, next } = await fires.call("outbox", params);
    return { ids: messages.map(({ id }) => id), next };
  };
  expect(await page({})).toEqual({ ids: [first, last] });
  const newest = await page({ newestFirst: true, limit: 1 });
  expect(newest.ids).toEqual([last]);
  expect(await page({ newestFirst: true, after: newest.next })).toEqual({ ids: [first] });
  const connection = hq.connect("fires");
  await connection.call("watch", { after: "0" });
  expect(connection.heard("status").map(({ id }) => id)).toEqual([first, last]);
});

test("an application's name goes on air once for a stream, and its later messages cost what wilco.sock's do", async () => {
  const cost = async (application: string | undefined) => {
    const { hq, alpha, time } = simulate(["hq", "alpha"], { radio: {} });
    hq.grant(TWO);
    const consumer = alpha.consume({ topic: "shared" });
    const program = programOn(hq, application, "shared");
    const sent = async () => (await hq.call("info", {})).links[0]!.counters.bytesSent;
    const bytes = [];
    await time.runFor(60 * MINUTE);
    for (const text of ["first", "second"]) {
      const before = await sent();
      await expectPass(hq, await program.send(alpha, text));
      bytes.push((await sent()) - before);
    }
    expect(consumer.applied.map((message) => message.application)).toEqual([application, application]);
    return bytes;
  };
  const [plain, named] = [await cost(undefined), await cost("fires")];
  expect(named[0]! - plain[0]!).toBeLessThanOrEqual(1 + "fires".length);
  expect(named[1]).toBe(plain[1]);
});

test("what an application sent goes on after it loses the topic or is removed, and is its own again on its return", async () => {
  const { hq, alpha, time, lan, fires, maps, trusted } = await net();
  lan.cut();
  const consumer = alpha.consume({ topic: "shared" });
  const ids = [];
  for (const text of ["one", "two", "three"]) ids.push(await fires.send(alpha, text, { key: text }));
  hq.grant({ ...TWO, fires: { topics: ["fires"] } });
  await time.runFor(MINUTE);
  await expect(fires.call("resend", { id: ids[0]! })).rejects.toMatchObject({ code: "forbidden" });
  await fires.call("cancel", { id: ids[0]! });
  hq.grant({ maps: TWO.maps });
  await hq.powerCycle();
  expect(await maps.listed()).toEqual([]);
  expect(await shareOf(hq, "fires")).toMatchObject({ maxBytes: 0, outbox: 3 });
  await trusted.call("cancel", { id: ids[1]! });
  lan.mend();
  await expectPass(hq, ids[2]!);
  hq.grant(TWO);
  await time.runFor(MINUTE);
  expect(await fires.listed()).toEqual(ids);
  expect(await fires.send(alpha, "three", { key: "three" })).toBe(ids[2]);
  expect(consumer.consumed()).toEqual(["three"]);
});

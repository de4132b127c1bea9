import { expect, test } from "vitest";
import { bodyOf, MINUTE, SECOND } from "../../../src/sim/index.js";
import { grant, programOn, shareOf, TWO } from "../../rigs/sim/applications.js";
import { expectPass } from "../../rigs/sim/members.js";
import { noise } from "../../rigs/sim/noise.js";
import { MIB, net } from "../../rigs/sim/room.js";
import { auditOf } from "../../rigs/sim/routine.js";

const MAPS_FULL = {
  code: "store_full",
  message: expect.stringContaining('share of the store that "maps" has (2.0 MiB)'),
};

async function twoApplications() {
  const sim = net(4 * MIB);
  await grant(TWO, sim.hq, sim.alpha);
  return { ...sim, fires: programOn(sim.hq, "fires"), maps: programOn(sim.hq, "maps") };
}

test("one that floods the outbox is refused, and the other sends, keeps its statuses and keys, and receives", async () => {
  const { hq, alpha, bravo, time, fires, maps } = await twoApplications();
  for (const station of [hq, alpha]) station.consume({ application: "fires", topic: "fires" });
  const first = await fires.send(alpha, "first", { key: "first" });
  await expectPass(hq, first);
  bravo.powerOff();
  for (const [to, precedence] of [
    [bravo, "routine"],
    [alpha, "immediate"],
    [hq, "routine"],
  ] as const)
    expect((await maps.fill(to, noise(3000), { precedence })).refusal).toMatchObject(MAPS_FULL);
  programOn(alpha, "maps").pour(hq, 300, () => [noise(3000)]);
  await time.runFor(MINUTE);
  expect((await hq.call("info", {})).store.refusals).toContainEqual(
    expect.objectContaining({ application: "maps", limit: "outbox" }),
  );

  for (const restart of [() => hq.powerCycle(), () => hq.restore(hq.backup())]) {
    await expect(maps.send(bravo, noise(3000))).rejects.toMatchObject(MAPS_FULL);
    await fires.send(bravo, noise(100_000));
    await expectPass(hq, await fires.send(alpha, noise(100_000)));
    await expectPass(alpha, await programOn(alpha, "fires").send(hq, noise(100_000)));
    await expectPass(hq, await hq.send(alpha, "from wilco.sock", { topic: "fires" }));
    expect(await fires.send(alpha, "first", { key: "first" })).toBe(first);
    const share = await shareOf(hq, "maps");
    expect(share.usedBytes).toBeLessThan(share.maxBytes);
    expect(auditOf(hq)).toEqual([]);
    await restart();
    expect((await shareOf(hq, "maps")).usedBytes).toBe(share.usedBytes);
  }

  bravo.powerOn();
  for (const station of [hq, alpha, bravo]) station.consume({ topic: "maps", window: 64 });
  await time.runFor(30 * MINUTE);
  expect(await shareOf(hq, "maps")).toMatchObject({ outbox: 0 });
  await expectPass(hq, await maps.send(bravo, noise(100_000)));
});

test("a stream of settled messages evicts only its own statuses, and its own watcher stops only itself", async () => {
  const { hq, alpha, time, fires, maps } = await twoApplications();
  for (const topic of ["fires", "maps"]) alpha.consume({ topic, window: 256 });
  const turnOver = async (program: typeof maps, rounds: number) => {
    for (let round = 0; round < rounds; round++) {
      program.pour(alpha, 400, () => ["x", { subject: "s".repeat(250) }]);
      await time.runFor(SECOND / 2);
    }
  };
  await turnOver(fires, 1);
  const [kept, evicted] = [await fires.listed(), await maps.send(alpha, "first")];
  await turnOver(maps, 8);
  expect(await fires.listed()).toEqual(kept);
  await expect(maps.call("status", { id: evicted })).rejects.toMatchObject({ code: "unknown_message" });

  const slow = hq.connect("maps");
  await slow.call("watch", {});
  slow.setReading(false);
  await turnOver(maps, 8);
  await turnOver(fires, 6);
  await expectPass(hq, await fires.send(alpha, noise(50_000)));
  expect(auditOf(hq)).toEqual([]);
});

const PILES = {
  "one stream": () => ({ topic: "maps" }),
  "unordered messages": () => ({ topic: "maps", ordered: false }),
  "many flash topics": (at: number) => ({ topic: `maps.${at % 100}`, precedence: "flash" as const }),
  "a topic of no application": () => ({ topic: "nobody" }),
};

test.each(
  Object.entries(PILES).flatMap(([name, pile]) => ["absent", "stuck"].map((who) => [name, who, pile] as const)),
)(
  "a pile of %s whose consumer is %s keeps out nothing for another application, even from the same sender",
  async (_, who, pile) => {
    const { hq, alpha, time } = net(64 * MIB);
    alpha.maxStoreBytes = 2 * MIB;
    alpha.grant(TWO);
    await alpha.powerCycle();
    const topics = new Set(Array.from({ length: 100 }, (_, at) => pile(at).topic));
    const consumers = who === "stuck" ? [...topics].map((topic) => alpha.consume({ topic, decide: () => "hold" })) : [];
    programOn(hq, undefined).pour(alpha, 100, (at) => [noise(40_000), pile(at)]);
    await time.runFor(MINUTE);
    expect((await alpha.call("info", {})).store.refusals).toMatchObject([{ station: "hq", limit: "inbox" }]);

    // A consumer that is ready would get the head of a stream in any case, so this one starts late.
    const ids = [];
    for (let count = 0; count < 10; count++) ids.push(await hq.send(alpha, noise(15_000), { topic: "fires" }));
    await time.runFor(MINUTE);
    for (const id of ids) expect(await hq.statusOf(id)).toMatchObject({ stage: "delivered" });
    await programOn(alpha, "fires").send(hq, noise(100_000));

    for (const consumer of consumers) consumer.stop();
    for (const topic of [...topics, "fires"]) alpha.consume({ topic });
    await time.runFor(30 * MINUTE);
    expect((await hq.call("info", {})).queues.outbox).toBe(0);
  },
);

test("unicast events that pile up for one application's listener keep out nothing for another", async () => {
  const { hq, alpha, time } = net(64 * MIB);
  alpha.maxStoreBytes = 2 * MIB;
  alpha.grant(TWO);
  await alpha.powerCycle();
  await alpha.connect("maps").call("listen", { listener: "maps/a", unicastFrom: ["*"] });
  for (let count = 0; count < 60; count++)
    await hq.call("emit", { source: "s", type: "t", to: "maps/a", body: bodyOf(noise(15_000)) });
  const ids = [];
  for (let count = 0; count < 10; count++) ids.push(await hq.send(alpha, noise(15_000), { topic: "fires" }));
  await time.runFor(MINUTE);
  expect((await alpha.call("info", {})).store.refusals).toMatchObject([{ application: "maps" }]);
  expect(await hq.statusOf(ids.at(-1)!)).toMatchObject({ stage: "delivered" });
});

test("a share that is small or overfull stops no old work, and a body that could never fit it is too large", async () => {
  const { hq, alpha, time, maps } = await twoApplications();
  const consumer = alpha.consume({ topic: "maps", decide: ({ text }) => (text === "bad" ? { fail: "no" } : "pass") });
  const bad = await maps.send(alpha, "bad");
  const ids = [];
  for (let count = 0; count < 3; count++) ids.push(await maps.send(alpha, noise(200_000)));
  for (const station of [hq, alpha]) station.grant({ ...TWO, maps: { ...TWO.maps, store: "2%" } });
  await time.runFor(MINUTE);
  await expect(maps.send(alpha, "more")).rejects.toMatchObject({ code: "store_full" });
  await expect(maps.send(alpha, noise(60_000))).rejects.toMatchObject({
    code: "too_large",
    message: expect.stringContaining('"maps"'),
  });
  hq.consume({ topic: "maps" });
  await expectPass(alpha, await alpha.send(hq, noise(200_000), { topic: "maps" }));
  await maps.call("resend", { id: bad, body: bodyOf(noise(10_000)) });
  await expectPass(hq, ids.at(-1)!);
  expect(consumer.applied).toHaveLength(4);
  await expectPass(hq, await maps.send(alpha, "more"));
});

test("what waits in the inbox counts for whichever application may consume it now", async () => {
  const { hq, alpha, time } = await twoApplications();
  await hq.send(alpha, noise(50_000), { topic: "maps" });
  await time.runFor(MINUTE);
  const { usedBytes } = await shareOf(alpha, "maps");
  expect(usedBytes).toBeGreaterThan(50_000);
  alpha.grant({ fires: { topics: ["maps"] }, maps: {} });
  await time.runFor(SECOND);
  expect((await alpha.call("info", {})).store.shares).toMatchObject([{ usedBytes }, { usedBytes: 0 }]);
});

test("events from ever new sources, to a listener that still has one waiting, take none of the other's room", async () => {
  const { hq, alpha, time, fires, maps } = await twoApplications();
  const event = { to: "maps/ear", type: "t", body: bodyOf("x") };
  await maps.call("emit", { ...event, source: "maps/first" });
  for (let round = 0; round < 12; round++) {
    const sources = Array.from({ length: 500 }, (_, at) => `maps/${round}.${at}`.padEnd(128, "-"));
    await Promise.all(sources.map((source) => maps.call("emit", { ...event, source, ttlMs: 1 })));
    await time.runFor(SECOND);
  }
  alpha.consume({ topic: "fires" });
  await expectPass(hq, await fires.send(alpha, noise(500_000)));
  const ear = alpha.connect("maps");
  await maps.call("emit", { ...event, source: "maps/first" });
  await ear.call("listen", { listener: "maps/ear", unicastFrom: ["maps/first"], window: 2 });
  await time.runFor(MINUTE);
  expect(ear.heard("event").map(({ seq }) => seq)).toEqual([1, 2]);
});

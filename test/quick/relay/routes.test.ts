import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, simulate } from "../../../src/sim/index.js";
import { chain, passes, routeTo, settledChain } from "../../rigs/sim/chain.js";
import { noise } from "../../rigs/sim/noise.js";

test.each([1, 2, 3, 4, 5, 6])("a cold chain of four delivers end to end (seed %i)", async (seed) => {
  const { a, d, time } = chain(["a", "b", "c", "d"], { seed, radio: { loss: 0.05 } });
  const consumer = d.consume({ window: 16 });
  const orders = Array.from({ length: 10 }, (_, at) => `order ${at}`);
  const ids = await Promise.all(orders.map((order) => a.send(d, order)));
  expect(await passes(a, ids.at(-1)!)).toBe(true);
  expect(consumer.consumed()).toEqual(orders);
  expect(time.nowMs()).toBeLessThan(45 * SECOND);
});

test("a way over IP is preferred to a shorter one by radio", async () => {
  const { a, b, c, d, air, lan, time } = simulate(["a", "b", "c", "d"], { radio: {}, ip: {} });
  air.setRange([[a, d]]);
  lan.setRange([
    [a, b],
    [b, c],
    [c, d],
  ]);
  await time.runFor(5 * MINUTE);
  expect((await a.call("ping", { to: "d" })).path).toEqual(["a", "b", "c", "d"]);
});

/** From a to e by b, or the longer way by c and d. */
function twoWays() {
  const sim = chain(["a", "b", "e", "d", "c"]);
  sim.air.place(sim.a, [sim.b, sim.c]);
  return sim;
}

test("a station that declines to relay carries nothing, and the longer way is used", async () => {
  const { a, b, time } = twoWays();
  b.relay = false;
  await b.powerCycle();
  await time.runFor(10 * MINUTE);
  expect((await a.call("ping", { to: "e" })).path).toEqual(["a", "c", "d", "e"]);
  expect((await a.call("ping", { to: "b" })).path).toEqual(["a", "b"]);
});

test("when a relay is destroyed with a message in its care, the message goes the longer way", async () => {
  const { a, b, e, time } = twoWays();
  const consumer = e.consume();
  await time.runFor(10 * MINUTE);
  const id = await a.send(e, noise(3000));
  while ((await a.statusOf(id)).stage !== "relayed") await time.runFor(100);
  b.powerOff();
  expect(await passes(a, id, 5 * MINUTE)).toBe(true);
  expect(consumer.applied).toHaveLength(1);
  expect(await routeTo(a, e)).toMatchObject({ via: "c", reachable: true });
});

test("a unit that moves to the far end is found there", async () => {
  const { unit, a, b, c, d, air, time } = await settledChain(["unit", "a", "b", "c", "d"]);
  unit.consume();
  air.setRange([
    [a, b],
    [b, c],
    [c, d],
    [d, unit],
  ]);
  expect(await passes(b, await b.send(unit, "where are you"), 20 * MINUTE)).toBe(true);
  await time.runFor(MINUTE);
  expect(await routeTo(a, unit)).toMatchObject({ via: "b", reachable: true });
});

test("a wiped station is reachable again, although its sequence number went back", async () => {
  const { a, c, time } = await settledChain(["a", "b", "c"]);
  for (const forMs of [HOUR, 0, HOUR, 0]) await c.call("away", { forMs });
  await time.runFor(MINUTE);
  c.wipe();
  c.consume();
  await time.runFor(MINUTE);
  expect(await passes(a, await a.send(c, "hello"), 2 * MINUTE)).toBe(true);
});

test("a message for many crosses each hop once", async () => {
  const sim = simulate(["hq", "div", "left", "right", "u1", "u2", "u3", "u4"]);
  const { hq, div, left, right, u1, u2, u3, u4, air, time } = sim;
  air.setRange([
    [hq, div],
    [div, left],
    [div, right],
    [left, right],
    [left, u1],
    [left, u2],
    [right, u3],
    [right, u4],
  ]);
  for (const station of sim.world.stations.values()) station.consume();
  await time.runFor(30 * MINUTE);
  const before = [hq, div, left, right].map((station) => air.port(station).counters.bytes);
  expect(await passes(hq, await hq.send("all", noise(8000)))).toBe(true);
  [hq, div, left, right].forEach((station, at) =>
    expect(air.port(station).counters.bytes - before[at]!).toBeLessThan(1.6 * 8000),
  );
});

test("when the IP link dies in mid-transfer the radio takes over, and hands back", async () => {
  const { hq, unit, air, lan, time } = simulate(["hq", "unit"], {
    radio: {},
    ip: { settings: { bitRate: 1_000_000 } },
  });
  unit.consume();
  await time.runFor(MINUTE);
  const id = await hq.send(unit, noise(2_000_000));
  await time.runUntil(() => lan.port(hq).counters.bytes > 1_000_000);
  lan.cut();
  const airBefore = air.port(hq).counters.bytes;
  await time.runUntil(() => air.port(hq).counters.bytes > airBefore + 2000, 10 * SECOND);
  await time.runFor(MINUTE);
  expect((await hq.statusOf(id)).progress!.sentBytes).toBeGreaterThan(800_000);
  lan.mend();
  expect(await passes(hq, id, MINUTE)).toBe(true);
  expect(lan.port(hq).counters.bytes).toBeLessThan(2_600_000);
});

test("when the IP link dies, a way by radio through a relay takes over", async () => {
  const { hq, relay, unit, air, lan, time } = simulate(["hq", "relay", "unit"], { radio: {}, ip: {} });
  air.setRange([
    [hq, relay],
    [relay, unit],
  ]);
  lan.setRange([[hq, unit]]);
  const consumer = unit.consume();
  await time.runFor(10 * MINUTE);
  lan.cut();
  const id = await hq.send(unit, "by any means");
  await time.runUntil(() => consumer.applied.length > 0, 15 * SECOND);
  expect(await passes(hq, id, MINUTE)).toBe(true);
  lan.mend();
  await time.runFor(MINUTE);
  expect(await routeTo(hq, unit)).toMatchObject({ via: "unit", link: "lan" });
});

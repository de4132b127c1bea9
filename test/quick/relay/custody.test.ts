import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, SeededRandom, simulate } from "../../../src/sim/index.js";
import { chain, passes, settledChain } from "../../rigs/sim/chain.js";

test("a message for a station that nobody has heard of is left with a relay", async () => {
  const { hq, relay, unit, time } = chain(["hq", "relay", "unit"]);
  unit.powerOff();
  const id = await hq.send(unit, "welcome");
  await time.runFor(MINUTE);
  expect(await hq.statusOf(id)).toMatchObject({ stage: "relayed", via: "relay" });
  hq.powerOff();
  await relay.powerCycle();
  unit.powerOn();
  const consumer = unit.consume();
  await time.runFor(MINUTE);
  expect(consumer.consumed()).toEqual(["welcome"]);
});

test("a cancel overtakes the message at the relay that keeps it", async () => {
  const { hq, unit, time } = await settledChain(["hq", "relay", "unit"]);
  unit.powerOff();
  const id = await hq.send(unit, "fire");
  await time.runFor(10 * MINUTE);
  await hq.call("cancel", { id });
  const next = await hq.send(unit, "check fire");
  await time.runFor(10 * MINUTE);
  unit.powerOn();
  const consumer = unit.consume();
  expect(await passes(hq, next)).toBe(true);
  expect(consumer.seen.map(({ text }) => text)).toEqual(["check fire"]);
});

test("a message expires while a relay keeps it", async () => {
  const { hq, unit, time } = await settledChain(["hq", "relay", "unit"]);
  unit.powerOff();
  await hq.send(unit, "stale", { ttlMs: 10 * MINUTE });
  await time.runFor(MINUTE);
  hq.powerOff();
  await time.runFor(HOUR);
  unit.powerOn();
  const consumer = unit.consume();
  await time.runFor(10 * MINUTE);
  expect(consumer.seen).toEqual([]);
});

test("a relay that drives between two partitions carries messages and receipts", async () => {
  const { hq, mule, unit, air, time } = await settledChain(["hq", "mule", "unit"]);
  const consumer = unit.consume();
  air.setRange([[hq, mule]]);
  const id = await hq.send(unit, "by road");
  await time.runFor(HOUR);
  air.setRange([[mule, unit]]);
  await time.runFor(HOUR);
  expect(consumer.consumed()).toEqual(["by road"]);
  air.setRange([[hq, mule]]);
  expect(await passes(hq, id, HOUR)).toBe(true);
});

test("flash overtakes a long transfer at a relay", async () => {
  const { hq, relay, unit, air, lan, time } = simulate(["hq", "relay", "unit"], { radio: {}, ip: {} });
  lan.setRange([[hq, relay]]);
  air.setRange([[relay, unit]]);
  unit.consume({ topic: "bulk" });
  const alarms = unit.consume();
  await time.runFor(5 * MINUTE);
  const bulk = await hq.send(unit, new SeededRandom(1).bytes(300_000), { topic: "bulk" });
  await time.runFor(30 * SECOND);
  await hq.send(unit, "contact", { precedence: "flash" });
  await time.runUntil(() => alarms.seen.length > 0, 3 * SECOND);
  expect(await passes(hq, bulk)).toBe(true);
  expect(air.port(relay).counters.bytes).toBeLessThan(1.2 * 300_000);
});

import { expect, test } from "vitest";
import { DAY, HOUR, MINUTE, SeededRandom, simulate } from "../../../src/sim/index.js";
import { passes, settledChain } from "../../rigs/sim/chain.js";

test("a relay restarted after the sender went off still delivers to a recipient that comes up later", async () => {
  const { corps, div, brigade, unit, time } = await settledChain(["corps", "div", "brigade", "unit"]);
  unit.powerOff();
  const id = await corps.send(unit, "hold the bridge");
  await time.runFor(2 * HOUR);
  expect(await corps.statusOf(id)).toMatchObject({
    stage: "relayed",
    via: "div",
    reason: "last heard via div 2 h ago",
  });
  corps.powerOff();
  await div.powerCycle();
  await brigade.powerCycle();
  await time.runFor(DAY);
  unit.powerOn();
  const consumer = unit.consume();
  await time.runUntil(() => consumer.applied.length > 0, MINUTE);
  expect(consumer.seen[0]!.ageMs).toBeGreaterThan(DAY);
  await time.runFor(HOUR);
  corps.powerOn();
  expect(await passes(corps, id, MINUTE)).toBe(true);
  expect(consumer.consumed()).toEqual(["hold the bridge"]);
});

test("a full relay makes the sender wait, serves others meanwhile, and loses nothing", async () => {
  const { hq, relay, unit, other, lan, time } = simulate(["hq", "relay", "unit", "other"], { ip: {} });
  lan.setRange([
    [hq, relay],
    [relay, unit],
    [relay, other],
  ]);
  relay.maxStoreBytes = 4 * 2 ** 20;
  await relay.powerCycle();
  other.consume();
  await time.runFor(MINUTE);
  unit.powerOff();
  const id = await hq.send(unit, new SeededRandom(1).bytes(2_000_000));
  await time.runFor(HOUR);
  expect((await relay.call("info", {})).queues.relayed).toBeLessThan(8);
  expect(lan.port(hq).counters.bytes).toBeLessThan(5_000_000);
  expect(await passes(hq, await hq.send(other, new SeededRandom(2).bytes(100_000)), MINUTE)).toBe(true);
  unit.powerOn();
  unit.consume();
  expect(await passes(hq, id, 20 * MINUTE)).toBe(true);
});

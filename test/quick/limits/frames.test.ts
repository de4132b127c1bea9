import { expect, test } from "vitest";
import { MINUTE, SECOND, simulate } from "../../../src/sim/index.js";

test("frames that come faster than the disk are dropped and counted, and messages still pass", async () => {
  const { hq, alpha, lan, world } = simulate(["hq", "alpha"], { ip: {}, syncMs: 200 });
  hq.consume();
  const id = await alpha.send(hq, "through the flood");
  for (let n = 0; n < 20_000; n++) lan.inject(hq, world.random.bytes(30));
  expect((await alpha.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
  const { overrun } = (await hq.call("info", {})).links[0]!.counters;
  expect(overrun).toBeGreaterThanOrEqual(20_000 - 8192);
  expect(overrun).toBeLessThan(20_000);
});

test.each(["kiss", "transparent"])("a transfer's lost last frame is repaired within seconds on %s", async (profile) => {
  const transfer = async (lost?: number) => {
    const { hq, alpha, air, time, world } = simulate(["hq", "alpha"], { radio: { profile } });
    alpha.consume();
    await time.runFor(MINUTE);
    const slices: unknown[] = [];
    air.capture((frame) => frame.from === "hq" && frame.bytes.length > 150 && slices.push(frame));
    air.dropWhen((frame) => lost !== undefined && frame === slices[lost]);
    await hq.settled(await hq.send(alpha, world.random.bytes(20_000)));
    return { slices: slices.length, endMs: time.nowMs() };
  };
  const clean = await transfer();
  const repaired = await transfer(clean.slices - 1);
  expect(repaired.slices).toBeGreaterThan(clean.slices);
  expect(repaired.endMs - clean.endMs).toBeLessThan(5 * SECOND);
});

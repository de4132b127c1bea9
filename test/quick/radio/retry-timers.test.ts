import { expect, test } from "vitest";
import { HOUR, simulate } from "../../../src/sim/index.js";

// On these radios a frame is still on air many seconds after it was written.
test.each([
  ["75 bit/s", { profile: "transparent", settings: { bitRate: 75 } }],
  ["a long interleaver", { profile: "transparent", settings: { bitRate: 300, blockMs: 4800, keyUpMs: 4800 } }],
  ["KISS with a long key-up", { settings: { bitRate: 300, keyUpMs: 4800 } }],
])("on a clean channel with %s, no wait for an answer runs out", async (_, radio) => {
  const { hq, alpha, air, time, world } = simulate(["hq", "alpha"], { radio });
  alpha.consume();
  await time.runFor(3 * HOUR);
  const before = air.total().collisions;
  for (const bytes of [20, 400, 3000]) await hq.settled(await hq.send(alpha, world.random.bytes(bytes)));
  expect((await hq.call("info", {})).links[0]!.counters).toMatchObject({ unanswered: 0, repairsSent: 0 });
  expect(air.total().collisions).toBe(before);
});

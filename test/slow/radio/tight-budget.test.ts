import { expect, test } from "vitest";
import { HOUR, MINUTE, simulate } from "../../../src/sim/index.js";
import { noise } from "../../rigs/sim/noise.js";

const dutyCycle = { percent: 1, windowMs: MINUTE };

test("a burst under a duty cycle pays for its key-up once", async () => {
  const { hq, unit, air } = simulate(["hq", "unit"], {
    radio: { profile: "transparent", settings: { mtu: 64, keyUpMs: 300, dutyCycle } },
  });
  unit.consume();
  await hq.settled(await hq.send(unit, noise(2500)), 10 * HOUR);
  const { frames, bursts } = air.port(hq).counters;
  expect(frames / bursts).toBeGreaterThan(3);
});

test.each([1, 2, 3])("two stations with work of their own still answer each other (seed %i)", async (seed) => {
  const settings = { bitRate: 1200, mtu: 64, keyUpMs: 20, dutyCycle };
  const { hq, unit } = simulate(["hq", "unit"], { seed, radio: { profile: "transparent", settings } });
  hq.consume();
  unit.consume();
  const [down, up] = await Promise.all([hq.send(unit, noise(300)), unit.send(hq, noise(300))]);
  await hq.settled(down, 2 * HOUR);
  await unit.settled(up, 2 * HOUR);
});

test("a pass arrives when the budget has no room for it beside the acknowledgement", async () => {
  const { hq, unit } = simulate(["hq", "unit"], {
    radio: { profile: "transparent", settings: { bitRate: 1200, mtu: 64, keyUpMs: 20, dutyCycle } },
  });
  unit.consume();
  const { recipients } = await hq.settled(await hq.send(unit, noise(64)), 2 * HOUR);
  expect(recipients).toMatchObject([{ status: "pass" }]);
});

test("a budget of one interleaver block is enough", async () => {
  const settings = { bitRate: 300, mtu: 100, blockMs: 4800, dutyCycle: { percent: 1, windowMs: 10 * MINUTE } };
  const { hq, unit } = simulate(["hq", "unit"], { radio: { profile: "transparent", settings } });
  unit.consume();
  const { recipients } = await hq.settled(await hq.send(unit, noise(64)), 10 * HOUR);
  expect(recipients).toMatchObject([{ status: "pass" }]);
});

test("no airtime goes on reserving a burst that the budget cannot pay for", async () => {
  const settings = { bitRate: 1200, mtu: 100, keyUpMs: 300, dutyCycle: { ...dutyCycle, percent: 3 } };
  const { hq, unit } = simulate(["hq", "unit"], { seed: 1, radio: { profile: "transparent", settings } });
  hq.consume();
  unit.consume();
  const [down, up] = await Promise.all([hq.send(unit, noise(1000)), unit.send(hq, noise(1000))]);
  await hq.settled(down, HOUR);
  await unit.settled(up, HOUR);
});

import { expect, test } from "vitest";
import { HOUR, MINUTE, SeededRandom, simulate } from "../../src/sim/index.js";

const noise = (bytes: number) => new SeededRandom(bytes).bytes(bytes);
const dutyCycle = { percent: 1, windowMs: MINUTE };

test("a burst under a duty cycle pays for its key-up once", async () => {
  const { hq, unit, air } = simulate(["hq", "unit"], { radio: { settings: { mtu: 64, keyUpMs: 300, dutyCycle } } });
  unit.consume();
  await hq.settled(await hq.send(unit, noise(2500)), 10 * HOUR);
  const { frames, bursts } = air.port(hq).counters;
  expect(frames / bursts).toBeGreaterThan(3);
});

test("stations that collided do not come out of their rest together", async () => {
  const { hq, unit, time } = simulate(["hq", "unit"], {
    radio: {
      profile: "transparent",
      settings: { bitRate: 1200, keyUpMs: 300, dutyCycle: { ...dutyCycle, percent: 3 } },
    },
  });
  hq.consume();
  unit.consume();
  const ids = await Promise.all([hq.send(unit, noise(1000)), unit.send(hq, noise(1000))]);
  await time.runFor(2 * HOUR);
  await hq.settled(ids[0], MINUTE);
  await unit.settled(ids[1], MINUTE);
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

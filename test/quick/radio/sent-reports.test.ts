import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, SeededRandom, simulate } from "../../../src/sim/index.js";
import type { SimulationOptions } from "../../../src/sim/simulate.js";

type Radio = NonNullable<SimulationOptions["radio"]>;

const eachFrame = { after: "frame", patienceMs: 2 * MINUTE } as const;
const eachBurst = { ...eachFrame, after: "burst" } as const;
const SLOW = { bitRate: 1200, mtu: 256, keyUpMs: 300, tailMs: 100 };
const REPORTING: [string, Radio][] = [
  ["reports each frame", { saysSent: eachFrame }],
  ["reports each burst", { saysSent: eachBurst }],
  ["holds one frame", { saysSent: eachFrame, holdsOneFrame: true }],
];
const body = (bytes: number) => new SeededRandom(1).bytes(bytes);

async function pair(radio: Radio, seed = 1) {
  const net = simulate(["hq", "unit"], { seed, radio: { settings: SLOW, ...radio } });
  net.unit.consume();
  await net.time.runFor(2 * MINUTE);
  const link = async () => (await net.hq.call("info", {})).links[0]!;
  return { ...net, link, radio: net.air.port(net.hq) };
}

/** The most that a radio was keyed in any window, by samples a second apart. */
async function fullestWindowMs({ time, radio }: Awaited<ReturnType<typeof pair>>, windowMs: number, forMs: number) {
  const totals: number[] = [];
  for (let atMs = 0; atMs < forMs; atMs += SECOND) {
    totals.push(radio.counters.airtimeMs);
    await time.runFor(SECOND);
  }
  return Math.max(...totals.map((totalMs, at) => totalMs - totals[Math.max(at - windowMs / SECOND, 0)]!));
}

test.each(REPORTING)(
  "a radio that %s and is far slower than reckoned waits long enough for each answer",
  async (_, radio) => {
    for (const seed of [1, 2, 3]) {
      const { hq, unit, link } = await pair({ ...radio, airFactor: 1.5 }, seed);
      await hq.settled(await hq.send(unit, body(4000)));
      expect((await link()).counters.unanswered).toBe(0);
    }
  },
);

test("without reports, such a radio misses answers", async () => {
  const { hq, unit, link } = await pair({ airFactor: 1.5 });
  await hq.settled(await hq.send(unit, body(4000)));
  expect((await link()).counters.unanswered).toBeGreaterThan(0);
});

test("a radio that is quicker than reckoned is kept busy", async () => {
  const transfer = async (quirks: Radio) => {
    const { hq, unit, time, radio } = await pair({ ...quirks, airFactor: 0.85 });
    const [fromMs, bursts] = [time.nowMs(), radio.counters.bursts];
    await hq.settled(await hq.send(unit, body(6000)));
    return { ms: time.nowMs() - fromMs, keyUps: radio.counters.bursts - bursts };
  };
  const [reckoned, reported] = [await transfer({}), await transfer({ saysSent: eachFrame })];
  expect(reported.keyUps).toBeLessThan(reckoned.keyUps);
  expect(reported.ms).toBeLessThan(reckoned.ms);
});

test.each(REPORTING)("a radio that %s is given no retries while it waits for the channel", async (_, radio) => {
  const { hq, unit, time, link, air } = await pair(radio);
  const before = (await link()).counters.framesSent;
  air.isJammed = true;
  const id = await hq.send(unit, body(1000));
  await time.runFor(90 * SECOND);
  expect((await link()).counters.framesSent - before).toBeLessThanOrEqual(radio.saysSent === eachFrame ? 2 : 6);
  air.isJammed = false;
  await hq.settled(id, MINUTE);
  expect((await link()).counters).toMatchObject({ unanswered: 0, repairsSent: 0 });
});

test.each(REPORTING)("a radio that %s, and then stops saying so, still carries messages", async (_, quirks) => {
  const { hq, unit, radio } = await pair(quirks);
  radio.reportsSent = false;
  await hq.settled(await hq.send(unit, body(600)), 15 * MINUTE);
  radio.reportsSent = true;
  await hq.settled(await hq.send(unit, body(600)), 5 * MINUTE);
  await hq.settled(await hq.send(unit, body(600)), 30 * SECOND);
});

test.each(REPORTING)("a radio that %s sends at once after a silence that cut its burst", async (_, radio) => {
  const { hq, unit, time } = await pair(radio);
  const id = await hq.send(unit, body(1000));
  await time.runFor(2500);
  await hq.call("emcon", { on: true });
  await hq.call("emcon", { on: false });
  await hq.settled(id, 45 * SECOND);
});

const LIMITED = { ...SLOW, dutyCycle: { percent: 10, windowMs: 10 * MINUTE } };

test("the duty cycle gets back what a radio says that it did not use", async () => {
  const usedMs = async (radio: Radio) => {
    const net = await pair({ ...radio, settings: LIMITED });
    await net.hq.send(net.unit, body(40_000));
    return fullestWindowMs(net, 10 * MINUTE, 25 * MINUTE);
  };
  const [reckoned, reported] = [await usedMs({}), await usedMs({ saysSent: eachBurst, saysKeyedMs: true })];
  expect(reported).toBeLessThanOrEqual(MINUTE);
  expect(reported).toBeGreaterThan(1.1 * reckoned);
});

test.each(REPORTING)(
  "the duty cycle and the status count all that a slow radio that %s was keyed",
  async (_, quirks) => {
    const settings = { ...SLOW, dutyCycle: { percent: 10 } };
    const { hq, unit, time, link, radio } = await pair({ ...quirks, saysKeyedMs: true, airFactor: 1.5, settings });
    await hq.settled(await hq.send(unit, body(3000)));
    await time.runFor(10 * SECOND);
    const { airtimeLeftMs, counters } = await link();
    expect(Math.abs(counters.airtimeMs - radio.counters.airtimeMs)).toBeLessThan(1);
    expect(Math.abs(HOUR / 10 - airtimeLeftMs! - radio.counters.airtimeMs)).toBeLessThan(2);
    await hq.call("emcon", { on: true });
    await hq.powerCycle();
    await time.runFor(SECOND);
    expect((await link()).airtimeLeftMs).toBeLessThanOrEqual(airtimeLeftMs!);
  },
);

test("frames that a busy channel keeps for longer than the window stay charged, also through a power cut", async () => {
  const settings = { ...SLOW, dutyCycle: { percent: 50, windowMs: 20 * SECOND } };
  const { hq, unit, time, link, air } = await pair({ saysSent: eachBurst, settings });
  air.isJammed = true;
  await hq.send(unit, body(500));
  await time.runFor(6 * SECOND);
  const { airtimeLeftMs } = await link();
  expect(airtimeLeftMs).toBeLessThan(6 * SECOND);
  await time.runFor(MINUTE);
  expect((await link()).airtimeLeftMs).toBeCloseTo(airtimeLeftMs!, -1);
  await hq.powerCycle();
  await time.runFor(SECOND);
  expect((await link()).airtimeLeftMs).toBeLessThanOrEqual(airtimeLeftMs! + 1);
});

test.each(REPORTING)("four stations whose radio %s all get through on a lossy channel", async (_, radio) => {
  const { world } = simulate(["a", "b", "c", "d"], { radio: { ...radio, loss: 0.1 } });
  const stations = [...world.stations.values()];
  for (const station of stations) station.consume();
  const ids = await Promise.all(stations.map((from, at) => from.send(stations.toSpliced(at, 1), body(1500))));
  for (const [at, id] of ids.entries()) await stations[at]!.settled(id, 3 * MINUTE);
});

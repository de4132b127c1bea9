import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, simulate, type Simulation, type SimulationOptions } from "../../../src/sim/index.js";

type Interlude = (sim: Simulation<"hq" | "a">) => Promise<void>;

/** `overhead` is bytes sent for each byte of body. `bitRate` counts the body alone, so at best 95% of the path's. */
async function transfer(options: SimulationOptions, bytes: number, to = ["a"], meanwhile?: Interlude) {
  const sim = simulate(["hq", ...to] as ("hq" | "a")[], options);
  const { world, time, lan } = sim;
  const consumers = to.map((name) => world.station(name).consume());
  await time.runFor(MINUTE);
  const { counters } = lan.port("hq");
  const before = counters.bytes;
  for (const name of to) await world.station("hq").send(name, world.random.bytes(bytes));
  await meanwhile?.(sim);
  await time.runUntil(() => consumers.every(({ applied }) => applied.length > 0), HOUR);
  const total = bytes * to.length;
  return { overhead: (counters.bytes - before) / total, bitRate: (total * 8000) / (time.nowMs() - MINUTE) };
}

describe.each(["stated", "left at its default"])("with the rate %s", (rate) => {
  const path = (pathBitRate: number, more = {}) => ({
    ip: { pathBitRate, settings: rate === "stated" ? { bitRate: pathBitRate } : {}, ...more },
  });

  test.each([
    [2400, 5, 60_000],
    [9600, 5, 100_000],
    [9600, 300, 100_000],
    [64_000, 5, 200_000],
    [64_000, 300, 200_000],
    [2_000_000, 5, 1_000_000],
  ])("a path of %i bit/s and %i ms is filled, and not flooded", async (pathBitRate, delayMs, bytes) => {
    const { overhead, bitRate } = await transfer(path(pathBitRate, { delayMs }), bytes);
    expect(overhead).toBeLessThan(1.1);
    expect(bitRate).toBeGreaterThan(0.87 * pathBitRate);
  });

  test("a buffer of 20 ms is found out", async () => {
    const { overhead, bitRate } = await transfer(path(2_000_000, { delayMs: 20, bufferMs: 20 }), 1_000_000);
    expect(overhead).toBeLessThan(1.2);
    expect(bitRate).toBeGreaterThan(1_650_000);
  });

  test("loss by chance costs little more than what was lost", async () => {
    const { overhead, bitRate } = await transfer(path(64_000, { loss: 0.05 }), 300_000);
    expect(overhead).toBeLessThan(1.17);
    expect(bitRate).toBeGreaterThan(0.82 * 64_000);
  });

  test("an outage is not taken for a slow or lossy path", async () => {
    const { overhead, bitRate } = await transfer(path(256_000), 1_000_000, ["a"], async ({ lan, time }) => {
      await time.runFor(5 * SECOND);
      lan.cut();
      await time.runFor(MINUTE);
      lan.mend();
    });
    expect(overhead).toBeLessThan(1.1);
    // 33 s of sending, the outage, and the longest wait for a retry.
    expect(8e6 / bitRate).toBeLessThan(33 + 60 + 11);
  });

  test("a flash message does not wait behind a deep buffer", async () => {
    await transfer(path(64_000, { bufferMs: MINUTE }), 300_000, ["a"], async ({ hq, a, time }) => {
      const clerk = a.consume({ topic: "alerts" });
      await time.runFor(20 * SECOND);
      await hq.send(a, "contact", { topic: "alerts", precedence: "flash" });
      expect(await time.runAtMost(SECOND, () => clerk.applied.length > 0)).toBe(true);
    });
  });
});

test("neighbours share a stated rate, and take turns", async () => {
  const options = { ip: { settings: { bitRate: 64_000 } } };
  const { overhead, bitRate } = await transfer(options, 60_000, ["a", "b", "c"], async ({ lan, time }) => {
    const before = ["a", "b", "c"].map((name) => lan.port(name).counters.received);
    await time.runFor(10 * SECOND);
    for (const [at, name] of ["a", "b", "c"].entries())
      expect(lan.port(name).counters.received - before[at]!).toBeGreaterThan(18);
  });
  expect(overhead).toBeLessThan(1.1);
  expect(bitRate).toBeGreaterThan(0.9 * 64_000);
});

test("a clean LAN is not held to the default rate", async () => {
  const { overhead, bitRate } = await transfer({ ip: { pathBitRate: 1e9, delayMs: 0.05 } }, 2_000_000);
  expect(overhead).toBeLessThan(1.04);
  expect(bitRate).toBeGreaterThan(250e6);
});

test("a slow disk is not taken for a slow path", async () => {
  const { bitRate } = await transfer({ ip: { delayMs: 0.2 }, syncMs: 200 }, 2_000_000);
  expect(bitRate).toBeGreaterThan(2e6);
});

test("once a LAN has been measured, a message goes out all at once", async () => {
  const { hq, a, lan, world } = simulate(["hq", "a"], { ip: { delayMs: 0.2 } });
  a.consume();
  await hq.settled(await hq.send(a, world.random.bytes(30_000)));
  const sentAtMs: number[] = [];
  lan.capture(({ from, bytes, atMs }) => from === "hq" && bytes.length > 1000 && sentAtMs.push(atMs));
  await hq.settled(await hq.send(a, world.random.bytes(30_000)));
  expect(new Set(sentAtMs).size).toBe(1);
});

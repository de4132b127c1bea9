import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, SeededRandom, simulate } from "../../../src/sim/index.js";

describe.each([true, false])("under EMCON (announced: %s)", (announce) => {
  test.each([1, 2, 3, 4, 5])("a station emits nothing, receives, and settles when it ends (seed %i)", async (seed) => {
    const { hq, unit, air, time } = simulate(["hq", "unit"], { seed, radio: { loss: 0.1 } });
    const consumer = unit.consume();
    await unit.call("emcon", { on: true, announce });
    const emitted = air.port(unit).counters.frames;
    const id = await hq.send(unit, new SeededRandom(seed).bytes(3000));
    await unit.send(hq, "this waits");
    await time.runUntil(() => consumer.applied.length === 1, 2 * MINUTE);
    await time.runFor(SECOND);
    await unit.powerCycle();
    await time.runFor(HOUR);
    expect(air.port(unit).counters.frames).toBe(emitted);
    expect(await hq.statusOf(id)).toMatchObject({
      status: "pending",
      reason: expect.stringMatching(announce ? /silence/ : /not heard/),
    });
    expect(air.port(hq).counters.airtimeMs).toBeLessThan(0.03 * HOUR);

    await unit.call("emcon", { on: false });
    expect((await hq.settled(id, 10 * SECOND)).recipients[0]!.status).toBe("pass");
    expect(consumer.applied).toHaveLength(1);
  });

  test("later messages reach it too", async () => {
    const { hq, unit, time } = simulate(["hq", "unit"], { radio: { loss: 0.1 } });
    const consumer = unit.consume();
    await unit.call("emcon", { on: true, announce });
    const orders = Array.from({ length: 60 }, (_, at) => `order ${at}`);
    for (const order of orders) {
      await hq.send(unit, order);
      await time.runFor(MINUTE);
    }
    await time.runFor(HOUR);
    expect(consumer.consumed()).toEqual(orders);
  });
});

test("EMCON in mid-burst stops the burst, and the transfer goes on afterwards", async () => {
  const { hq, unit, air, time } = simulate(["hq", "unit"]);
  unit.consume();
  const id = await hq.send(unit, new SeededRandom(1).bytes(20_000));
  await time.runFor(4 * SECOND);
  await hq.call("emcon", { on: true });
  expect(time.nowMs()).toBeLessThan(5.5 * SECOND);
  const emitted = air.port(hq).counters.frames;
  await time.runFor(HOUR);
  expect(air.port(hq).counters.frames).toBe(emitted);
  expect(await hq.statusOf(id)).toMatchObject({ stage: "queued", reason: "this station is under EMCON" });
  await hq.call("emcon", { on: false });
  await hq.settled(id);
  expect(air.port(hq).counters.bytes).toBeLessThan(24_000);
});

test("EMCON on one link leaves the other working", async () => {
  const { hq, unit, lan } = simulate(["hq", "unit"], { radio: {}, ip: {} });
  unit.consume();
  expect(await hq.call("emcon", { on: true, link: "lan" })).toEqual({ silent: ["lan"] });
  const emitted = lan.port(hq).counters.frames;
  expect((await hq.settled(await hq.send(unit, "by radio"), MINUTE)).recipients[0]!.status).toBe("pass");
  expect(lan.port(hq).counters.frames).toBe(emitted);
});

test("a duty cycle holds in every window, across power cuts, and is used", async () => {
  const { hq, unit, air, time } = simulate(["hq", "unit"], {
    radio: { profile: "transparent", settings: { dutyCycle: { percent: 1 } } },
  });
  unit.consume();
  const id = await hq.send(unit, new SeededRandom(1).bytes(150_000));
  const usedMs = [0];
  for (let minute = 1; (await hq.statusOf(id)).status === "pending" && minute < 600; minute++) {
    await time.runFor(MINUTE - SECOND);
    await (minute % 7 === 0 ? hq.powerCycle(SECOND) : time.runFor(SECOND));
    usedMs.push(air.port(hq).counters.airtimeMs);
    if (minute === 30) expect((await hq.statusOf(id)).reason).toMatch(/duty cycle/);
  }
  const hours = usedMs.map((ms, minute) => ms - (usedMs[minute - 60] ?? 0));
  expect(Math.max(...hours)).toBeLessThanOrEqual(36 * SECOND);
  // 150 KB is about 140 s of airtime, so four windows.
  expect(usedMs.length).toBeLessThan(4.5 * 60);
});

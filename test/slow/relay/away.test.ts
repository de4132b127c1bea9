import { describe, expect, test } from "vitest";
import { DAY, HOUR, MINUTE } from "../../../src/sim/index.js";
import { passes, settledChain } from "../../rigs/sim/chain.js";

describe.each([[["hq", "unit"]], [["hq", "relay", "unit"]]] as const)("a planned move in the chain %j", (names) => {
  async function leave() {
    const sim = await settledChain<string>(names);
    const [hq, unit] = [sim.world.station("hq"), sim.world.station("unit")];
    const consumer = unit.consume();
    expect(await unit.call("away", { forMs: 2 * DAY })).toEqual({ announced: ["air"] });
    return { hq, unit, consumer, air: sim.air, time: sim.time };
  }

  test("senders show it, spend no airtime, and go on when the station is switched on early", async () => {
    const { hq, unit, air, time } = await leave();
    unit.powerOff();
    await time.runFor(10 * MINUTE);
    const id = await hq.send(unit, "when you are back");
    const before = air.total().airtimeMs;
    await time.runFor(10 * HOUR);
    expect(await hq.statusOf(id)).toMatchObject({
      stage: "queued",
      attempts: 0,
      reason: "it is away, and is due back in 37 h",
    });
    expect(air.total().airtimeMs - before).toBeLessThan(0.001 * 10 * HOUR);
    unit.powerOn();
    expect(await passes(hq, id, MINUTE)).toBe(true);
  });

  test("a box that stays on through the move is served once it is back in range", async () => {
    const { hq, unit, air, time } = await leave();
    await time.runFor(MINUTE);
    air.partition([unit]);
    const id = await hq.send(unit, "welcome back");
    await time.runFor(5 * HOUR);
    air.mend();
    expect(await passes(hq, id, 15 * MINUTE)).toBe(true);
  });

  test("flash is tried all the same, and the rest goes when the time is up", async () => {
    const { hq, unit, consumer, time } = await leave();
    await time.runFor(MINUTE);
    const id = await hq.send(unit, "routine");
    expect(await passes(hq, await hq.send(unit, "flash", { precedence: "flash" }), MINUTE)).toBe(true);
    await time.runFor(DAY);
    expect(consumer.consumed()).toEqual(["flash"]);
    expect(await passes(hq, id, DAY + MINUTE)).toBe(true);
  });

  test("a station that sends has come back", async () => {
    const { hq, unit, time } = await leave();
    hq.consume();
    await time.runFor(HOUR);
    const id = await hq.send(unit, "waiting");
    expect(await passes(unit, await unit.send(hq, "we are here"), MINUTE)).toBe(true);
    expect(await passes(hq, id, MINUTE)).toBe(true);
  });
});

import { expect, test } from "vitest";
import { DAY, MINUTE, SECOND, simulate } from "../../../src/sim/index.js";

test.each(["the radio is plugged in", "the recipient is switched on", "radio silence ends"] as const)(
  "a day's backlog keeps the channel busy from the moment that %s",
  async (change) => {
    const { hq, alpha, air, time, world } = simulate(["hq", "alpha"]);
    const setReachable = {
      "the radio is plugged in": (on: boolean) => air.port(hq).setPlugged(on),
      "the recipient is switched on": (on: boolean) => (on ? alpha.powerOn() : alpha.powerOff()),
      "radio silence ends": (on: boolean) => hq.call("emcon", { on: !on }),
    }[change];
    const topics = ["orders", "maps", "reports"];
    const clerks = topics.map((topic) => alpha.consume({ topic }));
    await time.runFor(MINUTE);
    await setReachable(false);
    for (let n = 0; n < 150; n++) await hq.send(alpha, world.random.bytes(400), { topic: topics[n % topics.length] });
    await time.runFor(DAY);

    const before = { atMs: time.nowMs(), airtimeMs: air.total().airtimeMs };
    await setReachable(true);
    await time.runUntil(() => clerks.every(({ applied }) => applied.length === 50), 2 * MINUTE);
    const idleMs = time.nowMs() - before.atMs - (air.total().airtimeMs - before.airtimeMs);
    expect(idleMs).toBeLessThan(6 * SECOND);
  },
);

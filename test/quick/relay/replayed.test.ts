import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, simulate } from "../../../src/sim/index.js";
import { passes, routeTo } from "../../rigs/sim/chain.js";

describe.each(["air", "lan"] as const)("on the %s, a recording of a station that is now out of range", (on) => {
  test.each(["beacons", "beacons and radio silence"])("delays a message only briefly: %s", async (recorded) => {
    const sim = simulate(["a", "b", "c"], on === "lan" ? { ip: {} } : {});
    const { a, b, c, time } = sim;
    c.consume();
    const recording: Uint8Array[] = [];
    const stop = sim[on].capture(({ from, bytes }) => from === "c" && recording.push(bytes));
    await time.runFor(10 * MINUTE);
    if (recorded !== "beacons") await c.call("emcon", { on: true, announce: true });
    await time.runFor(10 * SECOND);
    stop();
    await c.call("emcon", { on: false });
    sim[on].place(c, [b]);
    await a.powerCycle();
    await time.runFor(on === "air" ? HOUR : 5 * MINUTE);
    expect(await routeTo(a, c)).toMatchObject({ via: "b" });

    for (const frame of recording) sim[on].inject(a, frame);
    await time.runFor(SECOND);
    expect(await passes(a, await a.send(c, "by the relay"), 20 * SECOND)).toBe(true);
  });
});

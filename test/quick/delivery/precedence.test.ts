import { describe, expect, test } from "vitest";
import { MINUTE, SECOND, simulate } from "../../../src/sim/index.js";

const NEIGHBOURING_LEVELS = [
  ["flash", "immediate"],
  ["immediate", "priority"],
  ["priority", "routine"],
] as const;

// On either link the long message takes about a minute, and a burst on the radio 10 s.
describe.each([
  ["a radio", { radio: {} }],
  ["a slow IP link", { ip: { settings: { bitRate: 9600, mtu: 250 } } }],
])("on %s", (_, link) => {
  async function busy(precedence: (typeof NEIGHBOURING_LEVELS)[number][1]) {
    const sim = simulate(["hq", "alpha"], link);
    const { hq, alpha, time, world } = sim;
    alpha.consume({ topic: "maps" });
    await time.runFor(MINUTE);
    const map = await hq.send(alpha, world.random.bytes(60_000), { topic: "maps", precedence });
    await time.runFor(30 * SECOND);
    return { ...sim, map };
  }

  test.each(NEIGHBOURING_LEVELS)("%s cuts into a transfer at %s, which then resumes", async (higher, lower) => {
    const { hq, alpha, air, lan, time, map } = await busy(lower);
    const clerk = alpha.consume();
    // One alone might meet the end of a burst by luck.
    for (let count = 1; count <= 3; count++) {
      await hq.send(alpha, "contact", { precedence: higher });
      await time.runUntil(() => clerk.applied.length === count, 3 * SECOND);
      await time.runFor(2 * SECOND);
    }

    expect(await hq.statusOf(map)).toMatchObject({ stage: "sending" });
    expect(await hq.settled(map)).toMatchObject({ recipients: [{ status: "pass" }] });
    expect((air.has(hq) ? air : lan).port(hq).counters.airtimeMs).toBeLessThan(75 * SECOND);
  });

  test.each(NEIGHBOURING_LEVELS)(
    "a verdict on %s cuts into its own station's transfer at %s",
    async (higher, lower) => {
      const { hq, alpha, time, map } = await busy(lower);
      const clerk = hq.consume({ decide: () => "hold" });
      const id = await alpha.send(hq, "contact", { precedence: higher });
      await time.runUntil(() => clerk.seen.length > 0, 12 * SECOND);
      // By then it is too late to ride with the acknowledgement.
      await time.runFor(3 * SECOND);
      await hq.call("pass", { id });

      expect(await alpha.settled(id, 3 * SECOND)).toMatchObject({ recipients: [{ status: "pass" }] });
      expect(await hq.statusOf(map)).toMatchObject({ stage: "sending" });
    },
  );
});

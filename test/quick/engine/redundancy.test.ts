import fc from "fast-check";
import { expect, test } from "vitest";
import { framesToSend } from "../../../src/engine/link/redundancy.js";
import { check } from "../../rigs/seeds/check.js";

const ROUNDING = 1e-9;

/** The chance that fewer than `need` of the frames arrive, as a binomial sum. */
function shortfall(frames: number, need: number, loss: number): number {
  let chance = 0;
  for (let arrived = 0, ways = 1; arrived < need; ways *= (frames - arrived) / ++arrived) {
    chance += ways * (1 - loss) ** arrived * loss ** (frames - arrived);
  }
  return chance;
}

test("it sends the fewest frames that meet the risk, up to its cap", () => {
  const share = (min: number, max: number) => fc.integer({ min, max }).map((thousandths) => thousandths / 1000);
  check(
    fc.property(fc.integer({ min: 1, max: 128 }), share(0, 750), share(1, 900), (need, loss, risk) => {
      const frames = framesToSend(need, loss, risk);
      const cap = 6 * need + 2;
      expect(frames).toBeGreaterThanOrEqual(need);
      expect(frames).toBeLessThanOrEqual(cap);
      if (frames < cap) expect(shortfall(frames, need, loss)).toBeLessThan(risk + ROUNDING);
      if (frames > need) expect(shortfall(frames - 1, need, loss)).toBeGreaterThan(risk - ROUNDING);
    }),
    1000,
  );
});

test("nothing is added when nothing is needed or lost, and a dead channel meets the cap", () => {
  expect([framesToSend(0, 0.5, 0.01), framesToSend(9, 0, 0.01), framesToSend(9, 1, 0.01)]).toEqual([0, 9, 56]);
});

import { expect, test } from "vitest";
import { Report } from "./report.js";
import { soak } from "./soak.js";

const timeout = 900_000;

test(
  "the promises hold through the soak's first seeds, which meet every kind of fault and outcome",
  { timeout },
  async () => {
    const report = new Report();
    for (let seed = 1; seed <= 80; seed++) {
      const outcome = await soak(seed);
      expect.soft(outcome.breaches, `npm run soak -- ${seed} --trace`).toEqual([]);
      report.add(outcome);
    }
    expect(report.neverMet()).toEqual([]);
  },
);

test("a seed replays exactly", async () => {
  const traceOf = async (seed: number) => {
    const lines: string[] = [];
    await soak(seed, (line) => lines.push(line));
    return lines;
  };
  expect(await traceOf(3)).toEqual(await traceOf(3));
});

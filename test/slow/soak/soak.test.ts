import { expect, test } from "vitest";
import { Exercise } from "../../rigs/exercise/exercise.js";
import { mixOf } from "../../rigs/soak/mix.js";
import { Report } from "../../rigs/soak/report.js";
import { tallyOf } from "../../rigs/soak/tally.js";

test("the promises hold through the soak's first seeds, which meet every kind of fault and outcome", async () => {
  const report = new Report();
  for (let seed = 1; seed <= 80; seed++) {
    const replay = `npm run soak -- ${seed} --trace`;
    const exercise = new Exercise(mixOf(seed));
    const { breaches } = await exercise.run().catch((cause) => Promise.reject(new Error(replay, { cause })));
    expect.soft(breaches, replay).toEqual([]);
    report.add({ seed, breaches, tally: tallyOf(exercise) });
  }
  expect(report.neverMet()).toEqual([]);
});

import { expect, test } from "vitest";
import { exercise } from "../../rigs/exercise/exercise.js";
import { forSeeds, timeout, trace } from "../../rigs/seeds/seeds.js";
import { mixOf } from "../../rigs/soak/mix.js";

test("the promises hold through a few seeds of the soak", { timeout }, () =>
  forSeeds(3, async (seed) => (await exercise({ ...mixOf(seed), trace })).breaches),
);

test("a seed replays exactly", async () => {
  const traceOf = async (seed: number) => {
    const lines: string[] = [];
    await exercise({ ...mixOf(seed), trace: (line) => lines.push(line) });
    return lines;
  };
  expect(await traceOf(3)).toEqual(await traceOf(3));
});

import { expect, test } from "vitest";
import { examplePlan } from "../../../src/planner/example.js";
import { forecast } from "../../../src/planner/forecast.js";
import { readPlan } from "../../../src/planner/plan.js";

test("a seed gives the same figures again, and another seed gives others", async () => {
  const plan = readPlan(examplePlan());
  const first = await forecast(plan);
  expect(await forecast(plan)).toEqual(first);
  expect((await forecast({ ...plan, seed: 2 })).traffic).not.toEqual(first.traffic);
  expect(first.traffic.map(({ pending }) => pending)).toEqual([0, 0, 0, 0]);
});

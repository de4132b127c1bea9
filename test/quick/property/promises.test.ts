import { test } from "vitest";
import { exercise } from "../../rigs/exercise/exercise.js";
import { forSeeds, timeout, trace } from "../../rigs/seeds/seeds.js";

test.for([false, true])("the promises hold through the first seed, relayed: %s", { timeout }, (relayed) =>
  forSeeds(1, async (seed) => (await exercise({ seed, relayed, trace })).breaches),
);

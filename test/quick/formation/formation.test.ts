import { expect, test } from "vitest";
import { forSeeds, timeout, trace } from "../../rigs/seeds/seeds.js";
import { campaign } from "../../rigs/formation/campaign.js";
import { followRoutes } from "../../rigs/exercise/route-loops.js";

test(
  "100 stations settle every message through moves, partitions and lost relays, with no loop",
  { timeout },
  async () => {
    await forSeeds(1, async (seed) => {
      const { breaches, passed, monitor } = await campaign({ size: 100, seed, trace });
      const complaints = breaches();
      if (passed < 200) complaints.push(`only ${passed} deliveries passed`);
      if (![...monitor.trails.values()].some((trail) => trail.length >= 4))
        complaints.push("no parcel crossed the corps");
      return complaints;
    });
  },
);

test("following routes finds a loop, and the stations whose routes give out", () => {
  const toD = (via: string) => new Map([["d", via]]);
  const { loops, stranded } = followRoutes(
    new Map(Object.entries({ a: toD("b"), b: toD("c"), c: toD("b"), d: new Map(), e: toD("d") })),
  );
  expect(loops).toEqual(["the route to d loops: b > c > b"]);
  expect(stranded.filter(([, to]) => to === "d").map(([from]) => from)).toEqual(["a", "b", "c"]);
});

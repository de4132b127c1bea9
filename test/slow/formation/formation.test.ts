import { test } from "vitest";
import { forSeeds, timeout, trace } from "../../rigs/seeds/seeds.js";
import { campaign } from "../../rigs/formation/campaign.js";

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

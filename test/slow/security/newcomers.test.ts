import { expect, test } from "vitest";
import { JOB_CHUNK } from "../../../src/engine/base/jobs.js";
import { CUT_POINTS, MINUTE } from "../../../src/sim/index.js";
import { expectPass } from "../../rigs/sim/members.js";
import { JOINING, netWithHistory } from "../../rigs/sim/newcomers.js";

// The history is long enough to take several steps.
test.each(CUT_POINTS)("history comes first and once, with a power cut %s in each step", async (point) => {
  for (let skip = 0; skip < 4; skip++) {
    const { hq, bravo, history, time, world } = await netWithHistory(JOB_CHUNK + 10);
    const clerk = bravo.consume({ window: 64 });
    const { update } = world.amend(JOINING);
    hq.cutPowerAt(point, { skip });
    hq.connection.request("apply", { update });
    await time.runUntil(() => !hq.powered);
    hq.powerOn();

    await hq.call("apply", { update });
    await expectPass(hq, await hq.send("coy", "live"));
    await time.runFor(MINUTE);
    expect(clerk.consumed(), `after ${skip} steps`).toEqual([...history, "live"]);
  }
});

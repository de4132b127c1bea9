import { expect, test } from "vitest";
import { JOB_CHUNK } from "../../../src/engine/base/jobs.js";
import { CUT_POINTS, MINUTE } from "../../../src/sim/index.js";
import { expectPass, netOf, spread } from "../../rigs/sim/members.js";

const JOINING = { groups: { coy: ["alpha", "bravo"] } };

/** Hq has sent the group `count` retained messages, and some that a newcomer must not get. */
async function netWithHistory(count: number) {
  const net = await netOf(["hq", "alpha", "bravo"], { on: "lan", groups: { coy: ["alpha"] } });
  const { hq, alpha } = net;
  alpha.consume();
  const history = Array.from({ length: count }, (_, at) => `standing order ${at}`);
  for (const text of history) await hq.send("coy", text, { retain: true });
  await hq.send(alpha, "for alpha alone", { retain: true });
  await expectPass(hq, await hq.send("coy", "not retained"));
  return { ...net, history };
}

test("a newcomer to a group gets its retained history before live traffic", async () => {
  const { hq, alpha, bravo, history, amend } = await netWithHistory(3);
  const clerk = bravo.consume();
  await amend(alpha, JOINING);
  await spread(alpha, hq);
  await expectPass(hq, await hq.send("coy", "live"));
  expect(clerk.consumed()).toEqual([...history, "live"]);
});

test("so does a station that is new to the net", async () => {
  const { hq, history, world, amend } = await netWithHistory(3);
  const fills = await amend(hq, { add: ["charlie"], groups: { coy: ["alpha", "charlie"] } });
  const id = await hq.send("coy", "live");
  const charlie = world.add("charlie", fills.get("charlie")!);
  const clerk = charlie.consume();
  charlie.powerOn();
  await expectPass(hq, id);
  expect(clerk.consumed()).toEqual([...history, "live"]);
});

test("two updates in quick succession leave history ahead of live traffic", async () => {
  const { hq, bravo, history, world } = await netWithHistory(3);
  const clerk = bravo.consume();
  for (const { update } of [world.amend(JOINING), world.amend({ rekey: true })])
    hq.connection.request("apply", { update });
  await expectPass(hq, await hq.send("coy", "live"));
  expect(clerk.consumed()).toEqual([...history, "live"]);
});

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

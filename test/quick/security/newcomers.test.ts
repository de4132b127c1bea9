import { expect, test } from "vitest";
import { expectPass, spread } from "../../rigs/sim/members.js";
import { JOINING, netWithHistory } from "../../rigs/sim/newcomers.js";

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

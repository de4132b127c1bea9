import { expect, test } from "vitest";
import { HOUR, MINUTE, simulate } from "../../../src/sim/index.js";

test.each([
  ["its sender", { cut: "relay", stage: "queued" }],
  ["a relay", { cut: "unit", stage: "relayed" }],
  ["its recipient", { cut: undefined, stage: "delivered" }],
] as const)("a message that expires at %s is reported once, whoever returns or restarts", async (_, { cut, stage }) => {
  const { hq, relay, unit, air, time } = simulate(["hq", "relay", "unit"]);
  air.setRange([
    [hq, relay],
    [relay, unit],
  ]);
  await time.runFor(5 * MINUTE);
  const { updates } = hq.watch();
  const verdicts = () => updates.map(({ recipients }) => recipients[0]!).filter(({ status }) => status !== "pending");
  if (cut) air.partition([cut]);
  const id = await hq.send(unit, "move", { ttlMs: 10 * MINUTE });
  await time.runFor(9 * MINUTE);
  expect(await hq.statusOf(id)).toMatchObject({ stage });

  await time.runFor(2 * MINUTE);
  expect(verdicts()).toMatchObject([{ cause: "expired" }]);

  await hq.powerCycle();
  air.mend();
  await time.runFor(HOUR);
  for (const station of [unit, relay, hq]) await station.powerCycle();
  const clerk = unit.consume();
  await time.runFor(HOUR);
  expect(verdicts()).toHaveLength(1);
  expect(clerk.seen).toEqual([]);
});

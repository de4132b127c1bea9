import { expect, test } from "vitest";
import { DAY, HOUR, MINUTE, simulate } from "../../../src/sim/index.js";

const MIB = 1024 ** 2;

test("a recipient with a full store leaves the rest pending until its application catches up", async () => {
  const { hq, alpha, time, world } = simulate(["hq", "alpha"], { ip: {} });
  alpha.maxStoreBytes = MIB;
  await alpha.powerCycle();
  const ids = await Promise.all(Array.from({ length: 150 }, () => hq.send(alpha, world.random.bytes(20_000))));
  await time.runFor(10 * MINUTE);
  expect((await alpha.call("info", {})).store.usedBytes).toBeLessThanOrEqual(MIB);
  expect((await hq.call("outbox", { status: "fail" })).messages).toEqual([]);

  const clerk = alpha.consume();
  await hq.settled(ids.at(-1)!);
  expect(clerk.applied.map(({ id }) => id)).toEqual(ids);
});

test("an idle gateway writes nothing", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { radio: { loss: 0.2 } });
  alpha.consume();
  await hq.settled(await hq.send(alpha, "good night", { ttlMs: 2 * DAY }));
  await time.runFor(HOUR);
  const activity = () => [hq.store.writingCommits, alpha.store.writingCommits];
  const before = activity();

  await time.runFor(7 * DAY);
  await hq.call("info", {});
  await hq.call("outbox", {});
  expect(activity()).toEqual(before);
});

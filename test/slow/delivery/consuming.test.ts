import { expect, test } from "vitest";
import { DAY, MINUTE, simulate } from "../../../src/sim/index.js";
import { fourWaiting } from "../../rigs/sim/consuming.js";

test("an application that is stuck, or has stopped reading, stalls no other topic", async () => {
  const { hq, alpha, time, world } = simulate(["hq", "alpha"], { ip: {} });
  alpha.consume({ topic: "stuck", decide: () => "hold" });
  const deaf = alpha.connect();
  await deaf.call("consume", { topic: "unread", window: 1024 });
  deaf.setReading(false);
  const clerk = alpha.consume();

  for (let count = 0; count < 400; count++) {
    await hq.send(alpha, "more", { topic: "stuck" });
    await hq.send(alpha, world.random.bytes(30_000), { topic: "unread" });
  }
  await hq.settled(await hq.send(alpha, "still moving"), MINUTE);
  await time.runFor(MINUTE);
  expect(clerk.consumed()).toEqual(["still moving"]);
  expect(deaf.heard("message").length).toBeLessThan(400);

  deaf.setReading(true);
  await time.runUntil(() => deaf.notifications.length === 400, MINUTE);
});

test("a verdict has no timeout, is taken on any connection, and can be repeated but not reversed", async () => {
  const { hq, alpha, ids, time } = await fourWaiting(1);
  await time.runFor(7 * DAY);
  await alpha.powerCycle();

  expect(await alpha.call("pass", { id: ids[0] })).toEqual({});
  expect(await hq.settled(ids[0])).toMatchObject({ recipients: [{ status: "pass" }] });
  expect(await alpha.call("pass", { id: ids[0] })).toEqual({});
  await expect(alpha.call("fail", { id: ids[0], reason: "oops" })).rejects.toMatchObject({ code: "already_settled" });
});

import { expect, test } from "vitest";
import { DAY, MINUTE, simulate, TOPIC } from "../../../src/sim/index.js";
import { fourWaiting } from "../../rigs/sim/consuming.js";

test("a message with no consumer waits, and its sender sees that it is there", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  const id = await hq.send(alpha, "when you can");
  await time.runFor(DAY);
  expect(await hq.statusOf(id)).toMatchObject({ status: "pending", stage: "delivered" });

  const clerk = alpha.consume();
  await hq.settled(id, MINUTE);
  expect(clerk.seen).toMatchObject([{ id, redelivered: false }]);
});

test("a topic has one consumer, and the next gets what the last left unanswered", async () => {
  const { alpha, app, ids, time } = await fourWaiting(1);
  await expect(alpha.call("consume", { topic: TOPIC })).rejects.toMatchObject({ code: "topic_busy" });

  app.close();
  const next = alpha.consume();
  await time.runFor(MINUTE);
  expect(next.seen.map(({ id }) => id)).toEqual(ids);
  expect(next.seen.map(({ redelivered }) => redelivered)).toEqual([true, false, false, false]);
});

test("the window is how many are handed over ahead of their verdicts", async () => {
  const { app, ids, handed } = await fourWaiting(2);
  expect(await handed()).toEqual([1, 2]);
  await app.call("pass", { id: ids[0] });
  expect(await handed()).toEqual([1, 2, 3]);
});

test("unordered messages ignore the window", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  const clerk = alpha.consume({ decide: () => "hold" });
  for (const text of ["a", "b", "c"]) await hq.send(alpha, text, { ordered: false });
  await time.runFor(MINUTE);
  expect(clerk.seen).toHaveLength(3);
});

test("a fail takes back those behind it, which come again after the resend", async () => {
  const { hq, app, ids, handed } = await fourWaiting(3);
  await app.call("fail", { id: ids[0], reason: "locked" });
  await expect(app.call("pass", { id: ids[1] })).rejects.toMatchObject({ code: "out_of_order" });
  expect(await handed()).toEqual([1, 2, 3]);

  await hq.call("resend", { id: ids[0] });
  expect(await handed()).toEqual([1, 2, 3, 1, 2, 3]);
  expect(app.heard("message").map(({ redelivered }) => redelivered)).toEqual([false, false, false, true, true, true]);
});

test("a verdict out of turn is refused by name", async () => {
  const { app, ids } = await fourWaiting(2);
  await expect(app.call("pass", { id: ids[1] })).rejects.toMatchObject({ code: "out_of_order" });
  await expect(app.call("pass", { id: ids[3] })).rejects.toMatchObject({ code: "not_handed_over" });
  await expect(app.call("pass", { id: "nonsense" })).rejects.toMatchObject({ code: "unknown_message" });
});

test("order holds across a restart of the sender, behind a rejected message too", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  const clerk = alpha.consume({
    decide: ({ redelivered, text }) => (redelivered || text === "new" ? "pass" : { fail: "no" }),
  });
  const old = await hq.send(alpha, "old");
  await hq.settled(old);
  await hq.powerCycle();

  const id = await hq.send(alpha, "new");
  await time.runFor(MINUTE);
  expect(await hq.statusOf(id)).toMatchObject({ stage: "held", heldBy: old });

  await hq.call("resend", { id: old });
  await hq.settled(id);
  expect(clerk.consumed()).toEqual(["old", "new"]);
});

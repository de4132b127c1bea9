import { expect, test } from "vitest";
import { DAY, MINUTE, simulate, TOPIC } from "../../../src/sim/index.js";

/** Four messages wait at alpha, whose application takes them and answers by hand. */
async function fourWaiting(window: number) {
  const sim = simulate(["hq", "alpha"]);
  const ids = await Promise.all(["1", "2", "3", "4"].map((text) => sim.hq.send(sim.alpha, text)));
  await sim.time.runFor(MINUTE);
  const app = sim.alpha.connect();
  await app.call("consume", { topic: TOPIC, window });
  const handed = async () => {
    await sim.time.runFor(MINUTE);
    return app.heard("message").map(({ seq }) => seq);
  };
  return { ...sim, ids, app, handed };
}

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

test("a verdict has no timeout, is taken on any connection, and can be repeated but not reversed", async () => {
  const { hq, alpha, ids, time } = await fourWaiting(1);
  await time.runFor(7 * DAY);
  await alpha.powerCycle();

  expect(await alpha.call("pass", { id: ids[0] })).toEqual({});
  expect(await hq.settled(ids[0])).toMatchObject({ recipients: [{ status: "pass" }] });
  expect(await alpha.call("pass", { id: ids[0] })).toEqual({});
  await expect(alpha.call("fail", { id: ids[0], reason: "oops" })).rejects.toMatchObject({ code: "already_settled" });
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

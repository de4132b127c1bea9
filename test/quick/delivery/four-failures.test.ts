import { expect, test } from "vitest";
import { bodyOf, ConnectionLost, CUT_POINTS, HOUR, MINUTE, simulate } from "../../../src/sim/index.js";

test.each(["before-commit", "after-commit"] as const)(
  "the application cannot hand over: the power goes %s, it tries again with its key, and one message arrives",
  async (point) => {
    const { hq, alpha, time } = simulate(["hq", "alpha"]);
    const clerk = alpha.consume();
    await time.runFor(MINUTE);

    hq.cutPowerAt(point);
    await expect(hq.send(alpha, "record 17", { key: "17" })).rejects.toThrow(ConnectionLost);
    await expect(hq.send(alpha, "record 17", { key: "17" })).rejects.toThrow("switched off");
    hq.powerOn();
    const id = await hq.send(alpha, "record 17", { key: "17" });
    await time.runFor(HOUR);

    expect(clerk.consumed()).toEqual(["record 17"]);
    expect((await hq.call("outbox", {})).messages).toMatchObject([{ id, recipients: [{ status: "pass" }] }]);
  },
);

test("the network cannot deliver in time: what can wait does, and what cannot fails in the user's words", async () => {
  const { hq, alpha, air, time } = simulate(["hq", "alpha"]);
  const clerk = alpha.consume();
  air.cut();

  const urgent = await hq.send(alpha, "cross at 0930", { subject: "Crossing time", ttlMs: 30 * MINUTE });
  const patient = await hq.send(alpha, "ration return", { subject: "Rations" });
  await time.runFor(4 * HOUR);
  await hq.powerCycle();
  await time.runFor(4 * HOUR);

  expect(await hq.call("status", { id: urgent })).toMatchObject({
    subject: "Crossing time",
    recipients: [{ name: "alpha", status: "fail", cause: "expired" }],
  });
  expect(await hq.statusOf(patient)).toMatchObject({ status: "pending", reason: expect.stringContaining("heard") });

  air.mend();
  await hq.settled(patient);
  expect(clerk.consumed()).toEqual(["ration return"]);
});

test("the recipient cannot apply it: the sender learns why, and its correction goes in the same place", async () => {
  const { hq, alpha, bravo, time } = simulate(["hq", "alpha", "bravo"], { groups: { coy: ["alpha", "bravo"] } });
  const atAlpha = alpha.consume();
  const atBravo = bravo.consume({ decide: ({ text }) => (text === "alter" ? { fail: "no such table" } : "pass") });

  const change = await hq.send("coy", "alter");
  const next = await hq.send("coy", "insert");
  await time.runFor(MINUTE);

  expect(await hq.statusOf(change, bravo)).toMatchObject({
    status: "fail",
    cause: "rejected",
    reason: "no such table",
  });
  expect(await hq.statusOf(next, bravo)).toMatchObject({ status: "pending", stage: "held", heldBy: change });
  expect([atAlpha.consumed(), atBravo.consumed()]).toEqual([["alter", "insert"], []]);

  await hq.call("resend", { id: change, body: bodyOf("create, alter") });
  await hq.settled(next);

  expect(await hq.statusOf(change, bravo)).toMatchObject({ status: "pass", attempts: 2 });
  expect(atBravo.consumed()).toEqual(["create, alter", "insert"]);
  expect(atAlpha.consumed()).toEqual(["alter", "insert"]);
});

test("arrival out of order: a message that overtakes a lost one waits for it", async () => {
  const { hq, alpha, lan, time, world } = simulate(["hq", "alpha"], { ip: {} });
  const clerk = alpha.consume();

  const stopLosing = lan.dropWhen(({ bytes }) => bytes.length > 500);
  await hq.send(alpha, Buffer.concat([Buffer.from("first"), world.random.bytes(600)]));
  await time.runFor(20);
  const second = await hq.send(alpha, "second");
  await time.runUntil(() => lan.port(alpha).counters.received > 0);
  await time.runFor(MINUTE);
  expect(clerk.seen).toEqual([]);

  stopLosing();
  await hq.settled(second);
  expect(clerk.seen.map(({ seq, text }) => [seq, text.slice(0, 5)])).toEqual([
    [1, "first"],
    [2, "secon"],
  ]);
});

test.each(["hq", "alpha"] as const)("wherever %s loses power in an exchange, the message passes once", async (name) => {
  const tried = [];
  for (const point of CUT_POINTS) {
    for (let skip = 0; ; skip++) {
      const sim = simulate(["hq", "alpha"]);
      const { hq, alpha, time } = sim;
      const clerk = alpha.consume();
      let cut = false;
      sim[name].cutPowerAt(point, { skip, then: () => [(cut = true), sim[name].powerOn()] });

      await hq.send(alpha, "bridge is out", { key: "k" }).catch(() => time.runFor(MINUTE));
      await time.runFor(HOUR);
      sim[name].disarm();
      const id = await hq.send(alpha, "bridge is out", { key: "k" });
      await time.runFor(HOUR);

      const where = `${point} ${skip}`;
      expect(await hq.statusOf(id), where).toMatchObject({ status: "pass" });
      expect(new Set(clerk.seen.map((seen) => `${seen.id} ${seen.stream} ${seen.seq}`)).size, where).toBe(1);
      expect(
        clerk.seen.slice(1).filter((seen) => !seen.redelivered),
        where,
      ).toEqual([]);
      if (!cut) break;
      tried.push(point);
    }
  }
  expect(new Set(tried)).toEqual(new Set(CUT_POINTS));
});

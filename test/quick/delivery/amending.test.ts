import { describe, expect, test } from "vitest";
import { bodyOf, DAY, HOUR, MINUTE, SECOND, simulate } from "../../../src/sim/index.js";

const CANCELLED = { status: "fail", cause: "cancelled" };
const EXPIRED = { status: "fail", cause: "expired" };

describe("resend", () => {
  test("once the recipient is ready, the same message passes in the same place", async () => {
    const { hq, alpha } = simulate(["hq", "alpha"]);
    const clerk = alpha.consume({ decide: () => ({ fail: "disk is full" }) });
    const id = await hq.send(alpha, "update");
    await hq.settled(id);

    clerk.decide = () => "pass";
    expect(await hq.call("resend", { id })).toMatchObject({ id, recipients: [{ status: "pending" }] });

    expect(await hq.settled(id)).toMatchObject({ recipients: [{ status: "pass" }] });
    const { stream, seq } = clerk.seen[0];
    expect(clerk.seen.slice(1)).toMatchObject([{ id, stream, seq, redelivered: true }]);
  });

  test("a correction for one recipient leaves the others as they were", async () => {
    const { hq, alpha, bravo } = simulate(["hq", "alpha", "bravo", "charlie"]);
    const decide = ({ text }) => (text === "draft" ? { fail: "unsigned" } : "pass");
    const [atAlpha, atBravo] = [alpha.consume({ decide }), bravo.consume({ decide })];
    const id = await hq.send([alpha, bravo], "draft");
    await hq.settled(id);

    await expect(hq.call("resend", { id, to: ["charlie"] })).rejects.toMatchObject({ code: "not_a_recipient" });
    await hq.call("resend", { id, to: ["bravo"], body: bodyOf("signed") });
    await hq.settled(id);

    expect([atAlpha.consumed(), atBravo.consumed()]).toEqual([[], ["signed"]]);
    expect(await hq.statusOf(id, alpha)).toMatchObject({ cause: "rejected", attempts: 1 });
  });

  test("a pending message is tried again at once, but cannot be changed", async () => {
    const { hq, alpha, air, time } = simulate(["hq", "alpha"]);
    const clerk = alpha.consume();
    air.cut();
    const id = await hq.send(alpha, "report");
    await time.runFor(DAY);
    air.mend();

    await expect(hq.call("resend", { id, body: bodyOf("other") })).rejects.toMatchObject({ code: "not_failed" });
    await hq.call("resend", { id });
    await hq.settled(id, 10 * SECOND);
    expect(clerk.consumed()).toEqual(["report"]);
  });

  test("the old rejection, heard again, does not overwrite the resend", async () => {
    const { hq, alpha, air, time } = simulate(["hq", "alpha"]);
    const clerk = alpha.consume({ decide: () => ({ fail: "not yet" }) });
    const recorded: Uint8Array[] = [];
    const stopRecording = air.capture(({ from, bytes }) => from === "alpha" && recorded.push(bytes));
    const id = await hq.send(alpha, "update");
    await hq.settled(id);
    stopRecording();

    clerk.decide = () => "hold";
    await hq.call("resend", { id });
    await hq.powerCycle();
    for (const bytes of recorded) air.inject(hq, bytes);
    await time.runFor(HOUR);
    expect(await hq.statusOf(id)).toMatchObject({ status: "pending", stage: "delivered" });
  });
});

describe("cancel", () => {
  test("it shows at once, is final, releases what it held, and leaves a gap in seq", async () => {
    const { hq, alpha } = simulate(["hq", "alpha"]);
    const clerk = alpha.consume({ decide: ({ text }) => (text === "wrong" ? { fail: "nonsense" } : "pass") });
    await hq.send(alpha, "one");
    const wrong = await hq.send(alpha, "wrong");
    const behind = await hq.send(alpha, "three");
    await hq.settled(wrong);

    expect(await hq.call("cancel", { id: wrong })).toMatchObject({ recipients: [CANCELLED] });
    await hq.settled(behind);

    expect(clerk.applied.map(({ seq }) => seq)).toEqual([1, 3]);
    await expect(hq.call("resend", { id: wrong })).rejects.toMatchObject({ name: "Refusal" });
    expect(await hq.statusOf(wrong)).toMatchObject(CANCELLED);
  });

  test("it can take a message back from one recipient's inbox and leave the other's", async () => {
    const { hq, alpha, bravo, time } = simulate(["hq", "alpha", "bravo"]);
    const id = await hq.send("all", "advance");
    await time.runFor(MINUTE);
    await hq.call("cancel", { id, to: ["bravo"] });
    await time.runFor(MINUTE);

    const [atAlpha, atBravo] = [alpha.consume(), bravo.consume()];
    await hq.settled(id);
    expect([atAlpha.consumed(), atBravo.seen]).toEqual([["advance"], []]);
  });

  test("an application that has the message is told, and its pass replaces the cancel", async () => {
    const { hq, alpha, time } = simulate(["hq", "alpha"]);
    const clerk = alpha.consume({ decide: () => "hold" });
    const id = await hq.send(alpha, "fire");
    await time.runUntil(() => clerk.seen.length === 1);

    await hq.call("cancel", { id });
    await time.runFor(MINUTE);
    expect(clerk.withdrawn).toMatchObject([{ id, cause: "cancelled" }]);

    clerk.disconnect();
    await time.runFor(MINUTE);
    expect(clerk.seen[1]).toMatchObject({ id, redelivered: true, withdrawn: "cancelled" });

    await alpha.call("pass", { id });
    await time.runFor(MINUTE);
    expect(await hq.statusOf(id)).toMatchObject({ status: "pass" });
  });
});

describe("ttlMs", () => {
  async function expiredUnheard(holdOnExpiry: boolean) {
    const sim = simulate(["hq", "alpha"]);
    const { hq, alpha, air, time } = sim;
    const clerk = alpha.consume();
    air.cut();
    const stale = await hq.send(alpha, "stale", { ttlMs: 10 * MINUTE, holdOnExpiry });
    const behind = await hq.send(alpha, "behind");
    await time.runFor(11 * MINUTE);
    air.mend();
    await time.runFor(HOUR);
    expect(await hq.statusOf(stale)).toMatchObject(EXPIRED);
    return { ...sim, clerk, stale, behind };
  }

  test("the stream goes on without an expired message, and a resend goes last with a new life", async () => {
    const { hq, clerk, stale } = await expiredUnheard(false);
    await hq.call("resend", { id: stale });
    await hq.settled(stale);
    expect(clerk.applied.map(({ seq, text }) => `${seq} ${text}`)).toEqual(["2 behind", "3 stale"]);
  });

  test("with holdOnExpiry it holds the stream and keeps its place", async () => {
    const { hq, clerk, stale, behind } = await expiredUnheard(true);
    expect(await hq.statusOf(behind)).toMatchObject({ stage: "held", heldBy: stale });
    await hq.call("resend", { id: stale });
    await hq.settled(behind);
    expect(clerk.applied.map(({ seq, text }) => `${seq} ${text}`)).toEqual(["1 stale", "2 behind"]);
  });

  test("a message that passed in time turns to pass when the news gets through, and a resend repeats nothing", async () => {
    const { hq, alpha, air, time } = simulate(["hq", "alpha"]);
    const clerk = alpha.consume();
    const hearAgain = air.dropWhen(({ from }) => from === "alpha");
    const id = await hq.send(alpha, "move", { ttlMs: MINUTE });
    expect(await hq.settled(id)).toMatchObject({ recipients: [EXPIRED] });

    await hq.call("resend", { id });
    await time.runFor(HOUR);
    hearAgain();
    await time.runFor(HOUR);

    expect(await hq.statusOf(id)).toMatchObject({ status: "pass" });
    expect(clerk.consumed()).toEqual(["move"]);
  });

  test.each(["pass", { note: "done" }] as const)(
    "a correction that came too late is not mistaken for what passed, with the verdict %j",
    async (verdict) => {
      const { hq, alpha, air, time } = simulate(["hq", "alpha"]);
      const clerk = alpha.consume({ decide: () => verdict });
      const hearAgain = air.dropWhen(({ from }) => from === "alpha");
      const id = await hq.send(alpha, "go north", { ttlMs: MINUTE });
      await hq.settled(id);

      await hq.call("resend", { id, body: bodyOf("go south") });
      hearAgain();
      await time.runFor(HOUR);

      const { note, reason } = await hq.statusOf(id);
      expect(clerk.consumed()).toEqual(["go north"]);
      expect(note ?? reason).toContain("version");
    },
  );

  test("one that expires while it waits for a consumer is never handed over", async () => {
    const { hq, alpha, air, time } = simulate(["hq", "alpha"]);
    await hq.send(alpha, "stale", { ttlMs: MINUTE });
    await time.runFor(10 * SECOND);
    air.cut();
    await time.runFor(HOUR);
    const clerk = alpha.consume();
    await time.runFor(MINUTE);
    expect(clerk.seen).toEqual([]);
  });

  test("a rejected message does not expire", async () => {
    const { hq, alpha, time } = simulate(["hq", "alpha"]);
    alpha.consume({ decide: () => ({ fail: "no" }) });
    const id = await hq.send(alpha, "update", { ttlMs: MINUTE });
    await time.runFor(DAY);
    expect(await hq.statusOf(id)).toMatchObject({ cause: "rejected" });
  });

  test("neither a wall clock that leaps nor a restart brings expiry forward, and it is reported once", async () => {
    const { hq, alpha, time } = simulate(["hq", "alpha"]);
    const { updates } = hq.watch();
    alpha.powerOff();
    hq.clock.setWall(0);
    const id = await hq.send(alpha, "move", { ttlMs: HOUR });

    await time.runFor(30 * MINUTE);
    hq.clock.setWall(Date.UTC(2099, 0));
    await hq.powerCycle();
    await time.runFor(29 * MINUTE);
    expect(await hq.statusOf(id)).toMatchObject({ status: "pending" });

    await time.runFor(DAY);
    expect(updates.filter(({ recipients }) => recipients[0].cause === "expired")).toHaveLength(1);
  });
});

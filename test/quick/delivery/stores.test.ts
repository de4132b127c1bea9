import { expect, test } from "vitest";
import { bodyOf, HOUR, MINUTE, simulate } from "../../../src/sim/index.js";

const MIB = 1024 ** 2;

test("a full store refuses new work, settles the old, and then has room again", async () => {
  const { hq, alpha, lan, world } = simulate(["hq", "alpha"], { ip: {}, maxStoreBytes: MIB });
  const clerk = alpha.consume({ window: 16 });
  lan.cut();
  const accepted: string[] = [];
  const fill = async (bytes: number) => {
    while (accepted.length < 5000) accepted.push(await hq.send(alpha, world.random.bytes(bytes)));
  };
  await expect(fill(20_000)).rejects.toMatchObject({ code: "store_full" });
  await expect(fill(10)).rejects.toMatchObject({ code: "store_full" });
  await hq.call("cancel", { id: accepted.shift()! });

  lan.mend();
  await hq.settled(accepted.at(-1)!);
  expect(clerk.applied.map(({ id }) => id)).toEqual(accepted);
  expect(await hq.settled(await hq.send(alpha, world.random.bytes(20_000)))).toMatchObject({
    recipients: [{ status: "pass" }],
  });
});

test("a commit that fails accepts nothing, and the gateway carries on", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  const clerk = alpha.consume();
  await time.runFor(MINUTE);

  hq.failCommits();
  await expect(hq.send(alpha, "refused")).rejects.toMatchObject({ code: "store_failed" });
  alpha.failCommits(3);
  await hq.settled(await hq.send(alpha, "accepted"));
  expect(clerk.consumed()).toEqual(["accepted"]);
});

test("a wiped recipient gets what it had not passed, and the sender's applications hear of the reset", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  const watcher = hq.watch();
  const clerk = alpha.consume({ decide: ({ text }) => (text === "one" ? "pass" : "hold") });
  await hq.send(alpha, "one");
  const id = await hq.send(alpha, "two");
  await time.runFor(MINUTE);

  alpha.wipe();
  clerk.decide = () => "pass";
  await hq.settled(id);
  expect(clerk.applied.map(({ seq, text }) => `${seq} ${text}`)).toEqual(["1 one", "2 two"]);
  expect(watcher.resets).toEqual(["alpha"]);
});

test("a restart is not a reset", async () => {
  const { hq, alpha } = simulate(["hq", "alpha"]);
  const [watcher, clerk] = [hq.watch(), alpha.consume()];
  for (const station of [alpha, hq, alpha]) {
    await hq.settled(await hq.send(alpha, "check"));
    await station.powerCycle();
  }
  await hq.settled(await hq.send(alpha, "check"));
  expect([watcher.resets, clerk.resets, clerk.seen.length]).toEqual([[], [], 4]);
});

test.each(["wiped", "restored"])("a %s sender's new message is not taken for an old one that passed", async (how) => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  const clerk = alpha.consume();
  await hq.settled(await hq.send(alpha, "one"));
  const backup = hq.backup();
  const old = await hq.send(alpha, "two");
  await hq.settled(old);
  await hq.powerCycle();
  await hq.settled(await hq.send(alpha, "three"));

  hq.restore(how === "wiped" ? undefined : backup);
  clerk.decide = () => "hold";
  const id = await hq.send(alpha, "new");
  await time.runFor(HOUR);

  expect(id).not.toBe(old);
  expect(await hq.statusOf(id)).toMatchObject({ status: "pending", stage: "delivered" });
  expect(clerk.seen.at(-1)).toMatchObject({ id, text: "new", redelivered: false });
  expect(clerk.resets).toEqual(["hq"]);
});

test("a restored sender learns what became of its pending messages, and repeats none", async () => {
  const { hq, alpha, air, time } = simulate(["hq", "alpha"]);
  const clerk = alpha.consume();
  air.cut();
  const [passed, cancelled] = [await hq.send(alpha, "kept"), await hq.send(alpha, "dropped")];
  const backup = hq.backup();
  await hq.call("cancel", { id: cancelled });
  await time.runFor(MINUTE);
  air.mend();
  await time.runFor(HOUR);

  hq.restore(backup);
  await time.runFor(HOUR);
  expect(await hq.statusOf(passed)).toMatchObject({ status: "pass" });
  expect(await hq.statusOf(cancelled)).toMatchObject({
    status: "fail",
    cause: "cancelled",
    reason: expect.any(String),
  });
  expect(clerk.consumed()).toEqual(["kept"]);
});

test("a clone's correction does not borrow the pass that the original's correction earned", async () => {
  const { hq, alpha } = simulate(["hq", "alpha"]);
  const clerk = alpha.consume({ decide: ({ text }) => (text === "draft" ? { fail: "unsigned" } : "pass") });
  const id = await hq.send(alpha, "draft");
  await hq.settled(id);
  const spare = hq.clone();
  await hq.call("resend", { id, body: bodyOf("go north") });
  await hq.settled(id);

  hq.powerOff();
  spare.powerOn();
  await spare.call("resend", { id, body: bodyOf("go south") });

  expect(await spare.settled(id)).toMatchObject({ recipients: [{ cause: "rejected", reason: expect.any(String) }] });
  expect(clerk.consumed()).toEqual(["go north"]);
});

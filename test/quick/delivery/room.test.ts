import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../../src/sim/index.js";
import { noise } from "../../rigs/sim/noise.js";
import { fill, MIB, net } from "../../rigs/sim/room.js";

test("a backlog for an absent station leaves room for the others", async () => {
  const { hq, alpha, bravo } = net(MIB);
  bravo.powerOff();
  alpha.consume();
  const { refusal } = await fill(hq, bravo, "report");
  expect(refusal).toMatchObject({ code: "store_full", message: expect.stringContaining("bravo") });
  expect((await hq.settled(await hq.send(alpha, noise(5000)))).recipients[0]!.status).toBe("pass");
});

test("two stations with outboxes full of the largest messages still settle them", async () => {
  const { hq, alpha, lan } = net(4 * MIB);
  lan.cut();
  await expect(hq.send(alpha, noise(0.2 * 4 * MIB))).rejects.toMatchObject({ code: "too_large" });
  const sent = [];
  for (const [from, to] of [
    [hq, alpha],
    [alpha, hq],
  ] as const) {
    from.consume();
    sent.push({ from, ...(await fill(from, to, noise(0.169 * 4 * MIB))) });
    await fill(from, "bravo", noise(3000));
  }
  lan.partition([hq, alpha]);
  for (const { from, ids } of sent) expect((await from.settled(ids.at(-1)!)).recipients[0]!.status).toBe("pass");
});

test("a message that the recipient's store could never hold is rejected, and holds no unordered one", async () => {
  const { hq, alpha } = net(64 * MIB);
  alpha.maxStoreBytes = MIB;
  await alpha.powerCycle();
  alpha.consume();
  const [large, small] = [
    await hq.send(alpha, noise(MIB), { ordered: false }),
    await hq.send(alpha, "chat", { ordered: false }),
  ];
  expect((await hq.settled(large)).recipients).toMatchObject([
    { cause: "rejected", reason: expect.stringContaining("larger") },
  ]);
  expect((await hq.settled(small)).recipients[0]!.status).toBe("pass");
});

test("flash messages that nobody consumes do not stop a station from sending", async () => {
  const { hq, alpha, time } = net(64 * MIB);
  alpha.maxStoreBytes = MIB;
  await alpha.powerCycle();
  hq.consume();
  for (let count = 0; count < 150; count++)
    await hq.send(alpha, noise(10_000), { topic: "alerts", precedence: "flash" });
  await time.runFor(MINUTE);
  expect((await alpha.settled(await alpha.send(hq, "help"))).recipients[0]!.status).toBe("pass");
});

test("large messages of many streams, whose later parts found the room that their first lacked, all arrive", async () => {
  const { hq, alpha, time } = net(64 * MIB);
  alpha.maxStoreBytes = MIB;
  await alpha.powerCycle();
  const topics = Array.from({ length: 60 }, (_, at) => `maps.${at}`);
  await Promise.all(topics.map((topic) => hq.send(alpha, noise(40_000), { topic, precedence: "flash" })));
  await time.runFor(MINUTE);
  for (const topic of topics) alpha.consume({ topic });
  await time.runFor(30 * MINUTE);
  expect((await hq.call("info", {})).queues.outbox).toBe(0);
});

test("what a wiped sender left behind a rejection can be discarded", async () => {
  const { hq, alpha, time } = net(4 * MIB);
  alpha.consume({ decide: () => ({ fail: "no" }) });
  const id = await hq.send(alpha, "bad");
  for (let count = 0; count < 5; count++) await hq.send(alpha, "behind it");
  await time.runFor(MINUTE);
  hq.wipe();
  expect(await alpha.call("discard", { id })).toEqual({ count: 6 });
  expect((await alpha.call("inbox", {})).messages).toEqual([]);
});

test("a sender is told of a message that was discarded, and can resend it", async () => {
  const { hq, alpha, time } = net(4 * MIB);
  const id = await hq.send(alpha, "order");
  await time.runFor(MINUTE);
  await alpha.call("discard", { id });
  expect((await hq.settled(id)).recipients).toMatchObject([
    { status: "fail", reason: expect.stringContaining("discarded") },
  ]);
  alpha.consume();
  await hq.call("resend", { id });
  expect((await hq.settled(id)).recipients[0]!.status).toBe("pass");
});

test("a send that is refused lets no status go", async () => {
  const { hq, alpha, bravo, lan, time } = net(MIB);
  alpha.consume();
  const passed = await hq.send(alpha, "first", { key: "first" });
  await hq.settled(passed);
  lan.cut();
  const { ids } = await fill(hq, bravo, "wait");
  await fill(hq, "hq", "wait");
  // The cancels share the send's step, so their statuses cannot make way yet.
  const replies: (string | undefined)[] = [];
  for (const id of ids.slice(0, ids.length / 2)) hq.connection.request("cancel", { id });
  const body = { format: "bytes" as const, bytes: noise(0.16 * MIB) };
  hq.connection.request("send", { to: ["alpha"], topic: "orders", body }, ({ refusal }) => replies.push(refusal?.code));
  await time.runFor(SECOND);
  expect(replies).toEqual(["store_full"]);
  expect(await hq.statusOf(passed)).toMatchObject({ status: "pass" });
});

import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../../src/sim/index.js";
import { noise } from "../../rigs/sim/noise.js";
import { fill, MIB, net } from "../../rigs/sim/room.js";

test("a watcher hears every verdict, although new messages push old statuses out", async () => {
  const { hq, alpha, time } = net(MIB);
  alpha.consume({ window: 1024 });
  const passed = new Set<string>();
  hq.watch({ onUpdate: ({ id, recipients }) => recipients[0]!.status === "pass" && passed.add(id) });
  let accepted = 0;
  const send = (): void =>
    hq.connection.request(
      "send",
      { to: ["alpha"], topic: "orders", body: { format: "bytes", bytes: noise(100) } },
      ({ result }) => {
        if ((accepted += Number(result !== undefined)) < 3000) time.after(1, send);
      },
    );
  for (let lane = 0; lane < 900; lane++) send();
  await time.runFor(MINUTE);
  expect(accepted).toBeGreaterThanOrEqual(3000);
  expect(passed.size).toBe(accepted);
});

test("a message that waited long keeps its status and key as long as any other", async () => {
  const { hq, alpha, bravo } = net(MIB);
  bravo.powerOff();
  alpha.consume({ window: 64 });
  const id = await hq.send(bravo, "important", { key: "k" });
  for (let count = 0; count < 1200; count++) await hq.send(alpha, "chatter");
  bravo.powerOn();
  bravo.consume();
  await hq.settled(id);
  for (let count = 0; count < 200; count++) await hq.send(alpha, "chatter");
  expect(await hq.send(bravo, "important", { key: "k" })).toBe(id);
});

test("reports that expire unsent make way for new ones, and the stream goes on", async () => {
  const { hq, bravo, time } = net(MIB);
  bravo.powerOff();
  for (let round = 0; round < 4; round++) {
    expect((await fill(hq, bravo, "position", { ttlMs: MINUTE })).ids.length).toBeGreaterThan(200);
    await time.runFor(2 * MINUTE);
  }
  const id = await hq.send(bravo, "the latest");
  bravo.powerOn();
  const consumer = bravo.consume();
  await hq.settled(id);
  expect(consumer.consumed()).toEqual(["the latest"]);
  await time.runFor(MINUTE);
  expect((await hq.call("info", {})).queues).toMatchObject({ outbox: 0, parcels: 0 });
});

test("thousands of expiries between passes leave the recipient's store nearly empty", async () => {
  const { hq, alpha, lan, time } = net(64 * MIB);
  alpha.maxStoreBytes = MIB;
  await alpha.powerCycle();
  const consumer = alpha.consume({ window: 1024 });
  for (let round = 0; round < 4; round++) {
    lan.cut();
    for (let count = 0; count < 1600; count++) await hq.send(alpha, "p", count % 2 ? { ttlMs: SECOND } : {});
    await time.runFor(5 * SECOND);
    lan.mend();
    await time.runFor(HOUR);
  }
  await hq.settled(await hq.send(alpha, "last"));
  expect(consumer.applied).toHaveLength(4 * 800 + 1);
  expect((await alpha.call("info", {})).store.usedBytes).toBeLessThan(0.15 * MIB);
});

test("a long replay lets other topics through, and its own topic's live traffic follows it", async () => {
  const { hq, alpha, bravo, time } = net(64 * MIB);
  alpha.consume({ window: 1024 });
  const consumer = bravo.consume({ window: 1024 });
  const history = Array.from({ length: 2600 }, (_, at) => `${at % 10}`);
  for (const body of history) await hq.send(alpha, body, { retain: true, ttlMs: 2 ** 40 });
  await time.runFor(HOUR);
  await hq.powerCycle();
  const answers: string[] = [];
  const send = (topic: string) => ({
    to: ["bravo"],
    topic,
    body: { format: "text", bytes: Buffer.from("live") } as const,
  });
  hq.connect().request("replay", { topic: "orders", to: ["bravo"], anyRecipient: true }, () => answers.push("replay"));
  hq.connect().request("send", send("orders"), () => answers.push("same topic"));
  hq.connect().request("send", send("other"), () => answers.push("other topic"));
  await time.runUntil(() => consumer.applied.length > history.length);
  expect(answers).toEqual(["other topic", "replay", "same topic"]);
  expect(consumer.consumed()).toEqual([...history, "live"]);
});

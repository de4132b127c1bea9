import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, SeededRandom, simulate, type Station } from "../../../src/sim/index.js";

const MIB = 2 ** 20;
const noise = (bytes: number) => new SeededRandom(1).bytes(Math.floor(bytes));
const net = (maxStoreBytes: number) => simulate(["hq", "alpha", "bravo"], { ip: {}, maxStoreBytes });

/** Sends until the store refuses, and gives the ids and the refusal. */
async function fill(from: Station, ...args: Parameters<Station["send"]>) {
  const ids: string[] = [];
  for (;;) {
    const result = await from.send(...args).catch((error) => error);
    if (typeof result !== "string") return { ids, refusal: result };
    ids.push(result);
  }
}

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

test("a backlog for an absent station leaves room for the others", async () => {
  const { hq, alpha, bravo } = net(MIB);
  bravo.powerOff();
  alpha.consume();
  const { refusal } = await fill(hq, bravo, "report");
  expect(refusal).toMatchObject({ code: "store_full", message: expect.stringContaining("bravo") });
  expect((await hq.settled(await hq.send(alpha, noise(5000)))).recipients[0]!.status).toBe("pass");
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

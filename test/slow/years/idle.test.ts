import { expect, test } from "vitest";
import { bodyOf, DAY, HOUR, MINUTE, SeededRandom, simulate } from "../../../src/sim/index.js";

type Net = ReturnType<typeof slowNet>;
const slowNet = () => simulate(["hq", "alpha"], { radio: { settings: { bitRate: 1200 } } });

const WAITING: Record<string, (net: Net, at: number) => Promise<unknown>> = {
  "runs of one topic": async ({ hq, alpha }) => {
    await hq.send(alpha, "report");
    await hq.powerCycle();
  },
  topics: ({ hq, alpha }, at) => hq.send(alpha, "report", { topic: `t${at}` }),
  "topics that a full inbox refuses": async ({ hq, alpha }, at) => {
    alpha.maxStoreBytes = 2 ** 16;
    if (at === 0) await alpha.powerCycle();
    await hq.send(alpha, new SeededRandom(at).bytes(200), { topic: `t${at}` });
  },
  "minutes behind a large refused message": async ({ hq, alpha }, at) => {
    if (at > 0) return;
    alpha.maxStoreBytes = 2 ** 17;
    await alpha.powerCycle();
    for (const seed of [1, 2]) await hq.send(alpha, new SeededRandom(seed).bytes(30_000));
  },
  "listeners that nobody has": ({ hq }, at) =>
    hq.call("emit", { source: "s", type: "t", to: `n${at}`, body: bodyOf("x") }),
};

test.each(Object.keys(WAITING))("an idle channel stays under a hundredth busy with 100 waiting %s", async (kind) => {
  const net = slowNet();
  const { hq, alpha, air, time } = net;
  for (let at = 0; at < 100; at++) {
    await WAITING[kind](net, at);
    await time.runFor(MINUTE);
  }
  await time.runFor(HOUR);
  const before = air.total().airtimeMs;
  for (const station of [hq, alpha]) await station.powerCycle();
  await time.runFor(DAY);
  expect((air.total().airtimeMs - before) / DAY).toBeLessThan(0.01);
});

test("a recipient that was wiped gets all of many waiting streams again", async () => {
  const { hq, alpha, time } = slowNet();
  for (let at = 0; at < 40; at++) {
    await hq.send(alpha, `${at}`);
    await hq.send(alpha, "other", { topic: `t${at}` });
    await time.runFor(MINUTE);
    await hq.powerCycle();
  }
  await time.runFor(DAY);
  alpha.wipe();
  await time.runFor(HOUR);
  expect((await alpha.call("info", {})).queues.inbox).toBe(80);
  const consumer = alpha.consume();
  await time.runFor(MINUTE);
  expect(consumer.consumed()).toEqual(Array.from({ length: 40 }, (_, at) => `${at}`));
});

test("eight senders with waiting topics leave an idle channel as quiet as one does", async () => {
  const { world, air, time } = simulate(["hq", ..."abcdefgh"], { radio: { settings: { bitRate: 1200 } } });
  const [hq, ...senders] = world.stations.values();
  for (let at = 0; at < 10; at++) {
    for (const sender of senders) await sender.send(hq, "report", { topic: `t${at}` });
    await time.runFor(5 * MINUTE);
  }
  await time.runFor(3 * HOUR);
  const before = air.total().airtimeMs;
  await time.runFor(DAY / 2);
  expect((air.total().airtimeMs - before) / (DAY / 2)).toBeLessThan(0.01);
});

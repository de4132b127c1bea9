import { expect, test } from "vitest";
import { HOUR, MINUTE, TOPIC, type Station } from "../../../src/sim/index.js";
import { netOf } from "../../rigs/sim/members.js";
import { carryStick } from "../../rigs/sim/courier.js";

const RETAIN = { retain: true };
const net = () => netOf(["hq", "alpha", "bravo"], { on: "lan", groups: { coy: ["alpha"], guns: ["bravo"] } });

async function replay(hq: Station, to: string[], more = {}) {
  const { count } = await hq.call("replay", { topic: TOPIC, to, ...more });
  await hq.time.runFor(MINUTE);
  return count;
}

async function wipe(hq: Station, station: Station) {
  const watcher = hq.watch();
  station.wipe();
  await hq.time.runUntil(() => watcher.resets.includes(station.name));
}

test("replay gives each station only what named it, or a group that it is in", async () => {
  const { hq, alpha, bravo, time } = await net();
  const [atAlpha, atBravo] = [alpha.consume(), bravo.consume()];
  for (const to of [["alpha"], ["bravo"], ["coy"], ["guns"], ["all"], ["guns", "ALPHA"]])
    await hq.send(to, `${to}`, RETAIN);
  await time.runFor(MINUTE);
  const had = [atAlpha.consumed(), atBravo.consumed()];
  expect(await replay(hq, ["all"])).toBe(0);
  for (const station of [alpha, bravo]) await wipe(hq, station);
  expect(await replay(hq, ["all"])).toBe(8);
  expect([atAlpha.consumed().slice(4), atBravo.consumed().slice(4)]).toEqual(had);
});

test("what anyRecipient once sent to a station is not sent there by a later replay", async () => {
  const { hq, alpha, bravo } = await net();
  const consumer = alpha.consume();
  await hq.send(bravo, "private", RETAIN);
  expect(await replay(hq, ["alpha"], { anyRecipient: true })).toBe(1);
  await wipe(hq, alpha);
  expect(await replay(hq, ["alpha"])).toBe(0);
  expect(consumer.consumed()).toEqual(["private"]);
});

test("a newcomer gets no retained message whose lifetime has passed, unless it holds on expiry", async () => {
  const { hq, alpha, world, time, amend } = await net();
  alpha.consume();
  await hq.send("coy", "cross now", { retain: true, ttlMs: MINUTE });
  await hq.send("coy", "schema", { retain: true, ttlMs: MINUTE, holdOnExpiry: true });
  await hq.send("coy", "standing order", { retain: true, ttlMs: 10 * HOUR });
  const lastCall = await hq.send("coy", "until noon", { retain: true, ttlMs: 2 * HOUR });
  await time.runFor(HOUR);
  // Nothing else is written in that hour, and the power cut must not give it back.
  await hq.powerCycle();
  const fills = await amend(hq, { add: ["charlie"], groups: { coy: ["alpha", "charlie"] } });
  const charlie = world.add("charlie", fills.get("charlie")!);
  await time.runFor(1.1 * HOUR);
  expect(await hq.statusOf(lastCall, charlie)).toMatchObject({ status: "fail", cause: "expired" });
  const { messages } = await hq.call("outbox", { to: "charlie" });
  expect(messages.map(({ bytes }) => bytes)).toEqual(
    ["schema", "standing order", "until noon"].map(({ length }) => length),
  );
  charlie.powerOn();
  const consumer = charlie.consume();
  await hq.call("resend", { id: messages[0].id });
  await time.runFor(10 * MINUTE);
  expect(await replay(hq, ["charlie"], { anyRecipient: true })).toBe(0);
  expect(consumer.consumed()).toEqual(["schema", "standing order"]);
});

test("a replay straight after a swap gives the new box what the old one had passed", async () => {
  const { hq, alpha, world, time, amend } = await net();
  alpha.consume();
  await hq.settled(await hq.send(alpha, "schema", RETAIN));
  alpha.powerOff();
  const spare = world.add("alpha", (await amend(hq, { replace: ["alpha"] })).get("alpha")!);
  expect(await replay(hq, ["alpha"])).toBe(1);
  spare.powerOn();
  const consumer = spare.consume();
  await time.runFor(HOUR);
  expect(consumer.consumed()).toEqual(["schema"]);
});

test("a pass that the new store reported before its reset was confirmed is not replayed", async () => {
  const { hq, alpha, lan, time } = await net();
  alpha.consume();
  await hq.settled(await hq.send(alpha, "before", RETAIN));
  const watcher = hq.watch();
  lan.cut();
  alpha.wipe();
  const id = await hq.send(alpha, "after", RETAIN);
  for (const [from, to] of [
    [hq, alpha],
    [alpha, hq],
  ]) {
    await time.runFor(MINUTE);
    carryStick(from, (records) => to.connection.request("import", { records }));
  }
  await hq.settled(id);
  expect(watcher.resets).toEqual([]);
  lan.mend();
  await hq.send(alpha, "prompts the question");
  await time.runUntil(() => watcher.resets.includes("alpha"));
  expect(await replay(hq, ["alpha"])).toBe(1);
});

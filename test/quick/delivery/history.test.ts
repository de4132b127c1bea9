import { expect, test } from "vitest";
import { HOUR, MINUTE, type Station } from "../../../src/sim/index.js";
import { carryStick } from "../../rigs/sim/courier.js";
import { net, replay } from "../../rigs/sim/history.js";

const RETAIN = { retain: true };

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

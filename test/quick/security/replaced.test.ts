import { expect, test } from "vitest";
import { HOUR, MINUTE } from "../../../src/sim/index.js";
import { Eavesdropper } from "../../rigs/sim/eavesdropper.js";
import { expectPass, MEDIA, netOf, spread, versionsOf } from "../../rigs/sim/members.js";

const REPLACEMENT = { replace: ["alpha"] };

test.each(MEDIA)("on the %s, a new box gets the pending messages in order, and the old one nothing", async (on) => {
  const { hq, alpha: old, medium, time, world, amend } = await netOf(["hq", "bravo", "alpha"], { on });
  const atHq = hq.consume();
  const atOld = old.consume({ decide: ({ text }) => (text === "passed" ? "pass" : "hold") });
  await expectPass(hq, await hq.send(old, "passed"));
  const ids = [await hq.send(old, "held")];
  await time.runFor(MINUTE);
  old.powerOff();
  ids.push(await hq.send(old, "sealed for the old box"));
  await time.runFor(MINUTE);

  const fills = await amend(hq, REPLACEMENT);
  await spread(hq, world.station("bravo"));
  const spy = new Eavesdropper(old.fill, medium);
  ids.push(await hq.send("alpha", "after the swap"));
  const box = world.add("alpha", fills.get("alpha")!);
  const clerk = box.consume();
  atOld.decide = () => "pass";
  for (const station of [old, box]) station.powerOn();
  await old.send(hq, "from the old box");

  for (const id of ids) await expectPass(hq, id);
  await expectPass(box, await box.send(hq, "from the new box"));
  expect(clerk.consumed()).toEqual(["held", "sealed for the old box", "after the swap"]);
  expect(atOld.consumed()).toEqual(["passed", "held"]);
  expect(atHq.consumed()).toEqual(["from the new box"]);
  expect(["sealed for the old", "after the swap", hq.fill.netKey].filter((secret) => spy.finds(secret))).toEqual([]);
  expect(versionsOf(old)).toEqual([1]);
});

test("what a relay held for the old box reaches the new one", async () => {
  const { hq, relay, alpha, medium, time, world, amend } = await netOf(["hq", "relay", "alpha"], { chain: true });
  alpha.powerOff();
  const ids = [await hq.send(alpha, "first"), await hq.send(alpha, "second")];
  await time.runFor(5 * MINUTE);
  expect((await relay.call("info", {})).queues.relayed).toBeGreaterThan(0);

  const box = world.add("alpha", (await amend(hq, REPLACEMENT)).get("alpha")!);
  medium.setRange([
    [hq, relay],
    [relay, box],
  ]);
  const clerk = box.consume();
  box.powerOn();
  for (const id of ids) await expectPass(hq, id);
  expect(clerk.consumed()).toEqual(["first", "second"]);
});

test("a message that the old box may have acted on is marked as redelivered at the new one", async () => {
  const { hq, alpha, time, world, amend } = await netOf(["hq", "alpha"]);
  const atOld = alpha.consume({ decide: () => "hold" });
  const id = await hq.send(alpha, "fire mission");
  await time.runFor(MINUTE);
  expect(atOld.seen).toHaveLength(1);
  alpha.powerOff();

  const box = world.add("alpha", (await amend(hq, REPLACEMENT)).get("alpha")!);
  const clerk = box.consume();
  box.powerOn();
  await expectPass(hq, id);
  expect(clerk.seen).toMatchObject([{ id, redelivered: true }]);
});

// A pair at rest is allowed a thousandth of the channel.
test("an old box that is left on costs the net little airtime", async () => {
  const { hq, medium, time, world, amend } = await netOf(["hq", "alpha"]);
  await world.station("alpha").send(hq, "anyone there?");
  world.add("alpha", (await amend(hq, REPLACEMENT)).get("alpha")!).powerOn();
  await time.runFor(10 * MINUTE);
  const { counters } = medium.port(hq);
  const beforeMs = counters.airtimeMs;
  await time.runFor(2 * HOUR);
  expect((counters.airtimeMs - beforeMs) / (2 * HOUR)).toBeLessThan(0.001);
});

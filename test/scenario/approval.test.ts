import { expect, test } from "vitest";
import { checkUnapproved } from "../../src/cli/doctor/station-checks.js";
import { wilcoAt } from "../../src/cli/doctor/finding.js";
import { HOUR, MINUTE } from "../../src/sim/index.js";
import { command, listen, texts } from "../events/scout.js";
import { netOf } from "../security/net.js";

/** Bravo's messages and an event wait at hq when its box is shut out. */
async function shutOut(kind: "remove" | "replace") {
  const sim = await netOf(["hq", "alpha", "bravo"], { on: "lan" });
  const { hq, alpha, bravo, time, amend } = sim;
  (await listen(hq)).close();
  const ids = [
    await bravo.send(hq, "one"),
    await bravo.send(hq, "two"),
    await bravo.send(hq, "loose", { ordered: false }),
  ];
  await command(bravo, "stop");
  await alpha.send(hq, "friendly");
  await time.runFor(MINUTE);
  bravo.powerOff();
  const fills = await amend(hq, { [kind]: ["bravo"] });
  await hq.powerCycle();
  const [consumer, scout] = [hq.consume(), await listen(hq)];
  await time.runFor(HOUR);
  const doctor = async () => checkUnapproved((await hq.call("info", {})).queues, wilcoAt(undefined));
  return { ...sim, ids, fills, consumer, scout, doctor };
}

test.each(["remove", "replace"] as const)("after a %s, the old box's messages wait for approval", async (kind) => {
  const { hq, time, ids, consumer, scout, doctor } = await shutOut(kind);
  expect([consumer.consumed(), texts(scout)]).toEqual([["friendly"], []]);
  const held = { from: "bravo", state: "held", reason: expect.stringContaining("approve or discard") };
  expect((await hq.call("inbox", {})).messages).toMatchObject([held, held, held, held]);
  expect(await doctor()).toMatchObject([{ level: "fault", text: expect.stringContaining("4 messages") }]);

  expect(await hq.call("approve", { id: ids[0] })).toEqual({ count: 1 });
  await time.runFor(MINUTE);
  expect(consumer.consumed()).toEqual(["friendly", "one"]);
  expect(await hq.call("approve", { from: "Bravo" })).toEqual({ count: 3 });
  await time.runFor(MINUTE);
  expect([consumer.consumed().slice(2).sort(), texts(scout)]).toEqual([["loose", "two"], ["stop"]]);
  expect(await doctor()).toEqual([]);
});

test("discarding a station's messages drops only those that need approval", async () => {
  const { hq, world, time, fills, consumer, doctor } = await shutOut("replace");
  const spare = world.add("bravo", fills.get("bravo")!);
  spare.powerOn();
  await spare.settled(await spare.send(hq, "new box"));
  await spare.send(hq, "waits", { topic: "other" });
  await time.runFor(MINUTE);
  await expect(hq.call("discard", { from: "nobody" })).rejects.toMatchObject({ code: "unknown_station" });
  expect(await hq.call("discard", { from: "bravo" })).toEqual({ count: 4 });
  expect((await hq.call("inbox", {})).messages).toMatchObject([{ topic: "other", state: "waiting" }]);
  expect([consumer.consumed(), await doctor()]).toEqual([["friendly", "new box"], []]);
});

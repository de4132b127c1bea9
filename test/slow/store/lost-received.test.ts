import { expect, test } from "vitest";
import { HOUR, MINUTE, simulate } from "../../../src/sim/index.js";
import { recoverWithout } from "../../rigs/sim/remains.js";
import { PREFIXES } from "../../rigs/sim/prefixes.js";

test("a wiped recipient gets the messages that it had stored, though new ones never stop coming", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
  await hq.send(alpha, "first");
  await time.runFor(MINUTE);
  alpha.wipe();
  const clerk = alpha.consume();
  for (let n = 0; n < 120; n++) {
    await hq.send(alpha, "next");
    await time.runFor(500);
  }
  expect(clerk.consumed().slice(0, 2)).toEqual(["first", "next"]);
});

test.for([
  ["at once", 0],
  ["by a sender that was off for hours", 5 * HOUR],
] as const)("a message whose pass was lost, and that is sent again %s, says redelivered", async ([, offMs]) => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
  await time.runFor(MINUTE);
  const clerk = alpha.consume();
  const id = await hq.send(alpha, "once");
  // The sender hears no acknowledgement, so it keeps its parcel.
  await time.runAtMost(MINUTE, () => [...alpha.store.snapshot().keys()].some((key) => key[0] === PREFIXES.ids));
  hq.powerOff();
  await time.runFor(100);
  expect(clerk.consumed()).toEqual(["once"]);
  recoverWithout(alpha, (key) => key[0] === PREFIXES.ids || key[0] === PREFIXES.inStreams);
  await time.runFor(offMs);
  hq.powerOn();
  await hq.settled(id);
  await time.runFor(MINUTE);
  await hq.settled(await hq.send(alpha, "new"));
  expect(clerk.applied.map(({ text, redelivered }) => [text, redelivered])).toEqual([
    ["once", false],
    ["once", true],
    ["new", false],
  ]);
});

test("a message whose pass was lost says redelivered when a recording of its frame brings it again", async () => {
  const { hq, alpha, lan, time } = simulate(["hq", "alpha"], { ip: {} });
  await time.runFor(MINUTE);
  const clerk = alpha.consume();
  const recorded: Uint8Array[] = [];
  const stop = lan.capture(({ from, bytes }) => from === "hq" && recorded.push(bytes));
  await hq.settled(await hq.send(alpha, "once"));
  stop();
  recoverWithout(alpha, (key) => key[0] === PREFIXES.ids || key[0] === PREFIXES.inStreams);
  await hq.powerCycle();
  await hq.settled(await hq.send(alpha, "new"));
  await time.runFor(MINUTE);
  for (const bytes of recorded) lan.inject(alpha, bytes);
  await time.runFor(MINUTE);
  expect(clerk.applied.at(-1)).toMatchObject({ text: "once", redelivered: true });
});

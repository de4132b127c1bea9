import { expect, test } from "vitest";
import { MINUTE, SECOND, simulate, type Station } from "../../../src/sim/index.js";

const ttlMs = 10 * MINUTE;

/** A message with a lifetime stands rejected, and its sender has a twin that is switched off. */
async function rejected(seed: number, holdOnExpiry: boolean) {
  const sim = simulate(["hq", "alpha"], { ip: {}, seed });
  const clerk = sim.alpha.consume({ decide: () => ({ fail: "not now" }) });
  const id = await sim.hq.send(sim.alpha, "move out", { ttlMs, holdOnExpiry });
  await sim.hq.settled(id);
  clerk.stop();
  return { ...sim, id, twin: sim.hq.clone() };
}

function swap(off: Station, on: Station): void {
  off.powerOff();
  on.powerOn();
}

// Which of the two copies has the higher attempt depends on the seed.
const cases = [1, 2, 3, 4].flatMap((seed) => [false, true].map((hold) => ({ seed, hold })));

test.each(cases)("a resend outlives the lifetime of its twin's: %j", async ({ seed, hold }) => {
  const { hq, twin, alpha, time, id } = await rejected(seed, hold);
  await hq.call("resend", { id });
  await time.runFor(8 * MINUTE);
  swap(hq, twin);
  await twin.call("resend", { id });
  await time.runFor(3 * MINUTE);
  const clerk = alpha.consume();
  expect((await twin.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
  expect(clerk.consumed()).toEqual(["move out"]);
});

test.each(cases)("a resend counts although its twin's has already expired: %j", async ({ seed, hold }) => {
  const { hq, twin, alpha, time, id } = await rejected(seed, hold);
  await hq.call("resend", { id });
  await time.runFor(ttlMs + MINUTE);
  swap(hq, twin);
  alpha.consume();
  await twin.call("resend", { id });
  expect((await twin.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
});

test.each([false, true])("a resend that ran out while its sender was off stays expired, hold %j", async (hold) => {
  const { hq, alpha, time, id } = await rejected(1, hold);
  await hq.call("resend", { id });
  await time.runFor(SECOND);
  hq.powerOff();
  await time.runFor(ttlMs + MINUTE);
  const clerk = alpha.consume();
  await time.runFor(SECOND);
  hq.powerOn();
  expect((await hq.settled(id, MINUTE)).recipients).toMatchObject([{ cause: "expired" }]);
  expect(clerk.consumed()).toEqual([]);
});

test("a restored recipient marks a message that it had rejected, when it comes at a new place", async () => {
  const { hq, alpha, time, id } = await rejected(1, false);
  const image = alpha.backup();
  await hq.call("resend", { id });
  await time.runFor(ttlMs + MINUTE);
  alpha.restore(image);
  await hq.powerCycle();
  const marks: boolean[] = [];
  alpha.consume({ decide: ({ redelivered }) => (marks.push(redelivered), "pass") });
  await hq.call("resend", { id });
  expect((await hq.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
  expect(marks).toEqual([true]);
});

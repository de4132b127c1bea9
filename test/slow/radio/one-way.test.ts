import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, simulate, type SimulationOptions } from "../../../src/sim/index.js";

/** The unit hears hq and is not heard, with a message or a receipt to deliver. */
async function unheard(owes: "message" | "receipt", forMs: number, options: SimulationOptions = {}) {
  const sim = simulate(["hq", "unit", "other"], options);
  const { hq, unit, time } = sim;
  const medium = options.ip ? sim.lan : sim.air;
  const clerk = hq.consume();
  unit.consume();
  await time.runFor(MINUTE);
  const mend = medium.dropWhen(({ from }) => from === "unit");
  await (owes === "message" ? unit.send(hq, "contact") : hq.send(unit, "report"));
  await time.runFor(forMs);
  const framesIn = async (ms: number) => {
    const before = medium.port(unit).counters.frames;
    await time.runFor(ms);
    return medium.port(unit).counters.frames - before;
  };
  return { ...sim, clerk, mend, framesIn };
}

// A question and a blind resend each five minutes, and its beacons. One that owes a receipt is also called, and answers.
test.each([
  ["message", 25],
  ["receipt", 55],
] as const)("with a %s to send, a station that is not heard comes down to %i frames an hour", async (owes, most) => {
  const { framesIn } = await unheard(owes, 12 * HOUR);
  expect((await framesIn(4 * HOUR)) / 4).toBeLessThan(most);
});

test("on IP it sends no more than to a station that is off", async () => {
  const { hq, framesIn } = await unheard("message", 10 * MINUTE, { ip: {} });
  const frames = await framesIn(10 * MINUTE);
  await hq.powerOff();
  expect(frames).toBeLessThan(1.2 * (await framesIn(10 * MINUTE)));
});

test("once it can be heard, its next question ends the wait", async () => {
  const { clerk, mend, time } = await unheard("message", 6 * HOUR);
  mend();
  expect(await time.runAtMost(6.5 * MINUTE, () => clerk.applied.length > 0)).toBe(true);
});

test("or a new call to it does, at once", async () => {
  const { hq, unit, clerk, mend, time } = await unheard("message", 6 * HOUR);
  mend();
  await hq.send(unit, "radio check");
  expect(await time.runAtMost(10 * SECOND, () => clerk.applied.length > 0)).toBe(true);
});

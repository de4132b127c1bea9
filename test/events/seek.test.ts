import { expect, test } from "vitest";
import { MINUTE, simulate } from "../../src/sim/index.js";
import { Roamer } from "./roamer.js";

test("a listener whose claim was lost is found, although it was sought before", async () => {
  const { world, time, lan, a, b } = simulate(["a", "b"], { ip: {} });
  const random = world.random.fork("story");
  const source = new Roamer("boss", world, a, random);
  source.emit("sentinel");
  await time.runFor(MINUTE);
  lan.partition([b]);
  const listener = new Roamer("sentinel", world, b, random);
  await time.runFor(MINUTE);
  lan.mend();
  await time.runFor(10 * MINUTE);
  expect(listener.sightings.map(({ text }) => text)).toEqual(["boss 1"]);
});

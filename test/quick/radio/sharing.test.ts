import { expect, test } from "vitest";
import { MINUTE, SECOND, SeededRandom, simulate } from "../../../src/sim/index.js";
import { flashDelay } from "../../rigs/radio/shared-channel.js";

test.each([
  ["unit", 23],
  ["other", 26],
] as const)("a beacon does not take the gap from a flash message of %s", async (from, seed) => {
  expect(await flashDelay(from, 20_000 + 737 * seed, { seed })).toBeLessThan(12);
});

test.each(["kiss", "transparent"])(
  "%s recipients that cannot hear each other answer without colliding",
  async (profile) => {
    const { hq, a, b, c, air, time } = simulate(["hq", "a", "b", "c"], { radio: { profile } });
    air.setRange([
      [hq, a],
      [hq, b],
      [hq, c],
      [a, c],
    ]);
    for (const station of [a, b, c]) station.consume();
    await time.runFor(MINUTE);
    const before = air.total().collisions;
    const { recipients } = await hq.settled(await hq.send([a, b, c], new SeededRandom(1).bytes(30_000)));
    expect(recipients.map(({ status }) => status)).toEqual(["pass", "pass", "pass"]);
    expect(air.total().collisions).toBe(before);
  },
);

test("two senders that cannot hear each other both get their transfers through", async () => {
  const { hq, a, b, air, time } = simulate(["hq", "a", "b"]);
  air.setRange([
    [hq, a],
    [hq, b],
  ]);
  hq.consume();
  const random = new SeededRandom(1);
  await Promise.all([a, b].map(async (station) => station.settled(await station.send(hq, random.bytes(40_000)))));
  // The two bodies alone take 67 s.
  expect(time.nowMs()).toBeLessThan(200 * SECOND);
});

test("a station that is off hardly slows traffic to one that is on", async () => {
  const transferMs = async (backlogBytes: number) => {
    const { hq, on, off, time } = simulate(["hq", "on", "off"]);
    off.powerOff();
    on.consume();
    if (backlogBytes > 0) await hq.send([on, off], new SeededRandom(1).bytes(backlogBytes));
    await time.runFor(5 * MINUTE);
    await hq.settled(await hq.send(on, new SeededRandom(2).bytes(100_000)));
    return time.nowMs() - 5 * MINUTE;
  };
  expect(await transferMs(200_000)).toBeLessThan(1.1 * (await transferMs(0)));
});

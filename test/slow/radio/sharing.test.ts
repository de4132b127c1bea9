import { expect, test } from "vitest";
import { converge, flashDelay, saturate } from "../../rigs/radio/shared-channel.js";

test.each([
  [30, "kiss", 0.6, 20],
  [8, "transparent", 0.45, 8],
])("%i saturated %s stations share the channel", async (stations, profile, least, minutes) => {
  const { share, leastOfMean } = await saturate(stations, 1024, { radio: { profile } }, minutes);
  expect(share).toBeGreaterThan(least);
  expect(leastOfMean).toBeGreaterThan(0.3);
});

const TRANSPARENT = { profile: "transparent" };

test("four stations with no carrier sense that start together all get through", async () => {
  for (let seed = 1; seed <= 8; seed++) {
    expect(await converge({ seed, radio: { ...TRANSPARENT, bitErrorRate: 2e-5 } })).toBeLessThan(40);
  }
});

test.each([
  ["hq", 3],
  ["unit", 12],
  ["other", 12],
] as const)("a flash message from %s gets through a long transfer within %i s of channel time", async (from, limit) => {
  for (let seed = 1; seed <= 8; seed++) expect(await flashDelay(from, 1400 * seed, { seed })).toBeLessThan(limit);
});

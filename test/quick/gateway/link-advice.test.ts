import { expect, test } from "vitest";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { adviseLink } from "../../../src/config/link-advice.js";

test.each([
  ["kiss", 8900, 9600],
  ["kiss", 10_400, 9600],
  ["kiss", 2270, 2400],
  ["kiss", 283, 300],
  ["kiss", 6730, 6700],
  ["udp", 8930, 8900],
])("a %s link that is measured at %i bit/s is advised %i", (profile, bitRate, value) => {
  expect(adviseLink(resolveSettings(profile, {}), { bitRate } as never)).toMatchObject([{ setting: "bitRate", value }]);
});

test.each([
  ["transparent", "rig.leadMs", 250],
  ["ardop", "leaderMs", 500],
])("where rigctld keys the radio of a %s link, clipped bursts are blamed on %s", (profile, setting, value) => {
  const [lost, heard] = [20, 0].map((count) => ({ sent: 20, lost: count }));
  const frames = { short: lost, first: lost, middle: heard, last: heard };
  const advice = adviseLink(resolveSettings(profile, { rig: {} }), { frames } as never);
  expect(advice).toMatchObject([{ setting, value }]);
});

test("a link is not told to change a setting that it does not have", () => {
  const advice = adviseLink(resolveSettings("meshcore-eu869", {}), { bitRate: 1200 } as never);
  expect(advice).toEqual([{ why: expect.stringMatching(/^Frames arrived at 1200 bit\/s, .* reckoned at \d+\.$/) }]);
});

import { describe, expect, test } from "vitest";
import { HOUR } from "../../../src/sim/index.js";
import { CASES, race, randomLoads } from "../../rigs/radio/race.js";
import { noise } from "../../rigs/sim/noise.js";

const HF = { blockMs: 4800, keyUpMs: 4800 };

describe.each([
  ["75 bit/s, interleaved", { profile: "transparent", settings: { bitRate: 75, ...HF } }],
  ["300 bit/s, interleaved", { profile: "transparent", settings: { bitRate: 300, ...HF } }],
  ["300 bit/s KISS", { settings: { bitRate: 300, keyUpMs: 4800 } }],
  ["MTU 64", { settings: { mtu: 64 } }],
  ["MTU 64, transparent", { profile: "transparent", settings: { mtu: 64 } }],
])("at %s", (_, radio) => {
  const loads = [...randomLoads(CASES.burst, 1).slice(0, 10), { body: noise(5000) }];

  test.each([1, 3])("a clean channel to %i sees nothing sent twice", async (recipients) => {
    expect((await race(loads, recipients, { radio }, { restMs: 3 * HOUR })).repairs).toBe(0);
  });

  test("everything passes at 50% loss", async () => {
    expect((await race(loads, 2, { radio: { ...radio, loss: 0.5 } })).repairs).toBeGreaterThan(0);
  });
});

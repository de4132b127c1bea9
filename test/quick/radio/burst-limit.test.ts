import { expect, test } from "vitest";
import { HOUR, SECOND, simulate } from "../../../src/sim/index.js";
import { noise } from "../../rigs/sim/noise.js";

const maxBurstMs = 10 * SECOND;

test.each([
  ["a long key-up and tail", { settings: { keyUpMs: 1000, tailMs: 200 } }, false],
  ["an interleaver", { profile: "transparent", settings: { bitRate: 2400, blockMs: 4800 } }, false],
  ["a flash message that cuts in", { settings: {} }, true],
])("the transmitter is never keyed beyond maxBurstMs, with %s", async (_, radio, flash) => {
  const { hq, unit, air, time } = simulate(["hq", "unit"], {
    radio: { ...radio, settings: { ...radio.settings, maxBurstMs } },
  });
  unit.consume();
  const ids = [await hq.send(unit, noise(30_000))];
  let [airtimeMs, longestMs] = [0, 0];
  const watch = (): void => {
    longestMs = Math.max(longestMs, air.port(hq).counters.airtimeMs - airtimeMs);
    airtimeMs = air.port(hq).counters.airtimeMs;
    time.after(100, watch);
  };
  watch();
  await time.runFor(8 * SECOND);
  if (flash) ids.push(await hq.send(unit, noise(12_000), { precedence: "flash" }));
  for (const id of ids) await hq.settled(id, HOUR);
  expect(longestMs).toBeLessThanOrEqual(maxBurstMs);
});

test("a maxBurstMs that an acknowledgement would overrun is refused", () => {
  const radio = { profile: "transparent", settings: { bitRate: 75, maxBurstMs: 3000 } };
  expect(() => simulate(["hq", "unit"], { radio })).toThrow(/maxBurstMs must be at least/);
});

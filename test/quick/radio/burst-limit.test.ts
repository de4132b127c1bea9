import { expect, test } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { HOUR, SECOND, SeededRandom, simulate } from "../../../src/sim/index.js";

const noise = (bytes: number) => new SeededRandom(bytes).bytes(bytes);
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

test.each([{ baud: 9600 }, { keyUpMs: 300 }])(
  "a radio that is quicker than %o says leaves no idle spell",
  async (believed) => {
    const settings = { bitRate: 9600, keyUpMs: 100, mtu: 256, baud: 921_600 };
    const traits = traitsOf(resolveSettings("kiss", { ...settings, ...believed }));
    for (let seed = 1; seed <= 12; seed++) {
      const { hq, alpha, air, time, world } = simulate(["hq", "alpha"], { seed, radio: { settings } });
      for (const station of [hq, alpha]) air.port(station).report({ kind: "up", traits });
      alpha.consume();
      await time.runFor(3000);
      const sentAtMs: number[] = [];
      air.capture(({ atMs }) => sentAtMs.push(atMs));
      await hq.settled(await hq.send(alpha, world.random.bytes(20_000)));
      expect(Math.max(...sentAtMs.slice(1).map((atMs, index) => atMs - sentAtMs[index])), `seed ${seed}`).toBeLessThan(
        3000,
      );
    }
  },
);

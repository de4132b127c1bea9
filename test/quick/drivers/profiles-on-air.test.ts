import { expect, test } from "vitest";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { HOUR, SeededRandom } from "../../../src/sim/index.js";
import { World } from "../../../src/sim/world.js";

test.each([
  ["vhf-rts", 6000],
  ["hf-110-short", 6000],
  ["hf-110-long", 30_000],
])("on %s the engine delivers, in bursts within a key-down limit of %i ms", async (profile, maxKeyDownMs) => {
  const world = new World(["hq", "unit"], {});
  const air = world.addRadio("air", ["hq", "unit"], resolveSettings(profile, { maxKeyDownMs }), {});
  world.powerOn();
  const [hq, unit] = [world.stations.get("hq")!, world.stations.get("unit")!];
  unit.consume();
  let [airtimeMs, longestMs] = [0, 0];
  const watch = () => {
    longestMs = Math.max(longestMs, air.port(hq).counters.airtimeMs - airtimeMs);
    airtimeMs = air.port(hq).counters.airtimeMs;
    world.time.after(100, watch);
  };
  watch();
  const { recipients } = await hq.settled(await hq.send(unit, new SeededRandom(1).bytes(8000)), HOUR);
  expect(recipients).toMatchObject([{ status: "pass" }]);
  expect(longestMs).toBeGreaterThan(maxKeyDownMs / 2);
  expect(longestMs).toBeLessThanOrEqual(maxKeyDownMs);
});

test.each([
  ["4PSK.500.100", 128],
  ["4PSK.2000.100", 512],
])("in ARDOP's %s, a long message arrives at over four fifths of the modem's own rate", async (mode, blockBytes) => {
  const world = new World(["hq", "unit"], {});
  const air = world.addRadio("air", ["hq", "unit"], resolveSettings("ardop", { mode }), {});
  world.powerOn();
  const [hq, unit] = [world.station("hq"), world.station("unit")];
  const consumer = unit.consume();
  await world.time.runFor(HOUR);
  const sentAtMs = world.time.nowMs();
  await hq.send(unit, new SeededRandom(1).bytes(8000));
  await world.time.runUntil(() => consumer.seen.length > 0);
  const blocks = (world.time.nowMs() - sentAtMs) / air.traits.blockMs;
  expect(8000 / (blocks * blockBytes)).toBeGreaterThan(0.8);
});

import { expect, test } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { inheritedKeys } from "../../../src/engine/link/radio/ledgers.js";
import { Transmitter } from "../../../src/engine/link/radio/transmitter.js";
import { channelOf } from "../../../src/engine/neighbours/channel.js";
import { HOUR, MINUTE, SECOND, SeededRandom, simulate, World } from "../../../src/sim/index.js";

const dutyCycle = { percent: 1 };
const BUDGET_MS = 36 * SECOND;

/** HDLC: a flag, the frame and its checksum with a 0 after every five 1s, and a flag. */
function hdlcBits(frame: Uint8Array) {
  const bits = [...frame, 0xff, 0xff].map((byte) => [...byte.toString(2).padStart(8, "0")].reverse().join("")).join("");
  return 16 + bits.replaceAll("11111", "111110").length;
}

test("a KISS modem that stuffs bits, adds its tail and keys up for every frame stays within the limit", async () => {
  const settings = { bitRate: 1200, mtu: 256, keyUpMs: 295, dutyCycle };
  const { hq, unit, air, time } = simulate(["hq", "unit"], { radio: { settings } });
  const sent: { atMs: number; ms: number }[] = [];
  air.capture(({ from, atMs, bytes }) => {
    if (from === "hq") sent.push({ atMs, ms: 300 + hdlcBits(bytes) / 1.2 + 100 });
  });
  unit.consume();
  await hq.send(unit, new SeededRandom(1).bytes(20_000));
  await time.runFor(4 * HOUR);
  const hours = sent.map(({ atMs: fromMs }) =>
    sent.filter(({ atMs }) => atMs >= fromMs && atMs < fromMs + HOUR).reduce((sum, { ms }) => sum + ms, 0),
  );
  expect(Math.max(...hours)).toBeLessThanOrEqual(BUDGET_MS);
  expect(Math.max(...hours)).toBeGreaterThan(0.9 * BUDGET_MS);
});

test.each([
  ["with the first", 0, 1],
  ["in good time", 500, 1],
  ["as the radio runs dry", 1300, 2],
])(
  "a frame given to a transparent radio %s is charged for its key-up only if it may need one",
  (_when, atMs, keyUps) => {
    const traits = traitsOf(resolveSettings("vhf-rts", { leadInBytes: 0, dutyCycle }));
    const timers = { nowMs: 0 };
    let spentMs = 0;
    const duty = { spend: (ms: number) => (spentMs += ms) };
    const transmitter = new Transmitter({ timers, channel: channelOf(traits) } as never, duty as never);
    // 120 bytes with framing, so 1 s each.
    transmitter["book"](120 - traits.framingBytes);
    timers.nowMs = atMs;
    transmitter["book"](120 - traits.framingBytes);
    expect(spentMs).toBeCloseTo(2000 + keyUps * (300 + 50 + 20));
  },
);

test("a budget that no KISS frame is sure to fit in is refused", () => {
  const settings = { mtu: 64, dutyCycle: { percent: 1, windowMs: 80 * SECOND } };
  expect(() => resolveSettings("kiss", settings)).toThrow("allows 800 ms on air in a window, and a frame of 64 bytes");
});

test.each(["rnode-eu868", "rnode-eu869", "kiss"])(
  "an idle %s link beacons without writing, and a power cut forgets none of that airtime",
  async (profile) => {
    const settings = resolveSettings(profile, profile === "kiss" ? { dutyCycle } : {});
    const world = new World(["hq", "unit"], {});
    const [hq, time] = [world.stations.get("hq")!, world.time];
    const air = world.addRadio("vhf", ["hq", "unit"], settings, {});
    world.powerOn();
    const leftMs = async () => (await hq.call("info", {})).links[0]!.airtimeLeftMs!;
    await time.runFor(24 * HOUR);
    const beacons = air.port(hq).counters.frames;
    hq.cutPowerAt("before-commit");
    await time.runFor(24 * HOUR);
    expect(hq.powered).toBe(true);
    expect(air.port(hq).counters.frames).toBeGreaterThan(beacons + 4);
    hq.disarm();

    const frames = air.port(hq).counters.frames;
    while (air.port(hq).counters.frames === frames) await time.runFor(MINUTE);
    const beforeMs = await leftMs();
    await hq.call("emcon", { on: true });
    await hq.powerCycle();
    await time.runFor(55 * MINUTE);
    expect(await leftMs()).toBeLessThanOrEqual(beforeMs);
    await time.runFor(15 * MINUTE);
    expect(await leftMs()).toBe(air.traits.dutyCycle!.share * HOUR);
  },
);

test.each([
  ["a new name", "b@X", ["b"], ["a@X"], ["a@X"]],
  ["a new address", "a@Y", ["a"], ["a@X"], ["a@X"]],
  ["a new name and address", "b@Y", ["b"], ["a@X"], ["a@X"]],
  ["names swapped", "a@Y", ["a", "b"], ["a@X", "b@Y"], ["a@X", "b@Y"]],
  ["a ledger with no address", "a@X", ["a", "b"], ["a", "b"], ["a"]],
  ["another radio", "a@X", ["a", "b"], ["a@X", "b@Y"], []],
  ["another radio that was renamed", "a@X", ["a", "c"], ["b@Y", "c@Y"], []],
])("which ledgers count, with %s", (_case, own, links, stored, counted) => {
  expect(inheritedKeys(stored, own, links)).toEqual(counted);
});

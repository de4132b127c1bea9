import { expect, test } from "vitest";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { Ages } from "../../../src/planner/ages.js";
import { MINUTE, SECOND, World } from "../../../src/sim/index.js";
import { pictureAt, report, valuesAt } from "../../rigs/sim/picture.js";
import { Feeds } from "./scenes.js";

/** A hub with 48 stations around it on IP, and a radio on which only `middle` hears both the hub and `far`. */
function startLargeNet() {
  const wired = Array.from({ length: 48 }, (_, at) => `w${at}`);
  const world = new World([...wired, "hub", "middle", "far"], { seed: 1, checksInvariants: false });
  const lan = world.addIp("lan", [...wired, "hub"], resolveSettings("udp", {}), {});
  lan.setRange(wired.map((name) => [name, "hub"]));
  const air = world.addRadio("air", ["hub", "middle", "far"], resolveSettings("kiss", { bitRate: 9600, mtu: 500 }), {});
  air.setRange([
    ["hub", "middle"],
    ["middle", "far"],
  ]);
  world.powerOn();
  const feeds = new Feeds(world);
  const oldestMs = () => Math.max(...wired.map((name) => world.time.nowMs() - feeds.heldFromMs("far", name)));
  return { world, air, feeds, oldestMs, wired: wired.map((name) => world.station(name)) };
}

test("a leaf that hears no bridge gets a large picture, though neither it nor its relay reports", async () => {
  const { world, feeds, wired } = startLargeNet();
  feeds.emit(world.station("hub"));
  for (const station of wired) feeds.repeat(station, 30 * SECOND);
  await world.time.runFor(5 * MINUTE);
  const ages = new Ages();
  for (let sample = 0; sample < 18; sample++) {
    for (const { name } of wired) ages.add(world.time.nowMs() - Math.max(feeds.heldFromMs("far", name), 0), 1);
    await world.time.runFor(10 * SECOND);
  }
  // A report is asked for when it is nearly two periods old.
  expect(ages.summary()!.meanMs).toBeLessThan(45 * SECOND);
  expect(ages.summary()!.p95Ms).toBeLessThan(100 * SECOND);
});

test("a leaf under radio silence cannot ask, and still gets a large picture", async () => {
  const { world, feeds, oldestMs, wired } = startLargeNet();
  feeds.emit(world.station("hub"));
  for (const station of wired) feeds.repeat(station, 30 * SECOND);
  await world.time.runFor(3 * MINUTE);
  await world.station("far").call("emcon", { on: true, announce: true });
  await world.time.runFor(4 * MINUTE);
  expect(oldestMs()).toBeLessThan(100 * SECOND);
});

test("a large picture that does not change is not asked for again and again", async () => {
  const { world, air, feeds, oldestMs, wired } = startLargeNet();
  await world.time.runFor(MINUTE);
  for (const station of [...wired, world.station("hub")]) feeds.emit(station);
  await world.time.runFor(5 * MINUTE);
  expect(oldestMs()).toBeLessThan(Infinity);
  const before = air.total().airtimeMs;
  await world.time.runFor(4 * MINUTE);
  expect((air.total().airtimeMs - before) / (4 * MINUTE)).toBeLessThan(0.01);
});

/** Every station has emitted once, which makes the picture large for 10 minutes. */
async function startQuietNet() {
  const net = startLargeNet();
  await net.world.time.runFor(10 * SECOND);
  for (const station of [...net.wired, net.world.station("hub")]) net.feeds.emit(station);
  return { ...net, time: net.world.time, far: net.world.station("far") };
}

test("a leaf follows both of a station's regular values", async () => {
  const { time, feeds, wired } = await startQuietNet();
  await time.runFor(3 * MINUTE);
  for (const key of ["track", "fuel"]) for (const station of wired.slice(0, 2)) feeds.repeat(station, 30 * SECOND, key);
  await time.runFor(4 * MINUTE);
  for (const key of ["track", "fuel"])
    for (const { name } of wired.slice(0, 2))
      expect(time.nowMs() - feeds.heldFromMs("far", name, key)).toBeLessThan(100 * SECOND);
});

test("a retraction, and a report that becomes urgent, reach a leaf unasked", async () => {
  const { time, wired, far } = await startQuietNet();
  await time.runFor(4 * MINUTE);
  expect(await pictureAt(far)).toHaveLength(49);
  await wired[0]!.call("retract", { source: "gps", replaces: "own" });
  await report(wired[1]!, "contact", { precedence: "flash" });
  await time.runFor(5 * SECOND);
  expect(await pictureAt(far)).toContain("w1 own contact");
  await time.runFor(MINUTE);
  expect(await pictureAt(far)).toHaveLength(48);
});

test("a leaf asks for the bulletin of an urgent value that it has missed", async () => {
  const { time, air, wired, far } = await startQuietNet();
  const alert = () => report(wired[0]!, "contact", { replaces: "alert", precedence: "immediate" });
  const alertFor = async (rounds: number) => {
    for (let round = 0; round < rounds; round++) await Promise.all([alert(), time.runFor(10 * SECOND)]);
  };
  await time.runFor(4 * MINUTE);
  air.setRange([["hub", "middle"]]);
  await alertFor(3);
  air.setRange([
    ["hub", "middle"],
    ["middle", "far"],
  ]);
  await alertFor(4);
  expect((await valuesAt(far)).map(({ replaces }) => replaces)).toContain("alert");
});

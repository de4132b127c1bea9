import { expect, test } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { adviseLink } from "../../../src/config/link-advice.js";
import { MINUTE, SECOND, simulate } from "../../../src/sim/index.js";

const VHF = { bitRate: 9600, keyUpMs: 100, mtu: 256, baud: 115_200 };
const SEEDS = [1, 2, 4, 5, 6];

/** The channel is as `real` says, and both stations have been told `believed`. */
async function channel({ profile = "kiss", real = {}, believed = {}, seed = 1, ...conditions }) {
  const net = simulate(["hq", "alpha"], { seed, radio: { profile, settings: { ...VHF, ...real }, ...conditions } });
  const settings = resolveSettings(profile, { ...VHF, ...real, ...believed });
  for (const station of [net.hq, net.alpha]) net.air.port(station).report({ kind: "up", traits: traitsOf(settings) });
  await net.time.runFor(MINUTE);
  const run = async (forMs?: number) => {
    const measured = await net.hq.call("testLink", { link: "air", forMs });
    return { ...measured, suggestions: adviseLink(settings, measured) };
  };
  return { ...net, run };
}

test.each(["kiss", "transparent"])("a clean %s link measures as it is set, and needs no change", async (profile) => {
  for (const seed of SEEDS) {
    const { frames, answers, bitRate, throughput, roundTripMs, expectedRoundTripMs, suggestions } = await (
      await channel({ profile, seed })
    ).run();
    expect({ lost: frames.all.lost + answers.lost, suggestions }).toEqual({ lost: 0, suggestions: [] });
    expect(frames.all.sent).toBeGreaterThan(60);
    expect(bitRate! / 9600).toBeCloseTo(1, 1);
    expect(throughput).toBeGreaterThan(6500);
    expect(throughput).toBeLessThan(8400);
    expect(Math.abs(roundTripMs! - expectedRoundTripMs)).toBeLessThan(150);
  }
});

test("loss is measured in each direction, and chance is not blamed on a setting", async () => {
  for (const seed of SEEDS) {
    const { frames, suggestions } = await (await channel({ loss: 0.3, seed })).run(5 * MINUTE);
    expect(Math.abs(frames.all.lost / frames.all.sent - 0.3)).toBeLessThan(0.06);
    expect(suggestions).toEqual([{ why: expect.stringContaining("Check antennas") }]);
  }
  const { air, run } = await channel({});
  air.dropWhen(({ from, atMs }) => from === "alpha" && Math.floor(atMs / 5000) % 2 === 0);
  const { frames, answers, suggestions } = await run(2 * MINUTE);
  expect(frames.all.lost).toBe(0);
  expect(answers.lost).toBeGreaterThan(5);
  expect(suggestions).toEqual([{ why: expect.stringContaining("Run this test at alpha") }]);
});

test.each([
  ["kiss", 1200, 9600],
  ["kiss", 9600, 1200],
  ["transparent", 2400, 9600],
  ["transparent", 9600, 2400],
])("a %s link that runs at %i bit/s and is set to %i is told its rate", async (profile, real, believed) => {
  const { run } = await channel({ profile, real: { bitRate: real }, believed: { bitRate: believed } });
  const { suggestions } = await run();
  expect(suggestions).toMatchObject([{ setting: "bitRate", value: real }]);
});

test("a transparent radio that keys up slowly is told its key-up time", async () => {
  const { run } = await channel({ profile: "transparent", real: { keyUpMs: 700 }, believed: { keyUpMs: 100 } });
  const { suggestions } = await run();
  expect(suggestions).toMatchObject([{ setting: "keyUpMs" }]);
  expect(Math.abs(suggestions[0].value! - 700)).toBeLessThanOrEqual(100);
});

test("a radio that clips the start of each burst needs a longer key-up", async () => {
  const { air, run } = await channel({});
  let bursts = 0;
  air.dropWhen(({ from }) => from === "hq" && bursts !== (bursts = air.port("hq").counters.bursts));
  expect((await run()).suggestions).toMatchObject([{ setting: "keyUpMs", value: 250 }]);
});

test("bit errors call for shorter frames", async () => {
  const { suggestions } = await (await channel({ bitErrorRate: 5e-4 })).run(2 * MINUTE);
  expect(suggestions).toMatchObject([{ setting: "mtu" }]);
  expect(suggestions[0].value).toBeLessThanOrEqual(176);
});

test.each([
  { real: { bitRate: 75, keyUpMs: 600, mtu: 64, blockMs: 600 }, profile: "transparent" },
  { real: { bitRate: 1200, keyUpMs: 4800, blockMs: 4800 }, profile: "transparent" },
  { real: { bitRate: 1200, maxBurstMs: 2000 }, profile: "kiss" },
])("it keeps within the limits of $real", async (link) => {
  const { air, run } = await channel(link);
  const { frames, answers, suggestions } = await run();
  expect({ lost: frames.all.lost + answers.lost, suggestions }).toEqual({ lost: 0, suggestions: [] });
  const { airtimeMs, bursts, oversize } = air.port("hq").counters;
  expect(oversize).toBe(0);
  expect(airtimeMs / bursts).toBeLessThanOrEqual(link.real.maxBurstMs ?? Infinity);
});

test("it uses at most a quarter of what the duty cycle leaves", async () => {
  const { air, run } = await channel({ real: { dutyCycle: { percent: 1 } } });
  const before = air.port("hq").counters.airtimeMs;
  const { frames } = await run(10 * MINUTE);
  expect(frames.all).toMatchObject({ lost: 0 });
  expect(air.port("hq").counters.airtimeMs - before).toBeLessThanOrEqual(9000);
});

test("messages pass both ways during a test", async () => {
  const { hq, alpha, time } = await channel({});
  for (const station of [hq, alpha]) station.consume();
  let over = false;
  hq.connect().request("testLink", { link: "air", forMs: 5 * MINUTE }, () => (over = true));
  await time.runFor(5 * SECOND);
  for (const [from, to] of [
    [hq, alpha],
    [alpha, hq],
  ])
    expect((await from.settled(await from.send(to, "go"), 30 * SECOND)).recipients).toMatchObject([{ status: "pass" }]);
  expect(over).toBe(false);
});

test("it says why it cannot run, and EMCON ends it", async () => {
  const { hq, alpha, air, time, run } = await channel({});
  await expect(hq.call("testLink", { link: "hf" })).rejects.toMatchObject({ code: "unknown_link" });
  let ended;
  hq.connect().request("testLink", { link: "air", forMs: 5 * MINUTE }, (answer) => (ended = answer));
  await time.runFor(5 * SECOND);
  await expect(run()).rejects.toMatchObject({ code: "busy" });
  await hq.call("emcon", { on: true });
  const sent = air.port(hq).counters.frames;
  await expect(run()).rejects.toMatchObject({ code: "emcon" });
  await time.runFor(MINUTE);
  expect(ended).toMatchObject({ refusal: { code: "emcon" } });
  expect(air.port(hq).counters.frames).toBe(sent);
  await hq.call("emcon", { on: false });
  alpha.powerOff();
  await expect(run()).rejects.toMatchObject({ code: "no_answer" });
  air.port(hq).setPlugged(false);
  await expect(run()).rejects.toMatchObject({ code: "link_down" });
});

test("it stops when its caller goes", async () => {
  const { hq, air, time } = await channel({});
  const connection = hq.connect();
  connection.request("testLink", { link: "air", forMs: 5 * MINUTE }, () => {});
  await time.runFor(5 * SECOND);
  connection.close();
  await time.runFor(10 * SECOND);
  const sent = air.port(hq).counters.frames;
  await time.runFor(MINUTE);
  expect(air.port(hq).counters.frames - sent).toBeLessThan(3);
});

test("the monitor shows headers, tells strangers apart, and counts what it no longer keeps", async () => {
  const { hq, alpha, air, time, run } = await channel({});
  alpha.consume();
  const { next } = await hq.call("monitor", { link: "air" });
  await hq.settled(await hq.send(alpha, "secret", { precedence: "flash" }));
  air.inject(hq, Buffer.alloc(40, 0xff));
  await time.runFor(100);
  const seen = await hq.call("monitor", { link: "air", after: next });
  expect(seen.frames[0]).toMatchObject({
    direction: "out",
    from: "hq",
    asked: ["alpha"],
    precedence: "flash",
    items: ["whole"],
  });
  expect(seen.frames[1]).toMatchObject({ direction: "in", from: "alpha", verdict: "ok", told: ["hq"] });
  expect(seen.frames.at(-1)).toMatchObject({ verdict: "stranger", bytes: 40 });
  const before = air.total().frames;
  await run(2 * MINUTE);
  const later = await hq.call("monitor", { link: "air", after: seen.next });
  expect(later.frames).toHaveLength(128);
  expect(later.skipped).toBe(air.total().frames - before - 128);
});

import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, simulate, type Station } from "../../../src/sim/index.js";

const countersAt = async (station: Station) => (await station.call("info", {})).links[0].counters;

async function recordedExchange(seed: number) {
  const sim = simulate(["hq", "alpha"], { seed });
  const clerk = sim.alpha.consume();
  const recorded: Uint8Array[] = [];
  const stopRecording = sim.air.capture(({ from, bytes }) => from === "hq" && recorded.push(bytes));
  await sim.hq.settled(await sim.hq.send(sim.alpha, "open the gate", { subject: "Gate order" }));
  await sim.time.runFor(MINUTE);
  stopRecording();
  return { ...sim, clerk, recorded };
}

test("damaged, foreign and replayed frames are counted and change nothing", async () => {
  const { alpha, air, clerk, recorded, time } = await recordedExchange(1);
  const anotherNet = await recordedExchange(2);
  const { writingCommits } = alpha.store;

  air.inject(alpha, recorded[0]);
  expect(await countersAt(alpha)).toMatchObject({ replayed: 1, damaged: 0, foreign: 0 });
  air.inject(alpha, Buffer.from(recorded[0]).fill(0, 20, 24));
  expect(await countersAt(alpha)).toMatchObject({ replayed: 1, damaged: 1, foreign: 0 });
  air.inject(alpha, Buffer.from("N0CALL>APRS:!4903.50N/07201.75W-a beacon"));
  expect(await countersAt(alpha)).toMatchObject({ replayed: 1, damaged: 1, foreign: 1 });
  for (const bytes of [anotherNet.recorded[0], Buffer.of(1)]) air.inject(alpha, bytes);
  const { damaged, foreign } = await countersAt(alpha);

  await time.runFor(MINUTE);
  expect([damaged + foreign, clerk.seen.length, alpha.store.writingCommits]).toEqual([4, 1, writingCommits]);
});

test("a recording played after a restart hands nothing over again, and gives nothing away", async () => {
  const { alpha, air, clerk, recorded, time } = await recordedExchange(1);
  await alpha.powerCycle();
  for (const bytes of recorded) air.inject(alpha, bytes);
  await time.runFor(HOUR);
  expect(clerk.consumed()).toEqual(["open the gate"]);
  expect(Buffer.concat(recorded).toString("latin1")).not.toMatch(/gate|orders/i);
});

test("a lost answer and a power cut still deliver once", async () => {
  const { camp, base, air, time } = simulate(["camp", "base"]);
  const clerk = base.consume();
  air.dropNext({ from: base });

  const id = await camp.send(base, "bridge is out");
  await time.runUntil(() => air.dropped.length === 1);
  await base.powerCycle();

  expect(await camp.settled(id)).toMatchObject({ recipients: [{ status: "pass" }] });
  expect(clerk.consumed()).toEqual(["bridge is out"]);
});

test("a station under EMCON receives without a sound, across a restart, and answers once it is lifted", async () => {
  const { hq, alpha, air, time, world } = simulate(["hq", "alpha"], { radio: { loss: 0.1 } });
  const clerk = alpha.consume();
  await alpha.call("emcon", { on: true });
  await alpha.powerCycle();

  const id = await hq.send(alpha, world.random.bytes(3000));
  await time.runFor(HOUR);
  expect([clerk.applied.length, air.port(alpha).counters.frames]).toEqual([1, 0]);
  expect(await hq.statusOf(id)).toMatchObject({ status: "pending" });

  await alpha.call("emcon", { on: false });
  expect(await hq.settled(id, 15 * SECOND)).toMatchObject({ recipients: [{ status: "pass" }] });
});

test("when the network is cut the radio carries on", async () => {
  const { hq, alpha, air, lan } = simulate(["hq", "alpha"], { radio: {}, ip: {} });
  const clerk = alpha.consume();
  await hq.settled(await hq.send(alpha, "by wire"));
  lan.cut();
  await hq.settled(await hq.send(alpha, "by air"), 10 * MINUTE);
  expect(clerk.consumed()).toEqual(["by wire", "by air"]);
  expect(air.port(alpha).counters.received).toBeGreaterThan(0);
});

test.each([
  ["half of all frames lost", { loss: 0.5 }],
  ["the smallest MTU", { settings: { mtu: 64 } }],
  ["75 bit/s and a long interleaver", { profile: "transparent", settings: { bitRate: 75, blockMs: 4800, mtu: 128 } }],
  ["no carrier sense and bit errors", { profile: "transparent", bitErrorRate: 2e-5 }],
  ["deep fades", { fading: { clearMs: 10_000, fadeMs: 5000 } }],
])("two hidden stations get their reports through with %s", async (_, radio) => {
  const { hq, alpha, bravo, air, time } = simulate(["hq", "alpha", "bravo"], { radio });
  air.setRange([
    [hq, alpha],
    [hq, bravo],
  ]);
  const clerk = hq.consume();
  const reports = ["one", "two", "three"];
  for (const text of reports) await Promise.all([alpha.send(hq, text), bravo.send(hq, text)]);
  await time.runFor(2 * HOUR);

  for (const unit of [alpha, bravo]) {
    expect(clerk.applied.filter(({ from }) => from === unit.name).map(({ text }) => text)).toEqual(reports);
    expect((await unit.call("outbox", { status: "pass" })).messages).toHaveLength(3);
  }
});

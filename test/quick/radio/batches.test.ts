import { expect, test } from "vitest";
import { MINUTE, SECOND, SeededRandom, simulate } from "../../../src/sim/index.js";

const SLOW = { bitRate: 1200, mtu: 256, keyUpMs: 300 };
const body = (bytes: number) => new SeededRandom(1).bytes(bytes);

async function pair(seed: number) {
  const net = simulate(["hq", "unit"], { seed, radio: { profile: "direwolf", settings: SLOW } });
  net.unit.consume();
  await net.time.runFor(2 * MINUTE);
  return { ...net, radio: net.air.port(net.hq) };
}

// Some of these sizes leave one frame for the last batch, which the recipient must wait for.
test.each([1500, 1700, 1900, 2100, 2500])("%i bytes take a key-up for each batch, and no repair", async (bytes) => {
  const { hq, unit, radio } = await pair(bytes);
  const before = { ...radio.counters };
  await hq.settled(await hq.send(unit, body(bytes)));
  const { counters } = (await hq.call("info", {})).links[0]!;
  expect(counters).toMatchObject({ unanswered: 0, repairsSent: 0 });
  expect(counters.airtimeMs / radio.counters.airtimeMs).toBeCloseTo(1, 2);
  const airMs = radio.counters.airtimeMs - before.airtimeMs;
  expect(radio.counters.bursts - before.bursts).toBeLessThanOrEqual(Math.ceil(airMs / 5000));
});

test.each([10, 12, 14])("a flash message %i s into a burst waits only for the batch that the modem has", async (s) => {
  const { hq, unit, time } = await pair(1);
  await hq.send(unit, body(8000));
  await time.runFor(s * SECOND);
  const fromMs = time.nowMs();
  await hq.settled(await hq.send(unit, body(20), { precedence: "flash" }));
  expect(time.nowMs() - fromMs).toBeLessThan(11 * SECOND);
});

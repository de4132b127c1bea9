import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, simulate } from "../../../src/sim/index.js";
import { passes, routeTo, settledChain } from "../../rigs/sim/chain.js";
import { noise } from "../../rigs/sim/noise.js";

describe.each([
  ["KISS", {}],
  ["transparent", { radio: { profile: "transparent" } }],
  ["MTU 64", { radio: { settings: { mtu: 64 } } }],
  ["IP", { ip: {} }],
])("a chain on %s", (_, options) => {
  test("finds its routes with no traffic, and ping shows the path", async () => {
    const { a, e } = await settledChain(["a", "b", "c", "d", "e"], options);
    expect(await routeTo(a, e)).toMatchObject({ via: "b", reachable: true });
    expect((await a.call("ping", { to: "e" })).path).toEqual(["a", "b", "c", "d", "e"]);
  });

  test("carries a body of several parts", async () => {
    const { a, d } = await settledChain(["a", "b", "c", "d"], options);
    const consumer = d.consume();
    expect(await passes(a, await a.send(d, noise(100_000)))).toBe(true);
    expect(consumer.seen).toMatchObject([{ redelivered: false }]);
    expect(Buffer.compare(consumer.seen[0]!.body.bytes, noise(100_000))).toBe(0);
  });
});

test.each([
  [30, 0.01],
  [2, 0.001],
])("%i idle stations are nearly silent, and write nothing", async (count, share) => {
  const { world, air, time } = simulate(
    Array.from({ length: count }, (_, at) => `unit${at}`),
    { radio: { loss: 0.05 } },
  );
  await time.runFor(30 * MINUTE);
  const writes = () => [...world.stations.values()].map((station) => station.store.writingCommits);
  const [beforeMs, writesBefore] = [air.total().airtimeMs, writes()];
  await time.runFor(2 * HOUR);
  expect((air.total().airtimeMs - beforeMs) / (2 * HOUR)).toBeLessThan(share);
  expect(writes()).toEqual(writesBefore);
  expect((await world.station("unit0").call("info", {})).routes.filter(({ reachable }) => reachable)).toHaveLength(
    count - 1,
  );
});

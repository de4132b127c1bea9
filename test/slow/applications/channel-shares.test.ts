import { describe, expect, test } from "vitest";
import { MINUTE, SECOND, simulate } from "../../../src/sim/index.js";
import { FLOODS, underFlood, WAYS } from "../../rigs/radio/flood.js";
import { grant, programOn, TWO } from "../../rigs/sim/applications.js";
import { noise } from "../../rigs/sim/noise.js";

/** On a radio: the rest of a burst of 10 s, and then an exchange. At 1,200 bit/s, two bursts of the flood's multicast. */
const BOUNDS_MS = { radio: 12 * SECOND, "slow radio": 25 * SECOND, ip: SECOND, "ip, then radio": 12 * SECOND };
const floods = Object.keys(FLOODS).slice(1) as (keyof typeof FLOODS)[];

describe.each(Object.keys(WAYS) as (keyof typeof WAYS)[])("by %s", (way) => {
  test.each(floods)("an application's messages pass promptly while another floods with %s", async (flood) => {
    const { messagesMs, eventsMs } = await underFlood(way, flood, { count: 3 });
    expect(Math.max(...messagesMs)).toBeLessThan(BOUNDS_MS[way]);
    // A relay cannot tell one station's applications apart, and passes on its multicast in order.
    if (way === "ip, then radio" && flood === "multicast events") return;
    expect(Math.max(...eventsMs)).toBeLessThan(BOUNDS_MS[way]);
  });
});

async function pair(way: "radio" | "ip") {
  const { hq, alpha, time } = WAYS[way](1);
  await grant(TWO, hq);
  const consume = (topics: string[]) => {
    const consumers = topics.map((topic) => alpha.consume({ topic, window: 64 }));
    return () => consumers.flatMap(({ applied }) => applied).reduce((sum, { body }) => sum + body.bytes.length, 0);
  };
  return { hq, alpha, time, consume, fires: programOn(hq, "fires"), maps: programOn(hq, "maps") };
}

test.each(["radio", "ip"] as const)(
  "by %s, two backlogs get equal bytes, whatever their topics and sizes",
  async (way) => {
    const { alpha, time, consume, fires, maps } = await pair(way);
    const topics = Array.from({ length: 50 }, (_, at) => `maps.${at}`);
    const [small, large] = [consume(["fires"]), consume(topics)];
    maps.pour(alpha, 100, (at) => [noise(30_000), { topic: topics[at % 50] }]);
    fires.pour(alpha, 3000, () => [noise(500)]);
    await time.runUntil(() => small() + large() > 900_000);
    expect(small() / large()).toBeGreaterThan(0.75);
    expect(small() / large()).toBeLessThan(1 / 0.75);
  },
);

test.each(["radio", "ip"] as const)(
  "by %s, a backlog goes on while another application always has a little",
  async (way) => {
    const { hq, alpha, time, consume, fires, maps } = await pair(way);
    const [small, large] = [consume(["fires"]), consume(["maps"])];
    maps.pour(alpha, 100, () => [noise(30_000)]);
    const next = () => fires.pour(alpha, 1, () => [noise(3500)]);
    hq.watch({ application: "fires", onUpdate: ({ recipients }) => recipients[0]!.status === "pass" && next() });
    for (const send of [next, next]) send();
    await time.runUntil(() => small() + large() > 500_000);
    expect(large()).toBeGreaterThan(200_000);
  },
);

test("on a radio, a message does not wait for the turns of all the stations that another application floods", async () => {
  const { hq, world, time } = simulate(["hq", "a", "b", "c", "d", "e"], { radio: {} });
  await grant(TWO, hq);
  const units = [...world.stations.values()].filter((station) => station !== hq);
  const consumers = units.map((unit) => [unit.consume({ topic: "maps" }), unit.consume({ topic: "fires" })]);
  await time.runFor(2 * MINUTE);
  for (const unit of units) programOn(hq, "maps").pour(unit, 200, () => [noise(2000)]);
  for (const unit of [...units, ...units.toReversed()]) {
    await time.runFor(7 * SECOND);
    await hq.settled(await programOn(hq, "fires").send(unit, "fire"), BOUNDS_MS.radio);
  }
  for (const [tiles] of consumers) expect(tiles!.applied.length).toBeGreaterThan(0);
});

test("a higher precedence wins between applications too, and the grant is what limits it", async () => {
  const { hq, alpha, time, consume, fires, maps } = await pair("radio");
  consume(["fires", "maps"]);
  maps.pour(alpha, 10, () => [noise(30_000), { precedence: "priority" }]);
  await time.runFor(SECOND);
  const [routine, immediate] = [
    await fires.send(alpha, "a"),
    await fires.send(alpha, "b", { precedence: "immediate" }),
  ];
  await time.runFor(MINUTE);
  expect([await hq.statusOf(routine), await hq.statusOf(immediate)]).toMatchObject([
    { status: "pending" },
    { status: "pass" },
  ]);
  await grant({ ...TWO, maps: { ...TWO.maps, precedence: "routine" } }, hq);
  await expect(maps.send(alpha, "c", { precedence: "priority" })).rejects.toMatchObject({ code: "forbidden" });
});

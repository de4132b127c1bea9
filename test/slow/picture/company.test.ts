import { expect, test } from "vitest";
import { MINUTE, SECOND, SeededRandom, simulate } from "../../../src/sim/index.js";
import { COMPANIES, runCompany } from "../../rigs/radio/company.js";
import { listen } from "../../rigs/sim/multicast.js";
import { report } from "../../rigs/sim/picture.js";

test.each(Object.entries(COMPANIES))(
  "a company keeps its picture fresh, and all its chat arrives: %s",
  async (_, company) => {
    const { meanAgeMs, missing, use } = await runCompany(company, 1);
    expect(meanAgeMs).toBeLessThan(company.periodMs);
    expect(missing).toBe(0);
    expect(use).toBeLessThan(0.75);
  },
);

test("two groups of ten joined by one hub see each other within a period", async () => {
  const names = Array.from({ length: 21 }, (_, at) => `v${at}`);
  const { world, air, time } = simulate(names);
  const stations = [...world.stations.values()];
  const side = (at: number) => Math.sign(at - 10);
  air.setRange(
    stations.flatMap((a, i) => stations.filter((_, j) => side(i) * side(j) >= 0).map((b) => [a, b] as const)),
  );
  const random = new SeededRandom(1);
  for (let atMs = 0; atMs < 5 * MINUTE; atMs += 30 * SECOND)
    for (const station of stations)
      await Promise.all([report(station, random.bytes(20)), time.runFor((30 * SECOND) / 21)]);
  const { values } = await stations[0]!.call("picture", {});
  const relayed = values.filter(({ station }) => side(names.indexOf(station)) > 0);
  expect(relayed).toHaveLength(10);
  expect(relayed.reduce((sum, { ageMs }) => sum + ageMs, 0) / 10).toBeLessThan(30 * SECOND);
});

test("offered three times what the channel carries, every value is refreshed and a message still passes", async () => {
  const { a, b, c, time } = simulate(["a", "b", "c"], { radio: { settings: { bitRate: 1200, mtu: 256 } } });
  const random = new SeededRandom(1);
  const listener = await listen(c);
  b.consume();
  const feed = async (seconds: number) => {
    for (let second = 0; second < seconds; second += 5) {
      for (const station of [a, b])
        for (let key = 0; key < 20; key++) await report(station, random.bytes(44), { replaces: `${key}` });
      await time.runFor(5 * SECOND);
    }
  };
  await feed(120);
  const [id, before] = [await a.send(b, "orders"), listener.heard("event").length];
  await feed(120);
  const refreshed = listener.heard("event").slice(before);
  expect(new Set(refreshed.map(({ station, replaces }) => `${station} ${replaces}`)).size).toBe(40);
  expect((await a.statusOf(id)).status).toBe("pass");
});

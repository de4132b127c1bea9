import { expect, test } from "vitest";
import { CHANNELS, roundTrips } from "../../rigs/radio/round-trip.js";

test.for(Object.keys(CHANNELS))("%s: a request and its reply take three key-ups, from the first on", async (name) => {
  for (const [seed, thinkMs] of [0, 80, 700].entries()) {
    const trips = await roundTrips(3, thinkMs, { seed: seed + 1, radio: CHANNELS[name] });
    expect(
      trips.map(({ keyUps }) => keyUps),
      `thinking for ${thinkMs} ms`,
    ).toEqual([3, 3, 3]);
  }
});

test.for(Object.keys(CHANNELS))("%s: so do two plain sends and their passes, by slow applications", async (name) => {
  const trips = await roundTrips(3, 700, { seed: 1, radio: CHANNELS[name] }, "send");
  expect(trips.map(({ keyUps }) => keyUps)).toEqual([3, 3, 3]);
});

test("applications that take longer cost at most six key-ups", async () => {
  const trips = await roundTrips(2, 2000, { seed: 1 });
  for (const { keyUps } of trips) expect(keyUps).toBeLessThanOrEqual(6);
});

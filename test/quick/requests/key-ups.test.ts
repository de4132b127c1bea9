import { expect, test } from "vitest";
import { CHANNELS, roundTrips } from "../../rigs/radio/round-trip.js";

test.for(Object.keys(CHANNELS))("%s: a request and its reply take three key-ups, from the first on", async (name) => {
  for (const [seed, thinkMs] of [0, 30, 80].entries()) {
    const trips = await roundTrips(3, thinkMs, { seed: seed + 1, radio: CHANNELS[name] });
    expect(
      trips.map(({ keyUps }) => keyUps),
      `thinking for ${thinkMs} ms`,
    ).toEqual([3, 3, 3]);
  }
});

test("applications that take longer cost at most six key-ups", async () => {
  const trips = await roundTrips(2, 2000, { seed: 1 });
  for (const { keyUps } of trips) expect(keyUps).toBeLessThanOrEqual(6);
});

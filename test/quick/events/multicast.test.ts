import { expect, test } from "vitest";
import { MINUTE, SECOND, SeededRandom, simulate } from "../../../src/sim/index.js";
import { emit, listen } from "../../rigs/sim/multicast.js";
import { texts } from "../../rigs/sim/scout.js";

test("a listener gets what matches any of its types or sources, by whole dotted words", async () => {
  const { hq } = simulate(["hq"]);
  const filters = [
    { types: ["agent"] },
    { types: ["age", "agent.arrived.late"] },
    { sources: ["scout"] },
    { types: ["agent"], sources: ["scout"] },
    {},
  ];
  const listeners = await Promise.all(filters.map((filter, at) => listen(hq, filter, `monitor${at}`)));
  await emit(hq, "here");
  await hq.call("info", {});
  expect(listeners.map((listener) => texts(listener).length)).toEqual([1, 0, 1, 1, 0]);
});

test("a listener that falls behind loses its oldest, is told how many, and delays nobody", async () => {
  const { hq, time } = simulate(["hq"]);
  const [stuck, quick] = [await listen(hq, undefined, "stuck"), await listen(hq, undefined, "quick")];
  stuck.setReading(false);
  const sent = Array.from({ length: 6000 }, (_, at) => `${at}`);
  for (const text of sent) await emit(hq, text);
  expect(texts(quick)).toEqual(sent);
  stuck.setReading(true);
  await time.runFor(SECOND);
  const events = stuck.heard("event");
  expect(texts(stuck).slice(-1024)).toEqual(sent.slice(-1024));
  expect(events.length).toBeLessThan(sent.length);
  expect(events.reduce((sum, { dropped = 0 }) => sum + 1 + dropped, 0)).toBe(sent.length);
});

test("an event that expires in a queue is not sent, and a key sends once", async () => {
  const { hq, unit, time } = simulate(["hq", "unit"]);
  const listener = await listen(unit);
  await hq.send(unit, new SeededRandom(1).bytes(20_000));
  await time.runFor(2 * SECOND);
  await emit(hq, "stale", { ttlMs: SECOND });
  expect(await emit(hq, "fresh", { key: "k" })).toEqual(await emit(hq, "fresh", { key: "k" }));
  await time.runFor(MINUTE);
  expect(texts(listener)).toEqual(["fresh"]);
});

test("a flash event goes in the middle of its station's burst", async () => {
  const { hq, unit, time } = simulate(["hq", "unit"]);
  const listener = await listen(unit);
  unit.consume();
  const id = await hq.send(unit, new SeededRandom(1).bytes(20_000));
  await time.runFor(2 * SECOND);
  await emit(hq, "contact", { precedence: "flash" });
  await time.runUntil(() => texts(listener).length > 0, 2 * SECOND);
  await hq.settled(id, 20 * SECOND);
});

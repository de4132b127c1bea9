import { expect, test } from "vitest";
import { DAY, MINUTE } from "../../../src/sim/index.js";
import { auditOf, contentsOf, routine } from "../../rigs/sim/routine.js";

/** Its message, its id, its stream, and that stream's places and index entries. */
const RECORDS_A_WAITING_MESSAGE = 6;

test("with steady work the stores and the idle airtime level off", async () => {
  const { hq, alpha, counts, day, idleUse } = routine({
    maxStoreBytes: 2 ** 18,
    roundsADay: 8,
    roundMs: 5 * MINUTE,
  });
  // The first stretch is long enough to fill every share of the store.
  const [firstDays, stretchDays] = [28, 12];
  const stretch = async (days: number) => {
    for (let left = days; left > 0; left--) await day();
    return { idle: await idleUse(DAY / 2), records: [hq, alpha].map((station) => contentsOf(station).records) };
  };
  const [before, after] = [await stretch(firstDays), await stretch(stretchDays)];

  for (const [at, records] of after.records.entries())
    expect(records - before.records[at]).toBeLessThanOrEqual(stretchDays * RECORDS_A_WAITING_MESSAGE);
  expect(after.idle).toBeLessThan(Math.min(0.01, 1.25 * before.idle));
  expect(counts).toMatchObject({ passes: 3 * counts.rounds, marked: 0 });
  expect([hq, alpha].flatMap(auditOf)).toEqual([]);

  const consumer = alpha.consume({ topic: "unconsumed" });
  await hq.time.runFor(10 * MINUTE);
  expect(consumer.seen.map(({ redelivered }) => redelivered)).toEqual(Array(counts.unconsumed).fill(false));
  expect((await hq.call("info", {})).queues.outbox).toBe(0);
});

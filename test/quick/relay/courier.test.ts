import { expect, test } from "vitest";
import { MINUTE, SeededRandom, simulate, type Station } from "../../../src/sim/index.js";
import { passes, settledChain } from "../../rigs/sim/chain.js";

async function stickFrom(station: Station, to?: string[]): Promise<string[]> {
  const records: string[] = [];
  for (let after: string | undefined; ;) {
    const page = await station.call("export", { to, after });
    records.push(...page.records);
    if ((after = page.next) === undefined) return records;
  }
}

const carry = async (from: Station, to: Station) => to.call("import", { records: await stickFrom(from) });

function apart() {
  const sim = simulate(["hq", "unit", "other"]);
  sim.air.cut();
  return sim;
}

test("messages go out and verdicts come back by stick, and importing twice changes nothing", async () => {
  const { hq, unit, time } = apart();
  const consumer = unit.consume({ decide: ({ text }) => (text === "bad" ? { fail: "no" } : "pass") });
  const body = new SeededRandom(1).bytes(1_500_000);
  const ids = [await hq.send(unit, "first"), await hq.send(unit, body), await hq.send(unit, "bad")];
  await time.runFor(MINUTE);
  const records = await stickFrom(hq);
  expect(await hq.statusOf(ids[2]!)).toMatchObject({ stage: "relayed", via: "courier" });
  for (let round = 0; round < 2; round++)
    expect(await unit.call("import", { records })).toMatchObject({ taken: records.length });
  await time.runFor(MINUTE);
  expect(consumer.seen.map(({ id }) => id)).toEqual(ids);
  await carry(unit, hq);
  expect(await Promise.all(ids.map(async (id) => (await hq.statusOf(id)).status))).toEqual(["pass", "pass", "fail"]);
});

test("a stick that is lost or cut short, in either direction, is made good by the next", async () => {
  const { hq, unit, time } = apart();
  const consumer = unit.consume();
  const id = await hq.send(unit, new SeededRandom(1).bytes(200_000));
  await stickFrom(hq);
  await unit.call("import", { records: (await stickFrom(hq)).slice(0, 3) });
  await time.runFor(MINUTE);
  expect(consumer.seen).toEqual([]);
  await carry(hq, unit);
  await time.runFor(MINUTE);
  await stickFrom(unit);
  await carry(unit, hq);
  expect((await hq.statusOf(id)).status).toBe("pass");
  expect(consumer.seen).toHaveLength(1);
});

test("the radio goes on trying what a courier has taken", async () => {
  const { hq, unit, air } = apart();
  unit.consume();
  const id = await hq.send(unit, "either way");
  await stickFrom(hq);
  air.mend();
  expect(await passes(hq, id, 10 * MINUTE)).toBe(true);
});

test("an importer relays to the stations that it can reach, and skips the rest", async () => {
  const { hq, brigade, unit, air, time } = await settledChain(["far", "hq", "brigade", "unit"]);
  air.setRange([[brigade, unit]]);
  const consumer = unit.consume();
  const id = await hq.send(unit, "via brigade");
  await hq.send("far", "not this way");
  const counts = await carry(hq, brigade);
  expect(counts.relayed).toBeGreaterThan(0);
  expect(counts.skipped).toBeGreaterThan(0);
  await time.runFor(5 * MINUTE);
  expect(consumer.consumed()).toEqual(["via brigade"]);
  await carry(brigade, hq);
  expect((await hq.statusOf(id)).status).toBe("pass");
});

test("damaged records and another net's are counted, and the rest are taken", async () => {
  const { hq, unit } = apart();
  const stranger = simulate(["hq", "unit"], { seed: 2 });
  await stranger.hq.send("unit", "from elsewhere");
  await hq.send(unit, "ours");
  const [ours] = await stickFrom(hq);
  const records = [ours!.slice(0, -8), "", "AQID", (await stickFrom(stranger.hq))[0]!, ours!];
  expect(await unit.call("import", { records })).toEqual({ taken: 1, relayed: 0, skipped: 0, unreadable: 4 });
});

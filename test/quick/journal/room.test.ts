import { expect, test } from "vitest";
import { bodyOf, DAY, HOUR, MINUTE, simulate, type Station } from "../../../src/sim/index.js";
import { briefsOf, entriesOf } from "../../rigs/sim/journal.js";
import { fill, MIB } from "../../rigs/sim/room.js";
import { auditOf, contentsOf } from "../../rigs/sim/routine.js";

async function station(journal: Station["journal"], maxStoreBytes = 4 * MIB) {
  const sim = simulate(["hq", "alpha"], { ip: {}, maxStoreBytes, checksInvariants: false });
  sim.alpha.powerOff();
  sim.hq.journal = journal;
  await sim.hq.powerCycle();
  return sim;
}

const roomOf = async (hq: Station) => (await hq.call("info", {})).store;

/** Leaves entries, and nothing unsettled. */
async function churn(hq: Station, count: number, topic = "orders", application?: string, bytes = 8000) {
  const connection = hq.connect(application);
  const consumer = hq.consume({ topic, application });
  for (let n = 0; n < count; n++) {
    await connection.call("send", { to: ["hq"], topic, body: bodyOf(new Uint8Array(bytes)) });
    await hq.time.runFor(50);
  }
  consumer.stop();
}

test("a store that is full of journal admits as much as one with none, and keeps as many statuses", async () => {
  const results = [];
  for (const maxBytes of [0, 64 * MIB]) {
    const { hq, alpha, time } = await station({ maxBytes });
    await churn(hq, 300);
    const before = await roomOf(hq);
    const large = await hq.send(alpha, new Uint8Array(0.16 * 4 * MIB));
    const { ids, refusal } = await fill(hq, alpha, new Uint8Array(5000));
    await time.runFor(MINUTE);
    const { usedBytes, journal } = await roomOf(hq);
    const statuses = (await hq.call("outbox", { limit: 1000 })).messages.length;
    results.push([before.usedBytes, before.refusals, large.split("-")[2], ids.length, refusal.code, statuses]);
    if (maxBytes > 0) expect(before.journal!.usedBytes).toBeGreaterThan(0.75 * 4 * MIB);
    expect(usedBytes + journal!.usedBytes).toBeLessThanOrEqual(0.92 * 4 * MIB);
    expect(contentsOf(hq).bytes).toBeLessThan(4 * MIB);
    expect(auditOf(hq)).toEqual([]);
  }
  expect(results[1]).toEqual(results[0]);
});

test("one application's flood evicts only its own entries, and only its readers are told", async () => {
  const { hq } = await station({ maxBytes: MIB / 4 });
  hq.grant({ quiet: { topics: ["quiet"] }, loud: { topics: ["loud"] } });
  await hq.call("away", { forMs: 0 });
  await churn(hq, 2, "quiet", "quiet", 10);
  const { cursor: after } = await hq.call("journal", {});
  const follower = hq.connect();
  await follower.call("journal", { follow: true, after });
  await churn(hq, 100, "loud", "loud");

  expect((await roomOf(hq)).journal!.usedBytes).toBeLessThanOrEqual(MIB / 4);
  expect([(await entriesOf(hq, { topic: "quiet" })).length, (await briefsOf(hq))[0]]).toEqual([8, "operator away"]);
  expect((await hq.call("journal", { after, topic: "quiet" })).missed).toBeUndefined();
  const page = await hq.call("journal", { after, limit: 1 });
  expect([page.missed, (await hq.call("journal", { after: page.next })).missed]).toEqual([true, undefined]);
  const first = await hq.call("journal", { limit: 1 });
  expect([first.missed, (await hq.call("journal", { after: first.next })).missed]).toEqual([undefined, undefined]);
  expect(follower.heard("entry").map(({ missed }) => missed)).toEqual(Array(400).fill(undefined));
});

test("a follower that falls behind eviction is told with its next entry", async () => {
  const { hq, time } = await station({ maxBytes: MIB / 4 });
  const follower = hq.connect();
  follower.setReading(false);
  await follower.call("journal", { follow: true });
  await churn(hq, 120);
  const count = follower.notifications.length;
  follower.setReading(true);
  await time.runFor(MINUTE);
  expect(follower.heard("entry").flatMap(({ missed }, at) => (missed ? at : []))).toEqual([count]);
});

test("entries leave when they are too old by powered time, with their bodies", async () => {
  const { hq, time } = await station({ maxAgeMs: DAY });
  await churn(hq, 1);
  await time.runFor(12 * HOUR);
  await churn(hq, 1);
  await hq.powerCycle(30 * DAY);
  await time.runFor(11 * HOUR);
  expect(await entriesOf(hq)).toHaveLength(8);
  await time.runFor(2 * HOUR);
  expect(await entriesOf(hq)).toHaveLength(4);
  await time.runFor(12 * HOUR);
  expect([...hq.store.snapshot().keys()].filter((key) => /^[JL]/.test(key))).toEqual([]);
  const { cursor } = await hq.call("journal", {});
  await hq.powerCycle();
  await churn(hq, 1);
  expect(await hq.call("journal", { after: cursor })).toMatchObject({ missed: undefined, entries: { length: 4 } });
});

test("turning the journal off erases it, and maxBodyBytes 0 keeps bodies out", async () => {
  const { hq, time } = await station({ maxBodyBytes: 0 });
  await churn(hq, 1, "orders", undefined, 10);
  expect((await entriesOf(hq, { kind: "sent" }))[0]).toMatchObject({ bytes: 10, bodyOmitted: true });
  hq.journal = { maxBytes: 0 };
  await hq.powerCycle();
  await churn(hq, 1);
  await time.runFor(MINUTE);
  await expect(hq.call("journal", {})).rejects.toMatchObject({ code: "journal_off" });
  expect([...hq.store.snapshot().keys()].filter((key) => /^[JL]/.test(key))).toEqual([]);
});

import { expect, test } from "vitest";
import { BoxClock } from "../../../src/sim/box-clock.js";
import { Disk, DiskFailure } from "../../../src/sim/disk.js";
import { SeededRandom } from "../../../src/sim/seeded-random.js";
import { DAY, VirtualTime } from "../../../src/sim/virtual-time.js";
import { MemoryStore } from "../../../src/store/memory-store.js";

test("alarms ring in order of time, then of booking, unless cancelled", async () => {
  const time = new VirtualTime();
  const random = new SeededRandom(1);
  const booked = Array.from({ length: 500 }, (_, serial) => ({ serial, atMs: random.integer(0, 50) }));
  const rung: typeof booked = [];
  for (const { serial, atMs } of booked) {
    const cancel = time.alarm(atMs, () => rung.push({ serial, atMs: time.nowMs() }));
    if (serial % 7 === 0) cancel();
  }
  await time.runFor(DAY);
  expect(rung).toEqual(booked.filter(({ serial }) => serial % 7 !== 0).sort((a, b) => a.atMs - b.atMs));
});

test("time stands still until every promise has run, and while nobody waits", async () => {
  const time = new VirtualTime();
  let endedMs: number | undefined;
  time.after(5, async () => {
    for (let hop = 0; hop < 100; hop++) await Promise.resolve();
    endedMs = time.nowMs();
  });
  const wokeMs = await Promise.all([20, 6].map((ms) => time.runFor(ms).then(() => time.nowMs())));
  expect([endedMs, wokeMs, time.nowMs()]).toEqual([5, [20, 6], 20]);
});

test("a wait ends with an error if it is in vain, or if an alarm throws", async () => {
  const time = new VirtualTime();
  await expect(time.runUntil(() => false, 1000)).rejects.toThrow("Still not true after 1 s");
  time.abort(new Error("broken"));
  await expect(time.runFor(1)).rejects.toThrow("broken");
});

test("a box's alarm never rings early by its own clock, whatever its origin", async () => {
  const time = new VirtualTime();
  const random = new SeededRandom(2);
  const clock = new BoxClock(time);
  for (let boot = 0; boot < 500; boot++) {
    clock.restartAt(random.between(0, 30 * DAY));
    const atMs = clock.nowMs() + random.between(0, 1000);
    let rangMs = 0;
    clock.alarm(atMs, () => (rangMs = clock.nowMs()));
    await time.runUntil(() => rangMs);
    expect(rangMs).toBeGreaterThanOrEqual(atMs);
  }
});

test.each([
  ["the power goes during the sync", { during: true }, false],
  ["the power goes as the sync ends", { before: true }, false],
  ["the power goes after the sync", { after: true }, true],
  ["the disk refuses it", { fails: true }, false],
])("whether a write is kept when %s", async (_, fault: Record<string, boolean>, kept) => {
  const time = new VirtualTime();
  const store = new MemoryStore();
  const disk: Disk = new Disk(store, time, () => 10, {
    beforeCommit: () => fault.before && disk.cutPower(),
    afterCommit: () => fault.after && disk.cutPower(),
    commitFails: () => fault.fails === true,
  });
  let failure: unknown;
  disk.transact((tx) => tx.put("a", Buffer.of(1))).catch((error) => (failure = error));
  if (fault.during) time.after(5, () => disk.cutPower());
  await time.runFor(20);
  expect(await store.transact((tx) => tx.get("a") !== undefined)).toBe(kept);
  if (fault.fails) expect(failure).toBeInstanceOf(DiskFailure);
});

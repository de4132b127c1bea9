import { join } from "node:path";
import { expect, test } from "vitest";
import { writeFileAtomic } from "../../../src/common/files.js";
import { createStations, joinByUdp, type Station } from "../../rigs/gateways/gateways.js";
import { until } from "../../rigs/system/waiting.js";

/** Gives the station's processes a wall clock of their own, and returns the way to set it. */
function ownClock(station: Station) {
  const file = join(station.home, "clock");
  const env = { SHIFT_FILE: file, NODE_OPTIONS: `--import=${new URL("shifted-date.mjs", import.meta.url)}` };
  const spawn = station.spawn.bind(station);
  station.spawn = (args, options) => spawn(args, { ...options, env });
  return (year: number) => writeFileAtomic(file, String(Date.UTC(year, 0) - Date.now()), 0o600);
}

test("clocks that start in 1970 and 2099, and jump either way, change only the dates shown", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha", "absent"]);
  await joinByUdp([hq, alpha]);
  const [setHq, setAlpha] = [ownClock(hq), ownClock(alpha)];
  setHq(1970);
  setAlpha(2099);
  const startedAtMs = performance.now();
  await Promise.all([hq.start(), alpha.start()]);
  const [from, to] = [await hq.connect(), await alpha.connect()];
  const ttlMs = 3_600_000;
  const waiting = await Promise.all(["absent", "alpha"].map((to) => from.send({ to, topic: "later", body: 1, ttlMs })));
  const consumed: unknown[] = [];
  void (async () => {
    for await (const message of to.consume("years")) {
      consumed.push(message.body);
      await message.pass();
    }
  })();

  const years = [1970, 2099, 1970, 2038, 2000, 2099, 1970];
  for (const [round, year] of years.entries()) {
    setHq(year);
    if (round === 5) await Promise.all([hq.killAndRestart(), alpha.killAndRestart()]);
    const { id } = await from.send({ to: "alpha", topic: "years", body: year, ttlMs });
    const brief = await from.send({ to: "absent", topic: "brief", body: year, ttlMs: 200 });
    setAlpha(years.at(-round)!);
    setHq(2050);
    const status = await from.settled(id);
    expect(status).toMatchObject({ sentAt: expect.stringMatching(`^${year}-`), recipients: [{ status: "pass" }] });
    expect((await from.settled(brief.id)).recipients).toMatchObject([{ cause: "expired" }]);
  }

  expect(consumed).toEqual(years);
  for (const { id } of waiting) expect((await from.status(id)).recipients).toMatchObject([{ status: "pending" }]);
  await until(async () => (await to.inbox({ topic: "later" })).messages.length > 0);
  const [held] = (await to.inbox({ topic: "later" })).messages;
  expect(held!.ageMs).toBeLessThan(performance.now() - startedAtMs);
  expect(await hq.output(["status", waiting[0]!.id])).not.toMatch(/NaN|Invalid/);
});

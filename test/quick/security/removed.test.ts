import { describe, expect, test } from "vitest";
import { MAX_SEQ } from "../../../protocol/beacon.js";
import { applyUpdate } from "../../../protocol/update.js";
import { HOUR, MINUTE, SECOND, type Station } from "../../../src/sim/index.js";
import { beaconOf } from "../../rigs/sim/forgeries.js";
import { expectPass, netOf, spread, versionsOf } from "../../rigs/sim/members.js";
import { NAMES, REMOVAL, watchCounter } from "../../rigs/sim/removal.js";
import { Rogue } from "../../rigs/sim/rogue.js";

test("a removed station gets nothing from the update file or a courier, and its own courier brings nothing", async () => {
  const { hq, alpha, lost, medium, world } = await netOf(NAMES);
  medium.cut();
  const [atHq, atLost] = [hq.consume(), lost.consume()];
  const exported = async (station: Station) => {
    const records: string[] = [];
    let after: string | undefined;
    do {
      const page = await station.call("export", { after });
      records.push(...page.records);
      after = page.next;
    } while (after !== undefined);
    return records;
  };
  const { update } = world.amend(REMOVAL);
  await hq.call("apply", { update });
  await hq.send("all", "new password");
  await lost.send([hq, alpha], "withdraw");

  expect(() => applyUpdate(lost.fill, update)).toThrow("removes or replaces this box");
  for (const [from, to] of [
    [hq, lost],
    [lost, hq],
  ]) {
    const counts = await to.call("import", { records: await exported(from) });
    expect(counts).toMatchObject({ taken: 0, relayed: 0 });
    expect(counts.unreadable).toBeGreaterThan(0);
  }
  expect([atHq.seen, atLost.seen]).toEqual([[], []]);
});

test("messages for a removed station fail as removed, and pass for the others", async () => {
  const { hq, alpha, bravo, lost, time, amend } = await netOf(NAMES);
  bravo.consume();
  lost.consume({ decide: () => "hold" });
  const held = await alpha.send(lost, "in its hands");
  await time.runFor(MINUTE);
  lost.powerOff();
  const shared = await alpha.send([bravo, lost], "never arrived");
  await amend(hq, REMOVAL);

  const removed = { name: "lost", status: "fail", cause: "removed" };
  expect((await alpha.settled(held)).recipients).toMatchObject([removed]);
  expect((await alpha.settled(shared)).recipients).toMatchObject([{ name: "bravo", status: "pass" }, removed]);
  await alpha.powerCycle();
  expect(await alpha.statusOf(held)).toMatchObject(removed);
  await expect(alpha.send(lost, "anyone there?")).rejects.toMatchObject({ code: "unknown_station" });
});

describe("removal undoes what a captured box did as a member:", () => {
  test("a frame counter far ahead, in another's name", async () => {
    const { hq, alpha, lost, medium, time, amend } = await netOf(["hq", "alpha", "lost"], { on: "lan" });
    const counter = watchCounter(medium, alpha);
    hq.consume();
    await time.runFor(MINUTE);
    new Rogue(lost, hq, medium).transmit({}, alpha.fill.station, counter() + 2n ** 30n);
    await time.runFor(SECOND);
    await amend(hq, REMOVAL);
    await spread(hq, alpha);
    await expectPass(alpha, await alpha.send(hq, "radio check"));
  });

  test("a false absence with the highest sequence number", async () => {
    const { hq, alpha, lost, medium, time, amend } = await netOf(NAMES, { on: "lan" });
    alpha.consume();
    const away = { station: alpha.fill.station, seq: MAX_SEQ, metric: 0, rosterVersion: 1, awaySeconds: 2 ** 31 };
    new Rogue(lost, hq, medium).transmit({ items: [beaconOf(1, { through: 1, entries: [away] })] });
    await time.runFor(MINUTE);
    await amend(hq, REMOVAL);
    await spread(hq, alpha);
    await expectPass(hq, await hq.send(alpha, "radio check"));
  });

  test("a false claim that an absentee has every roster", async () => {
    const { hq, alpha, lost, medium, time, amend } = await netOf(NAMES, { on: "lan" });
    alpha.powerOff();
    const claim = { station: alpha.fill.station, seq: 0, metric: 0, rosterVersion: 1000, awaySeconds: 0 };
    new Rogue(lost, hq, medium).transmit({ items: [beaconOf(1, { through: 1, entries: [claim] })] });
    await time.runFor(MINUTE);
    await amend(hq, REMOVAL);
    await time.runFor(MINUTE);
    const { stations } = await hq.call("roster", {});
    expect(stations.find(({ name }) => name === "alpha")!.version ?? 1).toBe(1);
  });
});

describe("with its old key, a removed station cannot", () => {
  /** Alpha has missed the removal, and hq is the only station that can tell it. */
  async function withAbsentee() {
    const net = await netOf(["hq", "alpha", "lost"], { on: "lan" });
    const rogue = new Rogue(net.lost, net.hq, net.medium);
    net.medium.cut();
    await net.amend(net.hq, REMOVAL);
    const counter = watchCounter(net.medium, net.alpha);
    await net.time.runFor(HOUR);
    return { ...net, rogue, counter };
  }

  test("keep an absentee behind with one frame in its name", async () => {
    const { hq, alpha, medium, rogue, counter } = await withAbsentee();
    rogue.transmit({}, alpha.fill.station, counter() + 2n ** 30n);
    medium.mend();
    await spread(hq, alpha);
  });

  test("keep an absentee behind by pretending to make it offers", async () => {
    const { hq, alpha, medium, time, rogue } = await withAbsentee();
    medium.mend();
    for (let turn = 0; turn < 3000; turn++) {
      rogue.transmit({ told: [alpha.fill.station] }, alpha.fill.station);
      await time.runFor(100);
    }
    expect(versionsOf(alpha)).toEqual(versionsOf(hq));
  });

  test("fill the channel with offers by changing the version that it claims", async () => {
    const { hq, alpha, lost, medium, time, amend } = await netOf(["hq", "alpha", "lost"]);
    const rogue = new Rogue(lost, hq, medium);
    for (const amendment of [REMOVAL, { rekey: true }]) await amend(hq, amendment);
    await spread(hq, alpha);
    const { counters } = medium.port(hq);
    const beforeMs = counters.airtimeMs;
    for (let turn = 0; turn < 600; turn++) {
      rogue.transmit({ items: [beaconOf(1 + (turn % 2))] }, alpha.fill.station);
      await time.runFor(SECOND);
    }
    expect((counters.airtimeMs - beforeMs) / (600 * SECOND)).toBeLessThan(0.03);
  });
});

test("a station that is removed while a radio waits to answer it gets no receipt, and causes no fault", async () => {
  const { hq, alpha, lost, world, time } = await netOf(NAMES, { on: "air" });
  const { update } = world.amend(REMOVAL);
  const clerk = hq.consume({
    decide: () => {
      hq.connection.request("apply", { update });
      return "pass";
    },
  });
  const id = await lost.send(hq, "last word");
  await time.runFor(MINUTE);
  expect(clerk.consumed()).toEqual(["last word"]);
  expect(await lost.statusOf(id)).toMatchObject({ status: "pending" });
  alpha.consume();
  await expectPass(hq, await hq.send(alpha, "still here"));
});

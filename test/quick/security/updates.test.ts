import { describe, expect, test } from "vitest";
import { amendNet } from "../../../protocol/authority.js";
import { encodeRoster, signRoster } from "../../../protocol/roster.js";
import { formatUpdate } from "../../../protocol/update.js";
import { CUT_POINTS, HOUR, MINUTE, SeededRandom, World } from "../../../src/sim/index.js";
import { Rogue } from "../../rigs/sim/rogue.js";
import { orderOf } from "../../rigs/sim/forgeries.js";
import { expectPass, MEDIA, netOf, spread, versionsOf } from "../../rigs/sim/members.js";

const REKEY = { rekey: true };
const random = new SeededRandom("updates");
const draw = (length: number) => random.bytes(length);

describe.each(MEDIA)("on the %s", (on) => {
  // After four, the generation in the hop header is the same again.
  test.each([2, 4])("a station that was off for %i rekeys rejoins by itself", async (rekeys) => {
    const { hq, alpha, bravo, time, amend } = await netOf(["hq", "alpha", "bravo"], { on });
    const [atHq, atBravo] = [hq.consume(), bravo.consume()];
    bravo.powerOff();
    const ids = [];
    for (let turn = 0; turn < rekeys; turn++) {
      ids.push(await hq.send(bravo, `order ${turn}`));
      await amend(hq, REKEY);
      await spread(hq, alpha);
    }
    await time.runFor(HOUR);

    bravo.powerOn();
    await expectPass(bravo, await bravo.send(hq, "back on net"));
    for (const id of ids) await expectPass(hq, id);
    expect(atBravo.consumed()).toEqual(ids.map((_, turn) => `order ${turn}`));
    expect(atHq.consumed()).toEqual(["back on net"]);
  });

  test("a station that was out of range for two rekeys rejoins with nothing to send", async () => {
    const { hq, alpha, bravo, medium, time, amend } = await netOf(["hq", "alpha", "bravo"], { on });
    medium.partition([bravo]);
    for (const amendment of [REKEY, REKEY]) await amend(hq, amendment);
    await time.runFor(2 * HOUR);
    expect(versionsOf(alpha, bravo)).toEqual([3, 1]);
    medium.mend();
    await spread(hq, bravo);
  });

  test("an update crosses relays, and the roster shows who lacks it", async () => {
    const { corps, division, brigade, battalion, time, amend } = await netOf(
      ["corps", "division", "brigade", "battalion"],
      { on, chain: true },
    );
    const lacking = async () => {
      const { version, stations } = await corps.call("roster", {});
      return stations.filter((station) => station.version !== version).map(({ name }) => name);
    };
    battalion.powerOff();
    await amend(corps, REKEY);
    await spread(corps, division, brigade);
    await time.runFor(5 * MINUTE);
    expect(await lacking()).toEqual(["battalion"]);

    battalion.powerOn();
    await spread(corps, battalion);
    await time.runFor(5 * MINUTE);
    expect(await lacking()).toEqual([]);
  });
});

test("an update crosses a lossy radio with the smallest MTU", async () => {
  const radio = { loss: 0.1, settings: { mtu: 64 } };
  const { hq, alpha, bravo, medium, amend } = await netOf(["hq", "alpha", "bravo"], { radio, chain: true });
  await amend(hq, { ...REKEY, add: ["charlie", "delta"] });
  await spread(hq, alpha, bravo);
  expect(medium.total().oversize).toBe(0);
});

test("the largest update reaches a neighbour, and a larger one is refused", async () => {
  const { hq, alpha, amend } = await netOf(["hq", "alpha"], { on: "lan" });
  const names = Array.from({ length: 401 }, (_, at) => `unit-${at}`.padEnd(32, "x"));
  await expect(async () => amend(hq, { add: names })).rejects.toThrow("400 stations");
  await amend(hq, { add: names.slice(1) });
  await spread(hq, alpha);
});

test("an update spreads when one station has skipped the key that the others hold", async () => {
  const { hq, alpha, medium, world } = await netOf(["hq", "alpha"]);
  medium.cut();
  await alpha.call("apply", { update: world.amend(REKEY).update });
  await hq.call("apply", { update: world.amend(REKEY).update });
  medium.mend();
  await spread(hq, alpha);
});

test("an old, foreign or wrongly signed roster is refused with the reason", async () => {
  const { hq, world } = await netOf(["hq", "alpha"]);
  const [old, current] = [world.amend(REKEY).update, world.amend(REKEY).update];
  expect(await hq.call("apply", { update: current })).toEqual({ version: 3, applied: true });
  expect(await hq.call("apply", { update: current })).toEqual({ version: 3, applied: false });
  const { authority } = world;
  const next = (before = authority) => amendNet(before, REKEY, draw).authority;
  const genuine = next();
  const altered = { ...genuine.signedRoster, bytes: encodeRoster({ ...genuine.roster, version: 9 }) };

  const refusals = [
    [old, "has version 2, and this station already has version 3"],
    [new World(["hq", "alpha"], { seed: 2 }).amend(REKEY).update, "not signed by this net's authority"],
    [formatUpdate(next({ ...authority, secret: hq.fill.signSecret }), draw), "not signed by this net's authority"],
    [formatUpdate({ ...genuine, signedRoster: altered }, draw), "not signed by this net's authority"],
    [formatUpdate(next({ ...authority, roster: { ...authority.roster, net: draw(8) } }), draw), "for another net"],
    [formatUpdate({ ...genuine, netKey: draw(32) }, draw), "key does not match the roster"],
    [current.slice(0, 100), "damaged"],
  ];
  for (const [update, reason] of refusals) {
    const refusal = { code: "bad_roster", message: expect.stringContaining(reason) };
    await expect(hq.call("apply", { update })).rejects.toMatchObject(refusal);
  }
  expect(await hq.call("roster", {})).toMatchObject({ version: 3, keyGeneration: 2 });
});

test("a member cannot offer an old roster, one that it signed, or a key of its own", async () => {
  const { hq, mallory, medium, time, world, amend } = await netOf(["hq", "mallory"], { on: "lan" });
  const first = world.authority;
  await amend(hq, REKEY);
  await spread(hq, mallory);
  const rogue = new Rogue(mallory, hq, medium);
  const next = amendNet(world.authority, REKEY, draw).authority;
  const offer = async ({ signedRoster: { bytes, signature }, netKey }: typeof next) => {
    rogue.say({ kind: "offer", roster: bytes, signature, netKey, skipped: [] });
    await time.runFor(MINUTE);
    return hq.fill.roster.version;
  };

  expect(await offer(first)).toBe(2);
  expect(await offer({ ...next, signedRoster: signRoster(next.roster, mallory.fill.signSecret) })).toBe(2);
  expect(await offer({ ...next, netKey: draw(32) })).toBe(2);
  expect(await offer(next)).toBe(3);
});

describe("an old key does not come back", () => {
  async function afterRemoval(disturb: (net: Awaited<ReturnType<typeof lonePair>>) => Promise<void>) {
    const net = await lonePair();
    const { hq, lost, medium, time } = net;
    const rogue = new Rogue(lost, hq, medium);
    await disturb(net);
    const clerk = hq.consume();
    await time.runFor(MINUTE);
    rogue.say(orderOf("withdraw"));
    await time.runFor(MINUTE);
    expect(await hq.call("roster", {})).toMatchObject({ version: 2, keyGeneration: 1 });
    expect(clerk.seen).toEqual([]);
  }
  const lonePair = () => netOf(["hq", "lost"], { on: "lan" });
  const REMOVAL = { remove: ["lost"] };

  test("with a wiped store", () =>
    afterRemoval(async ({ hq, amend }) => {
      await amend(hq, REMOVAL);
      hq.wipe();
    }));

  test("with a restored backup", () =>
    afterRemoval(async ({ hq, amend }) => {
      const image = hq.backup();
      await amend(hq, REMOVAL);
      hq.restore(image);
    }));

  test("with the first fill loaded again", () =>
    afterRemoval(async ({ hq, amend }) => {
      const { fill } = hq;
      await amend(hq, REMOVAL);
      hq.fill = fill;
      await hq.powerCycle();
    }));

  test.each(CUT_POINTS.slice(1))("with a power cut %s, and later a wiped store", (point) =>
    afterRemoval(async ({ hq, time, world }) => {
      hq.cutPowerAt(point, { then: () => hq.powerOn() });
      hq.connect().request("apply", { update: world.amend(REMOVAL).update });
      await time.runFor(MINUTE);
      hq.wipe();
    }),
  );
});

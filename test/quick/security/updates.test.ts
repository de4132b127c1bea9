import { describe, expect, test } from "vitest";
import { amendNet } from "../../../protocol/authority.js";
import { encodeRoster, signRoster } from "../../../protocol/roster.js";
import { formatUpdate } from "../../../protocol/update.js";
import { CUT_POINTS, MINUTE, SeededRandom, World } from "../../../src/sim/index.js";
import { orderOf } from "../../rigs/sim/forgeries.js";
import { netOf, spread } from "../../rigs/sim/members.js";
import { Rogue } from "../../rigs/sim/rogue.js";

const REKEY = { rekey: true };
const random = new SeededRandom("updates");
const draw = (length: number) => random.bytes(length);

test("an update crosses a lossy radio with the smallest MTU", async () => {
  const radio = { loss: 0.1, settings: { mtu: 64 } };
  const { hq, alpha, bravo, medium, amend } = await netOf(["hq", "alpha", "bravo"], { radio, chain: true });
  await amend(hq, { ...REKEY, add: ["charlie", "delta"] });
  await spread(hq, alpha, bravo);
  expect(medium.total().oversize).toBe(0);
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

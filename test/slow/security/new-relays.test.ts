import { createSecretKey } from "node:crypto";
import { describe, expect, test } from "vitest";
import { amendNet } from "../../../protocol/authority.js";
import { encodeFrame, type Frame } from "../../../protocol/frame.js";
import { sealHop, WIRE_VERSION } from "../../../protocol/hop-seal.js";
import { encodeIntroduction } from "../../../protocol/introduction.js";
import { deriveKey } from "../../../protocol/keys.js";
import { signRoster } from "../../../protocol/roster.js";
import { HOUR, MINUTE, SECOND, SeededRandom, type Station } from "../../../src/sim/index.js";
import type { Medium } from "../../../src/sim/medium.js";
import { Rogue } from "../../rigs/sim/rogue.js";
import { frameOf } from "../../rigs/protocol/samples.js";
import { Eavesdropper } from "../../rigs/sim/eavesdropper.js";
import { beaconOf, orderOf, whole } from "../../rigs/sim/forgeries.js";
import { expectPass, MEDIA, netOf, spread, versionsOf } from "../../rigs/sim/members.js";

const CHAIN = ["hq", "relay", "vehicle"] as const;
const SWAP = { replace: ["relay"] };

/** Switches them on, each in range of the next only. */
function lineUp(medium: Medium, ...stations: Station[]): void {
  medium.setRange(stations.slice(1).map((station, at) => [stations[at], station]));
  for (const station of stations) station.powerOn();
}

async function expectTraffic(from: Station, to: Station, withinMs: number): Promise<void> {
  to.consume();
  await expectPass(from, await from.send(to.name, "radio check"), withinMs);
  expect(versionsOf(to)).toEqual(versionsOf(from));
}

/** What a former member can send for ever, in any station's name. */
function underHailKey({ fill }: Station, station: number, fields: Partial<Frame>): Uint8Array {
  const key = createSecretKey(deriveKey("hail", fill.authorityKey, fill.roster.net));
  return sealHop(key, { version: WIRE_VERSION, generation: 0, station, counter: 0n }, encodeFrame(frameOf(fields)));
}

describe.each(MEDIA)("on the %s, stations take the update from", (on) => {
  const chainOf = <const Name extends string>(names: readonly Name[]) => netOf(names, { on, chain: true });

  test("the new box of their only relay", async () => {
    const { hq, relay, vehicle, medium, world, amend } = await chainOf(CHAIN);
    relay.powerOff();
    const box = world.add("relay", (await amend(hq, SWAP)).get("relay")!);
    expect(box.fill.pastKeys).toEqual([]);
    lineUp(medium, hq, box, vehicle);
    await expectTraffic(hq, vehicle, 2 * MINUTE);
  });

  test.each([false, true])("a newly added relay (with a new net key: %s)", async (rekey) => {
    const { hq, vehicle, medium, world, time, amend } = await chainOf(["hq", "vehicle"]);
    medium.setRange([]);
    await time.runFor(HOUR);
    const box = world.add("relay", (await amend(hq, { add: ["relay"], rekey })).get("relay")!);
    lineUp(medium, hq, box, vehicle);
    await expectTraffic(hq, vehicle, 2 * MINUTE);
  });

  test.each([[[["near", "far"]]], [[["near"], ["far"]]], [[["far"], ["near"]]]])(
    "two adjacent relays, swapped as %j",
    async (updates) => {
      const { hq, vehicle, medium, world, amend } = await chainOf(["hq", "near", "far", "vehicle"]);
      for (const name of ["near", "far"]) world.station(name).powerOff();
      for (const replace of updates) for (const [name, fill] of await amend(hq, { replace })) world.add(name, fill);
      lineUp(medium, hq, world.station("near"), world.station("far"), vehicle);
      await expectTraffic(hq, vehicle, 5 * MINUTE);
    },
  );

  test("a new box, though the update was applied nowhere", async () => {
    const { hq, relay, vehicle, medium, world } = await chainOf(CHAIN);
    relay.powerOff();
    const box = world.add("relay", world.amend(SWAP).fills.get("relay")!);
    lineUp(medium, hq, box, vehicle);
    await spread(box, hq, vehicle);
    await expectTraffic(hq, vehicle, 2 * MINUTE);
  });

  test("a new box, after a swap, a removal and more rekeys than anybody keeps, all while they were off", async () => {
    const { hq, relay, vehicle, lost, medium, world, time, amend } = await chainOf([...CHAIN, "lost"]);
    for (const station of [relay, vehicle]) station.powerOff();
    const box = world.add("relay", (await amend(hq, SWAP)).get("relay")!);
    await amend(hq, { remove: ["lost"] });
    for (let turn = 0; turn < 33; turn++) await amend(hq, { rekey: true });
    lineUp(medium, hq, box);
    await time.runFor(6 * HOUR);

    const spies = [relay, lost].map(({ fill }) => new Eavesdropper(fill, medium));
    lineUp(medium, hq, box, vehicle);
    for (const station of [relay, lost]) {
      medium.place(station, [hq, box, vehicle]);
      station.powerOn();
    }
    await spread(hq, vehicle);
    await expectTraffic(hq, vehicle, 5 * MINUTE);
    await time.runFor(HOUR);
    expect(versionsOf(relay, lost)).toEqual([1, 1]);
    expect(spies.filter((spy) => spy.finds(hq.fill.netKey))).toEqual([]);
  });
});

test("the update crosses a new relay on a lossy radio with the smallest MTU", async () => {
  const radio = { loss: 0.1, settings: { mtu: 64 } };
  const { hq, relay, vehicle, medium, world, amend } = await netOf(CHAIN, { radio, chain: true });
  relay.powerOff();
  lineUp(medium, hq, world.add("relay", (await amend(hq, SWAP)).get("relay")!), vehicle);
  await expectTraffic(hq, vehicle, 10 * MINUTE);
  expect(medium.total().oversize).toBe(0);
});

test("a new IP hub that has no addresses is found by the stations that call in", async () => {
  const peers: Record<string, string[]> = { hub: [], alpha: ["hub", "bravo"], bravo: ["hub", "alpha"] };
  const { hub, alpha, bravo, world, time } = await netOf(["hub", "alpha", "bravo"], { on: "lan", ip: { peers } });
  hub.powerOff();
  await time.runFor(HOUR);
  const box = world.add("hub", world.amend({ replace: ["hub"] }).fills.get("hub")!);
  Object.assign(peers, { [box.label]: [], alpha: [box.label, "bravo"], bravo: [box.label, "alpha"] });
  box.powerOn();
  await time.runFor(90 * SECOND);
  expect(versionsOf(alpha, bravo)).toEqual([2, 2]);
});

test("a courier from a new box brings the update and its messages", async () => {
  const { relay, vehicle, medium, world, time } = await netOf(CHAIN);
  medium.cut();
  relay.powerOff();
  const box = world.add("relay", world.amend(SWAP).fills.get("relay")!);
  medium.cut();
  box.powerOn();
  const clerk = vehicle.consume();
  await box.send("vehicle", "by hand");
  const records: string[] = [];
  for (let after: string | undefined; ;) {
    const page = await box.call("export", { after });
    records.push(...page.records);
    if ((after = page.next) === undefined) break;
  }
  expect(await vehicle.call("import", { records })).toMatchObject({ unreadable: 0 });
  await time.runFor(SECOND);
  expect([versionsOf(vehicle), clerk.consumed()]).toEqual([[2], ["by hand"]]);
});

test("hails end once every station has the update", async () => {
  const { hq, relay, vehicle, medium, world, time, amend } = await netOf(CHAIN, { chain: true });
  relay.powerOff();
  const box = world.add("relay", (await amend(hq, SWAP)).get("relay")!);
  lineUp(medium, hq, box, vehicle);
  await time.runFor(10 * MINUTE);
  const { frames, next } = await box.call("monitor", { link: "air" });
  expect(frames.map(({ verdict }) => verdict)).toContain("hail");
  await time.runFor(HOUR);
  const later = await box.call("monitor", { link: "air", after: next });
  expect(new Set(later.frames.map(({ verdict }) => verdict))).toEqual(new Set(["ok"]));
});

test.each(MEDIA)("on the %s, an outsider's frames change nothing that a new box or an absentee sends", async (on) => {
  async function framesSent(withOutsider: boolean) {
    const { hq, relay, vehicle, medium, world, time } = await netOf(CHAIN, { on });
    for (const station of [hq, relay]) station.powerOff();
    const box = world.add("relay", world.amend(SWAP).fills.get("relay")!);
    medium.cut();
    box.powerOn();
    const frames: string[] = [];
    medium.capture(({ from, bytes }) => frames.push(`${from} ${bytes.length}`));
    const random = new SeededRandom("outsider");
    for (let turn = 0; turn < 240; turn++) {
      const header = { version: WIRE_VERSION, generation: turn, station: 1 + (turn % 5), counter: BigInt(turn) };
      const plain = encodeFrame(frameOf({ items: [beaconOf(1 + (turn % 3))] }));
      const frame = sealHop(createSecretKey(random.bytes(32)), header, plain);
      for (const station of withOutsider ? [box, vehicle] : []) medium.inject(station, frame);
      await time.runFor(SECOND);
    }
    return frames;
  }
  expect(await framesSent(true)).toEqual(await framesSent(false));
});

describe("with the hail key, a removed station cannot", () => {
  test("get a message through, or a roster that the authority did not sign", async () => {
    const { hq, lost, medium, world, time, amend } = await netOf(["hq", "lost"], { on: "lan" });
    const clerk = hq.consume();
    const rogue = new Rogue(lost, hq, medium);
    await amend(hq, { remove: ["lost"] });
    const random = new SeededRandom("next");
    const next = amendNet(world.authority, { rekey: true }, (length) => random.bytes(length)).authority;
    const offerOf = ({ bytes, signature } = next.signedRoster, netKey = next.netKey) =>
      ({ kind: "offer", roster: bytes, signature, netKey, skipped: [] }) as Parameters<Rogue["say"]>[0];
    const introduce = async (record: ReturnType<typeof offerOf>, sealKey = rogue.keys.publicSealKey) => {
      const items = [whole(encodeIntroduction(sealKey, rogue.seal([record])))];
      medium.inject(hq, underHailKey(lost, rogue.number, { told: [rogue.target], items }));
      await time.runFor(SECOND);
      return hq.fill.roster.version;
    };

    expect(await introduce(orderOf("withdraw"))).toBe(2);
    expect(await introduce(offerOf(signRoster(next.roster, lost.fill.signSecret)))).toBe(2);
    expect(await introduce(offerOf(next.signedRoster, lost.fill.netKey))).toBe(2);
    expect(await introduce(offerOf(), Buffer.alloc(32))).toBe(2);
    expect(clerk.seen).toEqual([]);
    expect(await introduce(offerOf())).toBe(3);
  });

  test("open the introduction that it draws in an absentee's name", async () => {
    const { hq, alpha, lost, medium, time, amend } = await netOf(["hq", "alpha", "lost"], { on: "lan" });
    for (const station of [alpha, lost]) station.powerOff();
    await amend(hq, { remove: ["lost"] });
    await time.runFor(10 * MINUTE);
    const [spy, absentee] = [lost, alpha].map(({ fill }) => new Eavesdropper(fill, medium));
    for (const { fill } of [alpha, lost]) medium.inject(hq, underHailKey(lost, fill.station, { items: [beaconOf(1)] }));
    await time.runFor(10 * MINUTE);
    expect([absentee.finds(hq.fill.netKey), spy.finds(hq.fill.netKey)]).toEqual([true, false]);
  });

  test("fill the channel or the store", async () => {
    const { hq, alpha, lost, medium, time, amend } = await netOf(["hq", "alpha", "lost"]);
    lost.powerOff();
    await amend(hq, { remove: ["lost"] });
    await spread(hq, alpha);
    const { counters } = medium.port(hq);
    const [beforeMs, beforeKeys] = [counters.airtimeMs, hq.backup().contents.size];
    for (let turn = 0; turn < 900; turn++) {
      const slice = { kind: "slice", id: 64 + turn, size: 80_000, index: 0, bytes: Buffer.alloc(400), ageSeconds: 0 };
      const items = [turn % 3 === 2 ? slice : beaconOf(turn % 3 === 0 ? 1 : 9 + turn)] as Frame["items"];
      medium.inject(hq, underHailKey(lost, alpha.fill.station, { told: [hq.fill.station], items }));
      await time.runFor(SECOND);
    }
    expect((counters.airtimeMs - beforeMs) / (900 * SECOND)).toBeLessThan(0.02);
    expect(hq.backup().contents.size).toBe(beforeKeys);
  });
});

import { expect, test } from "vitest";
import { MAX_LIVED } from "../../../protocol/claim-terms.js";
import { HOUR, MINUTE, simulate, type Station } from "../../../src/sim/index.js";
import { command, listen, texts } from "../../rigs/sim/scout.js";

const net = () => simulate(["hq", "alpha", "bravo", "charlie"], { ip: {} });
const takeOver = (station: Station, more = {}) => listen(station, { takeover: true, ...more });
const FORBIDDEN = { code: "forbidden" };

async function move(from: Station, to: Station, more = {}) {
  await from.call("migrate", { listener: "scout", to: to.name });
  const moved = await listen(to, more);
  await from.time.runFor(MINUTE);
  return moved;
}

async function expectServed(hq: Station, listener: Awaited<ReturnType<typeof listen>>) {
  const text = `at ${hq.time.nowMs()}`;
  await hq.settled(await command(hq, text), HOUR);
  expect([texts(listener).at(-1), listener.heard("superseded")]).toEqual([text, []]);
}

test("a takeover elsewhere is forbidden with the cause and the cure, also after a restart", async () => {
  const { hq, alpha, charlie, time } = net();
  const scout = await listen(alpha, { standby: ["bravo"] });
  await time.runFor(MINUTE);
  await charlie.powerCycle();
  await expect(takeOver(charlie)).rejects.toMatchObject({
    code: "forbidden",
    message: expect.stringMatching(/lives at alpha.*Only alpha, bravo may take it over\. Add charlie to its standby/),
  });
  await expectServed(hq, scout);
});

test.each([["Bravo"], ["recce"], ["all"]])(
  "a standby of %s travels with a move and survives restarts",
  async (name) => {
    const { world, hq, alpha, bravo, charlie, time } = net();
    await hq.call("apply", { update: world.amend({ groups: { recce: ["bravo"] } }).update });
    await time.runFor(MINUTE);
    await listen(alpha, { standby: [name] });
    await move(alpha, charlie);
    for (const station of [hq, bravo, charlie]) await station.powerCycle();
    const old = await listen(charlie);
    await expectServed(hq, await takeOver(bravo));
    await time.runFor(MINUTE);
    expect(old.heard("superseded")).toEqual([{ listener: "scout", station: "bravo" }]);
  },
);

test("a station where it has lived can take it over, even after a takeover", async () => {
  const { hq, alpha, bravo, charlie } = net();
  await listen(alpha);
  await move(alpha, bravo);
  await expectServed(hq, await takeOver(alpha));
  await expectServed(hq, await takeOver(bravo));
  await expect(takeOver(charlie)).rejects.toMatchObject(FORBIDDEN);
});

test("a listener changes its standby, and a new one that was off is told", async () => {
  const { hq, alpha, bravo, charlie, time } = net();
  const scout = await listen(alpha, { standby: ["bravo"] });
  await expectServed(hq, scout);
  for (const station of [hq, charlie]) station.powerOff();
  await scout.call("listen", { listener: "scout", unicastFrom: ["*"], standby: ["charlie"] });
  await time.runFor(HOUR);
  await expect(takeOver(bravo)).rejects.toMatchObject(FORBIDDEN);
  charlie.powerOn();
  await time.runFor(HOUR);
  alpha.powerOff();
  const heir = await takeOver(charlie);
  await time.runFor(MINUTE);
  hq.powerOn();
  await expectServed(hq, heir);
});

test("a bad standby is refused, and changes nothing", async () => {
  const { alpha, bravo } = net();
  await expect(listen(alpha, { standby: ["nowhere"] })).rejects.toMatchObject({ code: "unknown_station" });
  await listen(bravo);
});

test("a sender that missed the moves follows them while every earlier station is off", async () => {
  const { hq, alpha, bravo, charlie } = net();
  await expectServed(hq, await listen(alpha));
  hq.powerOff();
  await move(alpha, bravo);
  const scout = await move(bravo, charlie);
  for (const station of [alpha, bravo]) station.powerOff();
  hq.powerOn();
  await expectServed(hq, scout);
});

test("only the latest stations where it has lived count", async () => {
  const names = Array.from({ length: MAX_LIVED + 2 }, (_, at) => `s${at}`);
  const sim = simulate(names, { ip: {} });
  const stations = names.map((name) => sim[name] as Station);
  await listen(stations[0]!);
  for (const [at, station] of stations.slice(1).entries()) await move(stations[at]!, station);
  await expect(takeOver(stations[0]!)).rejects.toMatchObject(FORBIDDEN);
  await expectServed(stations[0]!, await takeOver(stations[1]!));
});

test("a station that has not heard of it asks before it takes over", async () => {
  const { hq, alpha, bravo, charlie, time } = net();
  for (const station of [bravo, charlie]) station.powerOff();
  await listen(alpha, { standby: ["bravo"] });
  await time.runFor(MINUTE);
  for (const station of [bravo, charlie]) station.powerOn();
  await expect(takeOver(charlie)).rejects.toMatchObject(FORBIDDEN);
  bravo.wipe();
  await expectServed(hq, await takeOver(bravo));
  await expectServed(hq, await takeOver(alpha));
});

test("a first claim at a station that had not heard of it gives way", async () => {
  const { hq, alpha, charlie, time } = net();
  charlie.powerOff();
  const scout = await listen(alpha);
  await time.runFor(MINUTE);
  charlie.powerOn();
  const intruder = await listen(charlie);
  await expectServed(hq, scout);
  await time.runFor(MINUTE);
  expect([texts(intruder), intruder.heard("superseded")]).toEqual([[], [{ listener: "scout", station: "alpha" }]]);
  await expect(takeOver(charlie)).rejects.toMatchObject(FORBIDDEN);
  await expectServed(charlie, scout);
});

test.each([true, false])("a claim across a partition takes nothing: takeover %s", async (takeover) => {
  const { hq, alpha, charlie, lan, time } = net();
  lan.partition([charlie]);
  const scout = await listen(alpha);
  await expectServed(hq, scout);
  const intruder = await listen(charlie, { takeover });
  await time.runFor(HOUR);
  lan.mend();
  await command(charlie, "brings a reminder");
  await time.runFor(HOUR);
  await expectServed(hq, scout);
  expect(intruder.heard("event").filter(({ station }) => station === "hq")).toEqual([]);
  expect(intruder.heard("superseded")).toHaveLength(takeover ? 1 : 0);
  if (!takeover) await charlie.call("unlisten", { listener: "scout" });
  await expectServed(charlie, scout);
});

test("a sender that first heard an intruder follows the listener once the intruder has given way", async () => {
  const { hq, alpha, charlie, lan, time } = net();
  lan.partition([alpha]);
  const scout = await listen(alpha);
  await time.runFor(MINUTE);
  await takeOver(charlie);
  await time.runFor(MINUTE);
  lan.mend();
  await time.runFor(HOUR);
  await expectServed(hq, scout);
});

test.each(["wiped", "late"])("a standby that was %s takes over from a lost station", async (fate) => {
  const { hq, alpha, bravo, time } = net();
  if (fate === "late") bravo.powerOff();
  const old = await listen(alpha, { standby: ["bravo"] });
  await expectServed(hq, old);
  alpha.powerOff();
  if (fate === "late") bravo.powerOn();
  else bravo.wipe();
  const heir = await takeOver(bravo);
  await expectServed(hq, heir);
  alpha.powerOn();
  await time.runFor(HOUR);
  await expectServed(alpha, heir);
});

test.each([true, false])("a name is free once its heirs are removed: takeover %s", async (takeover) => {
  const { world, hq, alpha, charlie, time } = net();
  await expectServed(hq, await listen(alpha, { standby: ["bravo"] }));
  for (const name of ["alpha", "bravo"]) {
    await expect(takeOver(charlie)).rejects.toMatchObject(FORBIDDEN);
    await hq.call("apply", { update: world.amend({ remove: [name] }).update });
    await time.runFor(10 * MINUTE);
  }
  await expectServed(hq, await listen(charlie, { takeover }));
});

test.each(["wiped", "replaced"])("a %s station frees no name, and has it again when it listens", async (fate) => {
  const { world, hq, alpha, charlie, time } = net();
  await expectServed(hq, await listen(alpha));
  if (fate === "replaced") {
    const { update, fills } = world.amend({ replace: ["alpha"] });
    alpha.powerOff();
    alpha.fill = fills.get("alpha")!;
    await hq.call("apply", { update });
  }
  alpha.wipe();
  if (!alpha.powered) alpha.powerOn();
  const id = await command(hq, "waiting");
  await time.runFor(10 * MINUTE);
  await charlie.call("locate", { listener: "scout" });
  await time.runFor(MINUTE);
  await expect(takeOver(charlie)).rejects.toMatchObject(FORBIDDEN);
  const again = await listen(alpha);
  await hq.settled(id, HOUR);
  expect(texts(again)).toEqual(["waiting"]);
});

test("a freed name keeps no heirs", async () => {
  const { hq, alpha, bravo, charlie, time } = net();
  await listen(alpha, { standby: ["charlie"] });
  await (await move(alpha, bravo)).call("unlisten", { listener: "scout" });
  await expectServed(hq, await listen(bravo));
  await time.runFor(MINUTE);
  for (const station of [alpha, charlie]) await expect(takeOver(station)).rejects.toMatchObject(FORBIDDEN);
});

test("a name that was used again moves to a station that missed that it was freed", async () => {
  const { hq, alpha, bravo, charlie, time } = net();
  await expectServed(hq, await listen(alpha));
  charlie.powerOff();
  await alpha.call("unlisten", { listener: "scout" });
  await time.runFor(MINUTE);
  await listen(bravo);
  await time.runFor(HOUR);
  charlie.powerOn();
  await expectServed(hq, await move(bravo, charlie));
});

test("a station that was off when a name was freed can take it", async () => {
  const { hq, alpha, charlie, time } = net();
  await expectServed(hq, await listen(alpha));
  charlie.powerOff();
  await alpha.call("unlisten", { listener: "scout" });
  await time.runFor(HOUR);
  charlie.powerOn();
  await expectServed(hq, await listen(charlie));
});

test("when its station has been removed, the refusal's cure gets the name from its standby", async () => {
  const { world, hq, alpha, bravo, charlie, time } = net();
  await expectServed(hq, await listen(alpha, { standby: ["bravo"] }));
  await hq.call("apply", { update: world.amend({ remove: ["alpha"] }).update });
  await time.runFor(10 * MINUTE);
  await expect(listen(charlie)).rejects.toThrow(
    "Only bravo may take it over. Take it over there first, with charlie in its standby.",
  );
  await takeOver(bravo, { standby: ["charlie"] });
  await time.runFor(MINUTE);
  await expectServed(hq, await takeOver(charlie));
});

test("after a split net each event reaches one of two listeners, both stations warn, and unlisten ends it", async () => {
  const { hq, alpha, bravo, charlie, lan, time } = net();
  lan.partition([bravo, charlie]);
  const [near, far] = [await listen(alpha), await listen(charlie)];
  await time.runFor(HOUR);
  lan.mend();
  for (const sender of [hq, bravo]) await sender.settled(await command(sender, sender.name), HOUR);
  await time.runFor(HOUR);
  expect([texts(near), texts(far)]).toEqual([["hq"], ["bravo"]]);
  for (const { warnings } of [alpha, charlie])
    expect(warnings).toEqual([expect.stringMatching(/"scout", which lives here.*wilco unlisten/)]);
  await charlie.call("unlisten", { listener: "scout" });
  for (const sender of [bravo, charlie]) await expectServed(sender, near);
});

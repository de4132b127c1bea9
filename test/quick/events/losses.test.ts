import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { HOUR, MINUTE, type Station } from "../../../src/sim/index.js";
import { settledChain } from "../../rigs/sim/chain.js";
import { command, listen, net, texts } from "../../rigs/sim/scout.js";

const register = (station: Station) => station.call("listen", { listener: "boss", unicastFrom: ["*"] });

async function moveBoss(from: Station, to: Station): Promise<void> {
  await register(from);
  await from.call("migrate", { listener: "boss", to: to.name });
  await register(to);
}

test("an event that was rejected and resent is marked after a takeover", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  const old = await listen(alpha, { standby: ["hq"] }, false);
  const id = await command(hq, "seen");
  await time.runUntil(() => texts(old).length === 1);
  bravo.powerOff();
  await old.call("fail", { id, reason: "not now" });
  await hq.settled(id);
  lan.partition([alpha]);
  await hq.call("emcon", { on: true });
  await hq.call("resend", { id });
  const heir = await listen(hq, { takeover: true });
  await hq.settled(id, MINUTE);
  expect(heir.heard("event")).toMatchObject([{ id, redelivered: true }]);
});

test("of two takeovers that missed each other, the winner's events are marked even if it has moved", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  lan.partition([hq]);
  const loser = await listen(hq, { takeover: true }, false);
  const id = await command(hq, "in hand");
  await (await listen(alpha, { takeover: true })).call("migrate", { listener: "scout", to: "bravo" });
  const winner = await listen(bravo);
  alpha.powerOff();
  await time.runFor(MINUTE);
  lan.mend();
  await command(bravo, "brings a reminder");
  await hq.settled(id, HOUR);
  expect([texts(loser), winner.heard("event").at(-1)]).toMatchObject([["in hand"], { id, redelivered: true }]);
});

test.each([
  ["is not taken", false],
  ["is marked under EMCON", true],
])("a parcel that was sealed before a takeover and comes late %s", async (_, isSilent) => {
  const { hq, alpha, bravo, lan, time } = net();
  const first = await listen(alpha);
  await hq.settled(await command(hq, "hq knows where it is"));
  await time.runFor(MINUTE);
  const mend = lan.dropWhen(({ from }, to) => from === "hq" && to === "alpha");
  // A new stream goes with its topic in full, so the parcel can be read at a station that has given the listener up.
  const id = await command(hq, "late", { precedence: "priority" });
  await time.runUntil(() => lan.dropped.length > 0);
  const [late] = lan.dropped;
  await first.call("migrate", { listener: "scout", to: "bravo" });
  const moved = await listen(bravo, {}, false);
  await time.runUntil(() => texts(moved).length > 0);
  lan.cut();
  mend();
  const heir = await listen(alpha, { takeover: true });
  await alpha.call("emcon", { on: isSilent });
  lan.inject(alpha, late!.bytes, "hq");
  await time.runFor(MINUTE);
  expect([moved.heard("event"), heir.heard("event")]).toMatchObject([
    [{ id, redelivered: false }],
    isSilent ? [{ id, redelivered: true }] : [],
  ]);
});

test("a listener that registers again at its wiped station can still move", async () => {
  const { hq, alpha, bravo, time } = net();
  await listen(alpha, { takeover: true });
  await hq.settled(await command(hq, "before"));
  alpha.wipe();
  const waiting = await command(hq, "during");
  const again = await listen(alpha);
  await hq.settled(waiting, MINUTE);
  await again.call("migrate", { listener: "scout", to: "bravo" });
  const moved = await listen(bravo);
  await time.runFor(MINUTE);
  await hq.settled(await command(hq, "after"), 10 * MINUTE);
  expect([texts(moved), moved.heard("superseded")]).toEqual([["after"], []]);
});

test.each(["wiped", "restored"])("a late hand-off from a %s station marks what was handed over since", async (fate) => {
  const { hq, alpha, bravo, lan, time } = net();
  const first = await listen(alpha);
  await hq.settled(await command(hq, "before"));
  const image = fate === "restored" ? alpha.backup() : undefined;
  await hq.call("ping", { to: "alpha" });
  const mend = lan.dropWhen(({ from }) => from === "alpha");
  first.request("migrate", { listener: "scout", to: "bravo" });
  await time.runFor(100);
  const handOff = [...lan.dropped];
  alpha.restore(image);
  mend();
  const second = await listen(alpha, {}, false);
  const id = await command(hq, "twice");
  await time.runFor(MINUTE);
  for (const { bytes } of handOff) lan.inject(bravo, bytes, "alpha");
  await time.runFor(100);
  const moved = await listen(bravo);
  await hq.settled(id, HOUR);
  await hq.settled(await command(hq, "once"), HOUR);
  expect([texts(second), moved.heard("event")]).toMatchObject([
    ["twice"],
    [{ id, redelivered: true }, { redelivered: false }],
  ]);
});

test.each(["restarted", "wiped before the listener came"])("a move from a station %s marks nothing", async (fate) => {
  const { hq, alpha, bravo, lan, time } = net();
  await hq.call("ping", { to: "alpha" });
  if (fate !== "restarted") alpha.wipe();
  await hq.call("ping", { to: "alpha" });
  await listen(alpha);
  await hq.settled(await command(hq, "before"));
  await alpha.powerCycle();
  await time.runFor(MINUTE);
  lan.partition([hq]);
  const id = await command(hq, "in mid-move");
  await (await listen(alpha)).call("migrate", { listener: "scout", to: "bravo" });
  const moved = await listen(bravo);
  lan.mend();
  await hq.settled(id, HOUR);
  expect(moved.heard("event")).toMatchObject([{ id, redelivered: false }]);
});

test.each(["wiped", "restored"])("a source that has moved is not waited for by a %s listener", async (fate) => {
  const { hq, alpha, bravo, time } = net();
  await listen(alpha);
  await time.runFor(MINUTE);
  const image = fate === "restored" ? alpha.backup() : undefined;
  await hq.settled(await command(hq, "from hq"));
  const inFlight = await command(hq, "as it leaves");
  await moveBoss(hq, bravo);
  await hq.settled(inFlight);
  await time.runFor(MINUTE);
  alpha.restore(image);
  const again = await listen(alpha);
  await time.runFor(MINUTE);
  await bravo.settled(await command(bravo, "from bravo"), 10 * MINUTE);
  expect(texts(again)).toEqual(["from bravo"]);
});

test("a source's events wait for those at its last station, until that station is wiped", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  const scout = await listen(alpha);
  await time.runFor(MINUTE);
  lan.partition([alpha]);
  await command(hq, "left behind");
  await moveBoss(hq, bravo);
  hq.powerOff();
  lan.mend();
  const id = await command(bravo, "from bravo");
  await time.runFor(HOUR);
  expect(texts(scout)).toEqual([]);
  hq.wipe();
  hq.powerOn();
  await bravo.settled(id, HOUR);
  expect(texts(scout)).toEqual(["from bravo"]);
});

test("two listeners of one name, out of range and getting events at the same moments, find each other out", async () => {
  const { a, c, air, time } = await settledChain(["a", "b", "c"], { radio: { profile: "transparent" } });
  air.cut();
  const rivals = [await listen(a, { standby: ["c"] }), await listen(c)];
  await time.runFor(5 * MINUTE);
  air.mend();
  for (let round = 0; round < 3; round++) {
    await time.runFor(HOUR);
    await Promise.all([command(a, "tick"), command(c, "tick")]);
  }
  await time.runFor(MINUTE);
  expect(rivals.flatMap((rival) => rival.heard("superseded"))).toHaveLength(1);
});

test("an event for a moving listener is marked if another listener of that name takes it at the destination", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  bravo.powerOff();
  const old = await listen(alpha, {}, false);
  await time.runFor(MINUTE);
  const id = await command(hq, "once");
  await time.runUntil(() => texts(old).length === 1);
  const image = hq.backup();
  await old.call("pass", { id });
  alpha.connect().request("migrate", { listener: "scout", to: "bravo" });
  await time.runFor(MINUTE);
  hq.restore(image);
  await time.runFor(MINUTE);
  expect(await hq.call("locate", { listener: "scout" })).toEqual({ station: "bravo", moving: true });
  alpha.powerOff();
  lan.partition([bravo]);
  bravo.powerOn();
  const rival = await listen(bravo);
  await time.runFor(MINUTE);
  lan.mend();
  await time.runFor(HOUR);
  expect(rival.heard("event")).toMatchObject([{ id, redelivered: true }]);
});

test("events are marked at a first claim that was made elsewhere in ignorance", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  lan.partition([bravo]);
  const old = await listen(alpha, { standby: ["bravo"] }, false);
  const id = await command(hq, "seen");
  await time.runUntil(() => texts(old).length === 1);
  alpha.powerOff();
  const rival = await listen(bravo);
  await time.runFor(MINUTE);
  lan.mend();
  await hq.settled(id);
  expect(rival.heard("event")).toMatchObject([{ id, redelivered: true }]);
});

test("a station that loses its own listener to one that has moved marks the events that it had handed over", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  lan.partition([hq]);
  const loser = await listen(hq, { standby: ["alpha"] }, false);
  const id = await command(hq, "in hand");
  await time.runUntil(() => texts(loser).length === 1);
  const mover = await listen(alpha);
  await time.runFor(MINUTE);
  await mover.call("migrate", { listener: "scout", to: "bravo" });
  const winner = await listen(bravo);
  await time.runFor(MINUTE);
  lan.mend();
  await hq.powerCycle();
  await bravo.settled(await command(bravo, "prompts its claim"));
  await hq.settled(id);
  expect(winner.heard("event").find((event) => event.id === id)).toMatchObject({ redelivered: true });
});

test("an event that was taken back is marked after two moves, though it never reached the station between", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  const first = await listen(alpha, { window: 3 }, false);
  const failed = await command(hq, "fails");
  await command(hq, "small");
  const large = await command(hq, "", { body: { format: "bytes", bytes: randomBytes(60_000) } });
  await time.runUntil(() => first.heard("event").length === 3);
  await first.call("fail", { id: failed, reason: "not now" });
  await hq.settled(failed);
  const mend = lan.dropWhen(({ from, bytes }) => from === "hq" && bytes.length > 1000);
  await first.call("migrate", { listener: "scout", to: "bravo" });
  const second = await listen(bravo);
  await time.runFor(MINUTE);
  expect((await bravo.call("inbox", {})).messages.map(({ seq }) => seq)).toEqual([2]);
  await second.call("migrate", { listener: "scout", to: "hq" });
  const third = await listen(hq);
  mend();
  await hq.call("resend", { id: failed });
  await hq.settled(large, HOUR);
  expect(third.heard("event").at(-1)).toMatchObject({ id: large, redelivered: true });
});

test("a takeover on a disk that was copied back marks the events that wait there", async () => {
  const { hq, alpha, time } = net();
  (await listen(alpha)).close();
  const id = await command(hq, "twice");
  await time.runFor(MINUTE);
  const image = alpha.backup();
  const first = await listen(alpha);
  await hq.settled(id);
  alpha.restore(image);
  const second = await listen(alpha, { takeover: true });
  await time.runFor(MINUTE);
  expect([...first.heard("event"), ...second.heard("event")]).toMatchObject([
    { id, redelivered: false },
    { id, redelivered: true },
  ]);
});

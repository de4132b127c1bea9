import { expect, test } from "vitest";
import { bodyOf, HOUR, MINUTE, SECOND, simulate } from "../../../src/sim/index.js";
import { command, listen, net, texts } from "../../rigs/sim/scout.js";

test("an event for a listener that nobody has heard of waits, and says so", async () => {
  const { hq, alpha, time } = net();
  const id = await command(hq, "early");
  await time.runFor(HOUR);
  expect(await hq.call("status", { id })).toMatchObject({
    topic: "scout",
    source: "boss",
    subject: "command.control",
    recipients: [{ name: "scout", status: "pending", reason: "no station is known to have that listener" }],
  });
  const scout = await listen(alpha);
  expect((await hq.settled(id, MINUTE)).recipients[0]!.status).toBe("pass");
  expect(scout.heard("event")).toMatchObject([
    { id, listener: "scout", source: "boss", station: "hq", seq: 1, unicast: true, redelivered: false },
  ]);
});

test("a listener at the source's own station needs no link", async () => {
  const { hq, lan } = net();
  lan.cut();
  await listen(hq);
  expect((await hq.settled(await command(hq, "local"), SECOND)).recipients[0]!.status).toBe("pass");
});

test("an event from a source that the listener does not take is rejected", async () => {
  const { hq, alpha } = net();
  const scout = await listen(alpha, { unicastFrom: ["colonel"] });
  expect((await hq.settled(await command(hq, "no"))).recipients).toMatchObject([
    { cause: "rejected", reason: expect.stringContaining("source") },
  ]);
  expect(texts(scout)).toEqual([]);
});

test("a rejection and its hold move with the listener, and a resend follows it", async () => {
  const { hq, alpha, bravo, time } = net();
  const scout = await listen(alpha, {}, false);
  const [bad, next] = [await command(hq, "bad"), await command(hq, "next")];
  await time.runUntil(() => texts(scout).length === 1);
  await scout.call("fail", { id: bad, reason: "no such order" });
  await scout.call("migrate", { listener: "scout", to: "bravo", state: '{"n":12345678901234567890}' });
  const moved = await listen(bravo);
  expect(moved.answer.state).toBe('{"n":12345678901234567890}');
  await time.runFor(MINUTE);
  expect(texts(moved)).toEqual([]);
  expect(await hq.statusOf(next)).toMatchObject({ stage: "held", heldBy: bad });
  await hq.call("resend", { id: bad, body: bodyOf("good") });
  await hq.settled(next, MINUTE);
  expect(texts(moved)).toEqual(["good", "next"]);
});

test("a move waits for the verdict in hand, and the destination keeps events until the listener comes", async () => {
  const { hq, alpha, bravo, time } = net();
  const scout = await listen(alpha, {}, false);
  const host = bravo.connect();
  await host.call("host", { prefix: "sc" });
  const first = await command(hq, "first");
  await time.runUntil(() => texts(scout).length === 1);
  let moved = false;
  scout.request("migrate", { listener: "scout", to: "bravo" }, ({ result }) => (moved = result !== undefined));
  const second = await command(hq, "second");
  await time.runFor(HOUR);
  expect([moved, await alpha.call("locate", { listener: "scout" })]).toEqual([
    false,
    { station: "alpha", moving: true },
  ]);
  await expect(alpha.call("migrate", { listener: "scout", to: "hq" })).rejects.toMatchObject({
    code: "already_moving",
  });
  await scout.call("pass", { id: first });
  await time.runFor(MINUTE);
  expect([moved, texts(scout), host.heard("arriving")]).toEqual([
    true,
    ["first"],
    [{ listener: "scout", from: "alpha" }],
  ]);
  expect(await hq.statusOf(second)).toMatchObject({ stage: "delivered" });
  hq.powerOff();
  await bravo.powerCycle();
  const arrived = await listen(bravo);
  await time.runFor(SECOND);
  expect(texts(arrived)).toEqual(["second"]);
  expect((await alpha.call("outbox", {})).messages).toEqual([]);
});

test("a bad move or a name in use is refused, and the listener stays", async () => {
  const { hq, alpha, bravo, time } = net();
  const scout = await listen(alpha);
  await time.runFor(SECOND);
  await expect(alpha.call("migrate", { listener: "scout", to: "nowhere" })).rejects.toMatchObject({
    code: "unknown_station",
  });
  await expect(alpha.call("migrate", { listener: "scout", to: "alpha" })).rejects.toMatchObject({
    code: "invalid_params",
  });
  await expect(bravo.call("migrate", { listener: "scout", to: "hq" })).rejects.toMatchObject({
    code: "unknown_listener",
  });
  for (const station of [alpha, bravo])
    await expect(listen(station)).rejects.toMatchObject({ code: "listener_exists" });
  await expect(hq.call("locate", { listener: "nobody" })).rejects.toMatchObject({ code: "unknown_listener" });
  await hq.settled(await command(hq, "still here"));
  expect(texts(scout)).toEqual(["still here"]);
});

test("a station that missed a registration cannot take the name by accident", async () => {
  const { hq, alpha, bravo, time } = net();
  bravo.powerOff();
  const scout = await listen(alpha);
  await time.runFor(MINUTE);
  bravo.powerOn();
  const rival = await listen(bravo);
  await time.runFor(MINUTE);
  expect(rival.heard("superseded")).toEqual([{ listener: "scout", station: "alpha" }]);
  await hq.settled(await command(hq, "to the first"));
  expect(texts(scout)).toEqual(["to the first"]);
});

test("after a takeover events come at least once, marked, and the old listener is told when it is back", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  const old = await listen(alpha, { standby: ["bravo"] }, false);
  const id = await command(hq, "in hand");
  await time.runUntil(() => texts(old).length === 1);
  lan.partition([alpha]);
  const heir = await listen(bravo, { takeover: true });
  await hq.settled(id, MINUTE);
  await hq.settled(await command(hq, "after"), MINUTE);
  expect(heir.heard("event")).toMatchObject([{ id, redelivered: true }, { redelivered: false }]);
  lan.mend();
  await time.runFor(5 * MINUTE);
  expect(old.heard("superseded")).toEqual([{ listener: "scout", station: "bravo" }]);
  await expect(listen(alpha)).rejects.toMatchObject({ code: "listener_exists" });
  expect((await alpha.call("inbox", {})).messages).toEqual([]);
});

test("a takeover beats moves that its station never heard of", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  await listen(alpha, { standby: ["bravo"] });
  await time.runFor(MINUTE);
  lan.partition([bravo]);
  for (const [from, to] of [
    [alpha, hq],
    [hq, alpha],
  ] as const)
    await from.call("migrate", { listener: "scout", to: to.name });
  await time.runFor(MINUTE);
  alpha.powerOff();
  const id = await command(hq, "anybody");
  const heir = await listen(bravo, { takeover: true });
  await time.runFor(HOUR);
  lan.mend();
  await hq.settled(id, 20 * MINUTE);
  expect(texts(heir)).toEqual(["anybody"]);
});

test("unlisten frees the name, and events that waited go to whoever takes it", async () => {
  const { hq, alpha, bravo, time } = net();
  await (await listen(alpha)).call("unlisten", { listener: "scout" });
  await time.runFor(SECOND);
  const id = await command(hq, "waiting");
  await time.runFor(MINUTE);
  const next = await listen(bravo);
  await hq.settled(id, MINUTE);
  expect(texts(next)).toEqual(["waiting"]);
});

test("a cancelled or expired event leaves a gap, also across a move", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  const scout = await listen(alpha);
  await time.runFor(SECOND);
  lan.partition([hq]);
  await hq.call("cancel", { id: await command(hq, "cancelled") });
  await command(hq, "expired", { ttlMs: SECOND });
  const id = await command(hq, "wanted");
  await scout.call("migrate", { listener: "scout", to: "bravo" });
  const moved = await listen(bravo);
  await time.runFor(MINUTE);
  lan.mend();
  await hq.settled(id, 5 * MINUTE);
  expect(moved.heard("event")).toMatchObject([{ id, seq: 3 }]);
});

test("a freed name cannot be moved, and stays free", async () => {
  const { hq, alpha, time } = net();
  await (await listen(alpha)).call("unlisten", { listener: "scout" });
  await expect(alpha.call("migrate", { listener: "scout", to: "bravo" })).rejects.toMatchObject({
    code: "unknown_listener",
  });
  await time.runFor(MINUTE);
  await listen(hq);
});

test.each([{ ip: {} }, { radio: {} }])("a freed name can be taken where it was forgotten, on %j", async (links) => {
  const { hq, alpha, bravo, time } = simulate(["hq", "alpha", "bravo"], links);
  const first = await listen(alpha);
  await hq.settled(await command(hq, "for the first"), MINUTE);
  await first.call("unlisten", { listener: "scout" });
  await time.runFor(MINUTE);
  await bravo.powerCycle();
  await time.runFor(MINUTE);
  const next = await listen(bravo);
  await time.runFor(MINUTE);
  expect(next.heard("superseded")).toEqual([]);
  await hq.settled(await command(hq, "for the next"), MINUTE);
  expect(texts(next)).toEqual(["for the next"]);
});

test.each(["silent", "removed"])("a takeover that bid too low for a %s owner gets the events", async (fate) => {
  const { world, hq, alpha, bravo, time } = net();
  await listen(bravo, { takeover: true, standby: ["alpha"] });
  await hq.settled(await command(hq, "before"), MINUTE);
  bravo.powerOff();
  alpha.wipe();
  if (fate === "removed") await hq.call("apply", { update: world.amend({ remove: ["bravo"] }).update });
  await time.runFor(MINUTE);
  const low = await listen(alpha, { takeover: true });
  await time.runFor(MINUTE);
  const id = await command(hq, "after");
  await time.runFor(10 * MINUTE);
  // The claim of a station that is still in the net stands, so the bidder is told and must bid again.
  expect(low.heard("superseded")).toHaveLength(fate === "silent" ? 1 : 0);
  const heir = fate === "silent" ? await listen(alpha, { takeover: true }) : low;
  await hq.settled(id, MINUTE);
  expect(texts(heir)).toEqual(["after"]);
});

test.each(["silent", "removed"])("a takeover at the origin has the state that left for a %s station", async (fate) => {
  const { world, hq, alpha, bravo, time } = net();
  const scout = await listen(alpha);
  await time.runFor(MINUTE);
  bravo.powerOff();
  scout.request("migrate", { listener: "scout", to: "bravo", state: '{"seen":3}' });
  await time.runFor(MINUTE);
  if (fate === "removed") await hq.call("apply", { update: world.amend({ remove: ["bravo"] }).update });
  await time.runFor(MINUTE);
  await alpha.powerCycle();
  const heir = await listen(alpha, { takeover: true });
  expect(heir.answer.state).toBe('{"seen":3}');
  await hq.settled(await command(hq, "after"), 5 * MINUTE);
  expect(texts(heir)).toEqual(["after"]);
});

test("a move is confirmed again only by the station that made it", async () => {
  const { hq, alpha, bravo, time } = net();
  const move = { listener: "scout", to: "bravo" };
  await (await listen(alpha)).call("migrate", move);
  await listen(bravo);
  await hq.settled(await command(hq, "hq knows where it is"));
  await alpha.powerCycle();
  await time.runFor(MINUTE);
  expect(await alpha.call("migrate", move)).toEqual({});
  await expect(hq.call("migrate", move)).rejects.toMatchObject({ code: "unknown_listener" });
});

test("a connection can host only so many prefixes", async () => {
  const { hq } = net();
  for (let count = 0; count < 256; count++) await hq.call("host", { prefix: `kind${count}/` });
  await hq.call("host", { prefix: "kind0/" });
  await expect(hq.call("host", { prefix: "more/" })).rejects.toMatchObject({
    code: "busy",
    message: expect.stringContaining("256"),
  });
});

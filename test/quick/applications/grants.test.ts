import { expect, test } from "vitest";
import { bodyOf, SECOND, textOf, type Connection } from "../../../src/sim/index.js";
import { codeOf, emit, VENDORS, vendors } from "../../rigs/sim/vendors.js";

const body = bodyOf("text");
const texts = (connection: Connection) => connection.heard("event").map(({ body }) => textOf(body));

test("a map sees the sources that it may read, at every station, and no others", async () => {
  const { hq, alpha, time } = vendors({ ...VENDORS, map: { events: { be: ["map"], read: ["fires/*"] } } });
  await emit(hq.connect("fires"), "fires/radar", "near", { replaces: "track" });
  await emit(hq.connect("supply"), "supply/truck", "hidden", { replaces: "track" });
  const map = hq.connect("map");
  await map.call("listen", { listener: "map", types: ["*"], current: true });
  await emit(alpha.connect("fires"), "fires/radar", "far", { replaces: "track" });
  await emit(alpha.connect(), "nobody's", "hidden");
  await time.runFor(10 * SECOND);
  expect(texts(map)).toEqual(["near", "far"]);
  expect((await map.call("picture", {})).values.map(({ body }) => textOf(body)).sort()).toEqual(["far", "near"]);
  expect((await hq.call("picture", {})).values).toHaveLength(3);
  expect(await codeOf(emit(map, "fires/radar", "forged"))).toBe("forbidden");
});

test("another application's listener takes events only by a grant, and a listener of nobody's here needs none", async () => {
  const { hq, alpha, time } = vendors({ ...VENDORS, map: { events: { be: ["map"], send: ["fires/gun"] } } });
  const [gun, monitor, map] = [hq.connect("fires"), alpha.connect(), hq.connect("map")];
  await gun.call("listen", { listener: "fires/gun", unicastFrom: ["map"] });
  await monitor.call("listen", { listener: "monitor", unicastFrom: ["*"] });
  for (const to of ["fires/gun", "monitor"]) await emit(map, "map", to, { to });
  expect(await codeOf(emit(map, "map", "no", { to: "fires/radar" }))).toBe("forbidden");
  await time.runFor(10 * SECOND);
  expect([texts(gun), texts(monitor)]).toEqual([["fires/gun"], ["monitor"]]);
  const { id } = gun.heard("event")[0]!;
  expect(await codeOf(map.call("pass", { id }))).toBe("unknown_message");
  for (const repeat of [1, 2]) expect(await codeOf(gun.call("pass", { id })), `pass ${repeat}`).toBe("ok");
});

test("a host is told of its own listeners that arrive", async () => {
  const { hq, alpha, time } = vendors();
  const [host, rover] = [hq.connect("fires"), alpha.connect("fires")];
  await host.call("host", { prefix: "" });
  await rover.call("listen", { listener: "fires/rover", unicastFrom: ["*"] });
  await rover.call("migrate", { listener: "fires/rover", to: "hq" });
  await time.runFor(SECOND);
  expect(host.heard("arriving")).toEqual([{ listener: "fires/rover", from: "alpha" }]);
});

test("an inbox's pages have all of its own, and none is spent on another's backlog", async () => {
  const { hq, alpha, time } = vendors();
  const own: string[] = [];
  for (const topic of ["fires", "supply", "fires.a", "supply.a", "fires.b"])
    for (let count = 0; count < 20; count++) {
      const id = await alpha.send(hq, "text", { topic });
      if (topic.startsWith("supply")) own.push(id);
    }
  await time.runFor(10 * SECOND);
  const supply = hq.connect("supply");
  const first = await supply.call("inbox", { limit: 20 });
  const second = await supply.call("inbox", { limit: 20, after: first.next });
  expect([...first.messages, ...second.messages].map(({ id }) => id)).toEqual(own);
  expect(second.next).toBeUndefined();
  expect((await supply.call("info", {})).queues.inbox).toBe(40);
});

test("a reload ends only the connections that have what is no longer granted", async () => {
  const { hq, alpha, time } = vendors({ ...VENDORS, gone: {} });
  const open = (name: string) => hq.connect(name);
  const [lost, kept, ear, idle] = [open("fires"), open("fires"), open("fires"), open("fires")];
  const [other, gone] = [open("supply"), open("gone")];
  await lost.call("consume", { topic: "fires.old" });
  await kept.call("consume", { topic: "fires" });
  await ear.call("listen", { listener: "fires/ear", unicastFrom: ["*"] });
  await other.call("consume", { topic: "supply" });
  await gone.call("watch", {});
  const flash = await idle.call("send", { to: ["alpha"], topic: "fires", body, precedence: "flash" });
  const old = await idle.call("send", { to: ["alpha"], topic: "fires.old", body });
  const inHand = await alpha.send(hq, "order", { topic: "fires.old" });
  await time.runFor(10 * SECOND);

  hq.grant({ fires: { topics: ["fires"] }, supply: { ...VENDORS.supply, topics: ["supply", "fires.old"] } });
  await time.runFor(SECOND);
  expect([lost, ear, gone, kept, idle, other].map((each) => each.open)).toEqual([
    false,
    false,
    false,
    true,
    true,
    true,
  ]);
  expect(await codeOf(idle.call("pass", { id: inHand }))).toBe("unknown_message");
  expect(await codeOf(idle.call("consume", { topic: "fires.old" }))).toBe("forbidden");
  for (const { id } of [flash, old]) expect(await codeOf(idle.call("resend", { id }))).toBe("forbidden");
  expect(await codeOf(idle.call("cancel", old))).toBe("ok");
  await other.call("consume", { topic: "fires.old" });
  await time.runFor(SECOND);
  expect(other.heard("message")).toMatchObject([{ id: inHand, redelivered: true }]);
});

test("events that waited for a slow listener are dropped once it may not read them", async () => {
  const { hq, time } = vendors({ ...VENDORS, map: { events: { be: ["map"], read: ["fires/*"] } } });
  const [map, fires] = [hq.connect("map"), hq.connect("fires")];
  await map.call("listen", { listener: "map", types: ["*"] });
  map.setReading(false);
  for (let count = 0; count < 30; count++) await emit(fires, "fires/radar", "x".repeat(60_000), { stations: [] });
  const given = map.heard("event").length;
  hq.grant({ ...VENDORS, map: { events: ["map"] } });
  map.setReading(true);
  await time.runFor(SECOND);
  expect(given).toBeLessThan(30);
  expect([map.open, map.heard("event").length]).toEqual([true, given]);
});

test("a replay sends nothing above the precedence that the application has now", async () => {
  const { hq, time } = vendors();
  const fires = hq.connect("fires");
  for (const precedence of ["routine", "flash"] as const)
    await fires.call("send", { to: ["hq"], topic: "fires", body, precedence, retain: true });
  hq.grant({ ...VENDORS, fires: { ...VENDORS.fires, precedence: "immediate" } });
  await time.runFor(SECOND);
  const replay = { topic: "fires", to: ["alpha"], anyRecipient: true };
  await expect(fires.call("replay", replay)).rejects.toMatchObject({
    code: "forbidden",
    message: expect.stringContaining("may not use flash"),
  });
  expect(await hq.call("replay", replay)).toEqual({ count: 2 });
  expect(await fires.call("replay", replay)).toEqual({ count: 0 });
});

import { expect, test } from "vitest";
import { bodyOf, MINUTE, SECOND, simulate, type Station } from "../../../src/sim/index.js";
import { brief, briefsOf, entriesOf } from "../../rigs/sim/journal.js";

const net = () => simulate(["hq", "alpha", "bravo"], { ip: {}, checksInvariants: false });

/** Sends to a station that is off, so that each message has one entry. */
async function sendMany(
  from: Station,
  count: number,
  topicOf: (n: number) => string = () => "orders",
  application?: string,
) {
  const connection = from.connect(application);
  for (let n = 0; n < count; n++)
    connection.request("send", { to: ["bravo"], topic: topicOf(n), body: bodyOf(`${n}`) });
  await connection.call("info", {});
}

test("pages go through every entry in either direction, across restarts and applications", async () => {
  const { hq, bravo } = net();
  bravo.powerOff();
  hq.grant({ one: { topics: ["a"] }, two: { topics: ["b"] } });
  for (let round = 0; round < 3; round++) {
    await sendMany(hq, 300, () => "a", "one");
    await sendMany(hq, 7, () => "b", "two");
    await hq.powerCycle();
  }
  const all = await entriesOf(hq);
  expect(all.map(({ id }) => Number(id!.split("-")[2]))).toEqual([...Array(921).keys()]);
  expect(await entriesOf(hq, { limit: 37 })).toEqual(all);
  expect(await entriesOf(hq, { limit: 37, newestFirst: true })).toEqual(all.toReversed());
  expect(await entriesOf(hq, { after: all[499]!.cursor })).toEqual(all.slice(500));
  expect(await entriesOf(hq, { topic: "b", limit: 5 })).toEqual(all.filter(({ topic }) => topic === "b"));
  expect(await hq.call("journal", { limit: 921 })).toMatchObject({ next: undefined, missed: undefined });
  expect(await entriesOf(hq, { after: "now" })).toEqual([]);
});

test("a station filter takes the other end, and a wrong filter or cursor is refused", async () => {
  const { hq, alpha, bravo, time } = net();
  alpha.consume();
  await hq.settled(await hq.send(alpha, "to alpha"));
  await bravo.send(hq, "from bravo");
  await time.runFor(MINUTE);
  expect(await briefsOf(hq, { station: "ALPHA" })).toEqual(["sent to alpha", "verdict pass"]);
  expect(await briefsOf(hq, { station: "bravo" })).toEqual(["received from bravo"]);
  await expect(hq.call("journal", { station: "zulu" })).rejects.toMatchObject({ code: "unknown_station" });
  for (const query of [{ after: "12" }, { id: "12" }])
    await expect(hq.call("journal", query)).rejects.toMatchObject({ code: "invalid_params" });
});

test("a page of long bodies is short", async () => {
  const { hq, bravo } = net();
  bravo.powerOff();
  for (let n = 0; n < 5; n++) await hq.send(bravo, new Uint8Array(300_000));
  expect((await hq.call("journal", {})).entries).toHaveLength(2);
  expect(await entriesOf(hq)).toHaveLength(5);
});

test("a follower gets each entry once, and one that stops reading is sent no more until it reads", async () => {
  const { hq, bravo, time } = net();
  bravo.powerOff();
  await sendMany(hq, 150);
  const follower = hq.connect();
  follower.setReading(false);
  const { entries, next } = await follower.call("journal", { follow: true, topic: "orders" });
  await sendMany(hq, 12_000, (n) => (n % 2 ? "orders" : "other"));
  await time.runFor(SECOND);
  expect([entries.length, next]).toEqual([100, undefined]);
  expect(follower.notifications.length).toBeLessThan(4000);
  follower.setReading(true);
  await time.runFor(SECOND);
  const cursors = (await entriesOf(hq, { topic: "orders" })).map(({ cursor }) => cursor);
  expect([...entries, ...follower.heard("entry")].map(({ cursor }) => cursor)).toEqual(cursors);
  expect(cursors).toHaveLength(6150);
});

test("a cursor from before a restore or a wipe is told so, and goes on from what the store still shares", async () => {
  const { hq, bravo } = net();
  bravo.powerOff();
  await hq.send(bravo, "kept");
  const [image, early] = [hq.backup(), (await hq.call("journal", {})).cursor];
  await hq.send(bravo, "undone");
  const { cursor } = await hq.call("journal", {});
  const from = async (after: string) => {
    const { entries, missed } = await hq.call("journal", { after });
    return [missed, ...entries.map(brief)];
  };
  hq.restore(image);
  for (const text of ["new", "newer"]) await hq.send(bravo, text);
  expect(await from(early)).toEqual([undefined, "sent new", "sent newer"]);
  expect(await from(cursor)).toEqual([true, "sent new", "sent newer"]);
  hq.wipe();
  await hq.send(bravo, "fresh");
  expect(await from(early)).toEqual([true, "sent fresh"]);
});

test("an application sees its own work and what it may read, and no operator's entry on another's", async () => {
  const { hq, alpha, time } = net();
  hq.grant({
    fires: { topics: ["fires"], events: ["fires/*"] },
    other: { topics: { send: ["fires"], consume: ["other"] } },
    map: { topics: { read: ["fires"] } },
  });
  const [fires, other, map] = ["fires", "other", "map"].map((name) => hq.connect(name));
  const send = (by: typeof fires, text: string) =>
    by.call("send", { to: ["alpha"], topic: "fires", body: bodyOf(text) });
  await fires.call("listen", { listener: "fires/desk", unicastFrom: ["*"] });
  await fires.call("cancel", await send(fires, "mine"));
  await hq.call("cancel", await send(other, "theirs"));
  await alpha.send(hq, "came", { topic: "fires" });
  await time.runFor(MINUTE);
  await alpha.call("emit", { source: "ops", type: "command", to: "fires/desk", body: bodyOf("event") });
  await time.runFor(MINUTE);
  await hq.call("emcon", { on: true });

  const mine = ["sent mine", "verdict cancelled"];
  const theirs = ["sent theirs", "verdict cancelled"];
  expect(await briefsOf(fires)).toEqual([...mine, "operator cancel", "received came", "received event"]);
  expect(await briefsOf(other)).toEqual(theirs);
  expect(await briefsOf(map)).toEqual([...mine, ...theirs, "received came"]);
  expect(await entriesOf(hq, { kind: "operator" })).toMatchObject([
    { application: "fires", socket: "apps/fires/wilco.sock" },
    { application: undefined, socket: "wilco.sock" },
    { action: "emcon" },
  ]);
});

import { describe, expect, test } from "vitest";
import { LIMITS } from "../../../protocol/api/limits.js";
import { bodyOf, HOUR, MINUTE, SECOND, simulate, type Connection, type Station } from "../../../src/sim/index.js";
import { entryOf, RUN } from "../../rigs/protocol/samples.js";
import { settledChain } from "../../rigs/sim/chain.js";
import { briefsOf } from "../../rigs/sim/journal.js";
import { ask, repliesAt, serve, shout } from "../../rigs/sim/requests.js";
import { Rogue } from "../../rigs/sim/rogue.js";
import { codeOf, vendors } from "../../rigs/sim/vendors.js";
import { parseId } from "../../../src/engine/streams/index.js";

const body = bodyOf("40 l");
const UNWANTED = { status: "fail", cause: "expired", reason: "nobody there was waiting for this reply" };
const pair = () => simulate(["hq", "alpha"], { ip: {} });
const inboxAt = async (station: Station) => (await station.call("inbox", {})).messages;
const passAll = (connection: Connection) =>
  Promise.all(connection.heard("message").map(({ id }) => connection.call("pass", { id })));
const lastSent = async (station: Station) => (await station.call("outbox", { newestFirst: true })).messages[0]!;

async function expectAtRest(...stations: Station[]) {
  await stations[0]!.time.runFor(MINUTE);
  for (const station of stations)
    expect((await station.call("info", {})).queues).toMatchObject({ inbox: 0, outbox: 0 });
}

test("each reply goes to the connection that asked, and never to the topic's consumer", async () => {
  const { hq, alpha, time } = pair();
  const [server, ownServer] = [serve(alpha, shout), serve(hq, shout)];
  const [one, two] = [hq.connect(), hq.connect()];
  const ids = [await ask(one, "alpha", "a"), await ask(two, "alpha", "b"), await ask(one, "hq", "c")];
  await time.runFor(SECOND);
  expect([repliesAt(one).sort(), repliesAt(two)]).toEqual([["alpha: A", "hq: C"], ["alpha: B"]]);
  expect(two.heard("message")).toMatchObject([{ replyTo: ids[1], topic: "fuel", redelivered: false }]);
  expect([server, ownServer].map((each) => each.heard("message").map(({ request }) => request))).toEqual([
    [true, true],
    [true],
  ]);
  await Promise.all([passAll(one), passAll(two)]);
  await time.runFor(HOUR);
  expect([...one.heard("unanswered"), ...two.heard("unanswered")]).toEqual([]);
  expect(await lastSent(alpha)).toMatchObject({ replyTo: ids[1], recipients: [{ status: "pass" }] });
  await expectAtRest(hq, alpha);
});

test.for([false, true])(
  "a refusal gives its reason, holds nothing and leaves nothing (ordered: %s)",
  async (ordered) => {
    const { hq, alpha, time } = pair();
    let count = 0;
    serve(alpha, (message, connection) =>
      count++ === 0
        ? connection.request("fail", { id: message.id, reason: "no such unit" })
        : shout(message, connection),
    );
    const requester = hq.connect();
    const id = await ask(requester, "alpha", "bad", { ordered });
    await ask(requester, "alpha", "good", { ordered });
    await time.runFor(SECOND);
    expect(requester.heard("unanswered")).toEqual([
      { id, station: "alpha", cause: "rejected", reason: "no such unit" },
    ]);
    expect(repliesAt(requester)).toEqual(["alpha: GOOD"]);
    await requester.call("fail", { id: requester.heard("message")[0]!.id, reason: "garbled" });
    await expectAtRest(hq, alpha);
    expect(await hq.statusOf(id)).toMatchObject({ status: "fail", cause: "rejected", reason: "no such unit" });
    expect((await lastSent(alpha)).recipients).toMatchObject([{ cause: "rejected", reason: "garbled" }]);
  },
);

test("a request to several ends once for each: with a reply, a refusal, a bare pass or silence", async () => {
  const { hq, alpha, bravo, charlie, time } = simulate(["hq", "alpha", "bravo", "charlie", "delta"], { ip: {} });
  serve(alpha, shout);
  serve(bravo, ({ id }, connection) => connection.request("fail", { id, reason: "dry" }));
  serve(charlie, ({ id }, connection) => connection.request("pass", { id }));
  const requester = hq.connect();
  const { recipients } = await requester.call("request", { to: ["all"], topic: "fuel", body });
  expect(recipients).toEqual(["alpha", "bravo", "charlie", "delta"]);
  await time.runFor(LIMITS.requestMs - SECOND);
  await passAll(requester);
  expect(requester.heard("unanswered")).toHaveLength(1);
  await time.runFor(2 * SECOND);
  expect(repliesAt(requester)).toEqual(["alpha: 40 L"]);
  expect(requester.heard("unanswered").map(({ station, cause, reason }) => [station, cause, reason])).toEqual([
    ["bravo", "rejected", "dry"],
    ["charlie", "expired", "it passed the request, and no reply has come"],
    ["delta", "expired", undefined],
  ]);
});

describe("a reply that nobody waits for", () => {
  test.for(["expiry", "abandon", "cancel"] as const)("is dropped after %s, and its sender is told", async (how) => {
    const { hq, alpha, time } = pair();
    serve(alpha, shout, { thinkMs: 10 * SECOND });
    const [consumer, requester] = [serve(hq, shout), hq.connect()];
    const id = await ask(requester, "alpha", "a", how === "expiry" ? { ttlMs: 5 * SECOND } : {});
    await time.runFor(SECOND);
    if (how !== "expiry") await requester.call(how, { id });
    await expectAtRest(hq, alpha);
    expect(requester.heard("unanswered")).toMatchObject([{ id, cause: how === "expiry" ? "expired" : "cancelled" }]);
    expect([repliesAt(requester), repliesAt(consumer)]).toEqual([[], []]);
    expect((await lastSent(alpha)).recipients).toMatchObject([UNWANTED]);
  });

  test("is kept for a requester that comes back with its key, blocks no other, and goes with the lifetime", async () => {
    const { hq, alpha, time } = pair();
    serve(alpha, shout, { thinkMs: SECOND });
    const dead = hq.connect();
    const id = await ask(dead, "alpha", "a", { key: "a" });
    await ask(dead, "alpha", "b");
    dead.close();
    await time.runFor(5 * SECOND);
    await hq.powerCycle();
    expect(await inboxAt(hq)).toMatchObject([{ replyTo: id, state: "waiting" }, { state: "waiting" }]);
    expect((await lastSent(alpha)).recipients).toMatchObject([
      { reason: "no application is running there to give a verdict" },
    ]);
    const { id: orphan } = await lastSent(alpha);

    const requester = hq.connect();
    await ask(requester, "alpha", "c");
    await time.runFor(5 * SECOND);
    expect(await ask(requester, "alpha", "a", { key: "a" })).toBe(id);
    expect(repliesAt(requester)).toEqual(["alpha: C", "alpha: A"]);
    await passAll(requester);
    await hq.powerCycle();
    const again = hq.connect();
    await ask(again, "alpha", "a", { key: "a" });
    expect(again.heard("unanswered")).toMatchObject([{ id, cause: "already_settled" }]);

    await time.runFor(LIMITS.requestMs);
    await expectAtRest(hq, alpha);
    expect(await alpha.statusOf(orphan)).toMatchObject(UNWANTED);
  });

  test("includes a station's second", async () => {
    const { hq, alpha, time } = pair();
    serve(alpha, (message, connection) => {
      shout(message, connection);
      connection.request("send", { to: ["hq"], topic: "fuel", replyTo: message.id, body });
    });
    const requester = hq.connect();
    await ask(requester, "alpha", "a");
    await time.runFor(SECOND);
    await passAll(requester);
    await expectAtRest(hq, alpha);
    expect(repliesAt(requester)).toEqual(["alpha: A"]);
    expect((await lastSent(alpha)).recipients).toMatchObject([UNWANTED]);
  });
});

test("the same request on another connection takes over the wait, and a reply that had no verdict", async () => {
  const { hq, alpha, time } = pair();
  serve(alpha, shout);
  const [first, second] = [hq.connect(), hq.connect()];
  const id = await ask(first, "alpha", "a", { key: "k" });
  await time.runFor(SECOND);
  await ask(second, "alpha", "a", { key: "k" });
  expect(first.heard("unanswered")).toMatchObject([{ id, cause: "superseded" }]);
  expect(second.heard("message")).toMatchObject([{ replyTo: id, redelivered: true }]);
});

test("reply sends and passes together or not at all, and a repeat after a power cut sends nothing new", async () => {
  const { hq, alpha, time } = pair();
  const server = serve(alpha, () => {});
  const requester = hq.connect();
  const id = await ask(requester, "alpha", "a", { precedence: "priority" });
  expect(await codeOf(alpha.call("reply", { id, body }))).toBe("unknown_message");
  await time.runFor(SECOND);
  expect(await codeOf(server.call("reply", { id, body, afterKey: "none" }))).toBe("out_of_order");
  expect(await inboxAt(alpha)).toMatchObject([{ id, state: "handed" }]);
  const first = await server.call("reply", { id, body, note: "see reply" });
  await alpha.powerCycle();
  expect(await alpha.call("reply", { id, body: bodyOf("39 l") })).toEqual(first);
  await time.runFor(MINUTE);
  expect(requester.heard("message")).toMatchObject([{ id: first.id, precedence: "priority" }]);
  expect(await hq.statusOf(id)).toMatchObject({ status: "pass", note: "see reply" });

  const refused = await ask(requester, "alpha", "b");
  serve(alpha, ({ id }, connection) => connection.request("fail", { id, reason: "no" }));
  await time.runFor(MINUTE);
  expect(await codeOf(alpha.call("reply", { id: refused, body }))).toBe("already_settled");
  expect((await lastSent(alpha)).id).toBe(first.id);
});

test("a large reply crosses a lossy relay, after its request's pass", async () => {
  const { hq, alpha, time, world } = await settledChain(["hq", "relay", "alpha"], { radio: { loss: 0.1 } });
  const large = bodyOf(world.random.bytes(70_000));
  serve(alpha, ({ id }, connection) => connection.request("reply", { id, body: large, headers: { type: "map" } }));
  const requester = hq.connect();
  const id = await ask(requester, "alpha", "map", { ttlMs: HOUR });
  await time.runUntil(() => requester.notifications.length > 0, HOUR);
  const [reply] = requester.heard("message");
  expect(reply).toMatchObject({ replyTo: id, headers: { type: "map" } });
  expect(Buffer.compare(reply!.body.bytes, large.bytes)).toBe(0);
});

test("a member's reply counts only if the request went to it, on that topic", async () => {
  const { hq, alpha, bravo, lan, time } = simulate(["hq", "alpha", "bravo"], { ip: {} });
  await time.runFor(MINUTE);
  const rogues = [new Rogue(bravo, hq, lan), new Rogue(alpha, hq, lan)];
  const [consumer, requester] = [serve(hq, shout), hq.connect()];
  const replyTo = parseId(await ask(requester, "alpha", "a"));
  let number = 0;
  const say = async (rogue: Rogue, topic: string, fields: object, ordered = false) => {
    const stream = { run: RUN, number: ++number, topic, ordered };
    rogue.say({
      kind: "batch",
      stream,
      places: [{ seq: 1, floor: 1 }],
      entries: [entryOf(`${number}`, { number, ...fields })],
    });
    await time.runFor(SECOND);
  };
  await say(rogues[0]!, "fuel\0\0!", { replyTo });
  await say(rogues[1]!, "ammo\0\0!", { replyTo });
  await say(rogues[1]!, "fuel\0\0!other", { replyTo });
  await say(rogues[1]!, "fuel\0\0!", {});
  await say(rogues[1]!, "fuel\0\0!", { replyTo }, true);
  expect([requester.notifications, consumer.heard("message"), await inboxAt(hq)]).toEqual([[], [], []]);
  await say(rogues[1]!, "fuel\0\0!", { replyTo });
  expect(repliesAt(requester)).toEqual(["alpha: 6"]);
});

test("an application that only sends gets its reply from one that only consumes, and no other can have it or give it", async () => {
  const { hq, alpha, time } = vendors({
    planner: { topics: { send: ["fuel"] }, precedence: "flash" },
    depot: { topics: { consume: ["fuel"] }, precedence: "priority" },
    other: { topics: { send: ["fuel"] } },
  });
  const [planner, ownDepot, depot] = [
    hq.connect("planner"),
    serve(hq, shout, { application: "depot" }),
    serve(alpha, () => {}, { application: "depot" }),
  ];
  const id = await ask(planner, "alpha", "a", { precedence: "flash", key: "k" });
  await time.runFor(SECOND);
  const answer = { to: ["hq"], topic: "fuel", replyTo: id, body };
  const forger = alpha.connect("other");
  expect(await codeOf(forger.call("send", answer))).toBe("unknown_message");
  expect(await codeOf(forger.call("reply", { id, body }))).toBe("unknown_message");
  for (const change of [{ to: ["hq", "alpha"] }, { topic: "ammo" }, { precedence: "flash" as const }])
    expect(await codeOf(depot.call("send", { ...answer, ...change }))).toBe("forbidden");
  const reply = await depot.call("reply", { id, body });
  await time.runFor(SECOND);

  for (const intruder of [ownDepot, hq.connect("other")]) {
    const calls = [
      intruder.call("pass", reply),
      intruder.call("reply", { ...reply, body }),
      intruder.call("abandon", { id }),
    ];
    expect(await Promise.all(calls.map(codeOf))).toEqual(Array(3).fill("unknown_message"));
    expect([(await intruder.call("inbox", {})).messages, intruder.notifications]).toEqual([[], []]);
  }
  expect([await briefsOf(ownDepot), await briefsOf(planner)]).toEqual([
    [],
    ["sent a", "verdict pass", "received 40 l"],
  ]);
  expect(await ask(hq.connect("other"), "alpha", "a", { key: "k" })).not.toBe(id);
  expect(planner.heard("message")).toMatchObject([{ ...reply, application: "depot", precedence: "priority" }]);
  expect((await planner.call("inbox", {})).messages).toMatchObject([reply]);
  await planner.call("pass", reply);
  await planner.call("pass", reply);
  expect((await alpha.settled(reply.id)).recipients).toMatchObject([{ status: "pass" }]);
});

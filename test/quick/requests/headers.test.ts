import { describe, expect, test } from "vitest";
import { LIMITS } from "../../../protocol/api/limits.js";
import { readRequest } from "../../../protocol/api/request.js";
import { encodeSequence, Malformed } from "../../../protocol/cbor.js";
import { decodeContent, encodeContent } from "../../../protocol/content.js";
import type { Entry } from "../../../protocol/records.js";
import { bodyOf, HOUR, MINUTE, simulate } from "../../../src/sim/index.js";
import { entryOf, RUN } from "../../rigs/protocol/samples.js";
import { settledChain } from "../../rigs/sim/chain.js";
import { carryStick } from "../../rigs/sim/courier.js";
import { codeOf, vendors } from "../../rigs/sim/vendors.js";

const ODD = '{"__proto__":"p","constructor":"c","é \\n":"","trace":"7f3a"}';
const headers = JSON.parse(ODD);
const many = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`h${at}`, ""]));

function read(json: string) {
  const line = `{"jsonrpc":"2.0","id":1,"method":"send","params":{"to":"a","topic":"t","body":1,"headers":${json}}}`;
  return readRequest({ bytes: Buffer.from(line), isCut: false });
}

describe("on the socket", () => {
  test.for([ODD, JSON.stringify(many(LIMITS.headers)), JSON.stringify({ a: "x".repeat(LIMITS.headerBytes - 1) })])(
    "headers up to the limits are taken as they are (%#)",
    (json) => expect(JSON.stringify(read(json))).toContain(`"headers":${json}`),
  );

  test("an empty object is no headers", () => expect(JSON.stringify(read("{}"))).not.toContain("headers"));

  test.for([
    [many(33), "too_large", "The limit is 32"],
    [{ a: "é".repeat(1024) }, "too_large", "The limit is 2048 bytes"],
    [{ a: "x".repeat(2_000_000) }, "too_large", "The limit is 2048 bytes"],
    [{ ["n".repeat(129)]: "" }, "too_large", "The limit is 128 bytes"],
    [{ count: 1 }, "invalid_params", '"count"'],
    [{ a: { b: "c" } }, "invalid_params", "strings"],
    [{ "": "x" }, "invalid_params", "empty name"],
    [{ a: "\ud800" }, "invalid_params", "Unicode"],
    [["a", "b"], "invalid_params", "an object"],
    ["a=b", "invalid_params", "an object"],
    [null, "invalid_params", "an object"],
  ] as const)("bad headers are refused with their fault (%#)", ([given, code, words]) => {
    expect(read(JSON.stringify(given))).toMatchObject({ refusal: { code, message: expect.stringContaining(words) } });
  });
});

describe("on air", () => {
  const stream = { run: RUN, number: 1, topic: "t", ordered: true };
  const bytesOf = (fields: Partial<Entry>) =>
    encodeContent(RUN, [{ kind: "batch", stream, places: [{ seq: 1, floor: 1 }], entries: [entryOf("x", fields)] }])
      .length;

  test("a message without them is a bare body, and an id costs 12 bytes", () => {
    expect(bytesOf({})).toBe(7);
    expect(bytesOf({ subject: "s", replyTo: { station: 2, run: RUN, number: 300 } }) - bytesOf({ subject: "s" })).toBe(
      12,
    );
  });

  test.for(
    [
      [0, 0, "name"],
      [0, 0, "name", 1],
      [0, 0, "", "value"],
      [0, 0, "name", "x".repeat(2048)],
      [0, 0, ...Object.entries(many(33)).flat()],
      [0, 5000, Buffer.alloc(6), 1],
      [0, 1, Buffer.alloc(5), 1],
      [],
    ].map((heading) => ({ heading })),
  )("a heading that breaks the rules is malformed (%#)", ({ heading }) => {
    const decode = (field: unknown) => () =>
      decodeContent(encodeSequence([2, "t", 1, 0, [0, field, Buffer.alloc(1)]]), RUN, 1);
    expect(decode([0, 0, "name", "value"])).not.toThrow();
    expect(decode(heading)).toThrow(Malformed);
  });
});

test("both fields survive a group, a relay, a large body, power cuts, a resend and a replay", async () => {
  const { hq, relay, alpha, time, world } = await settledChain(["hq", "relay", "alpha"], { ip: {} });
  const replyTo = await alpha.send(hq, "order");
  await time.runFor(MINUTE);
  const id = await hq.send("all", world.random.bytes(70_000), { topic: "maps", headers, replyTo, retain: true });
  await hq.powerCycle();
  await time.runFor(10 * MINUTE);
  await alpha.powerCycle();
  const shown: object[] = [await hq.call("status", { id }), ...(await alpha.call("inbox", {})).messages];
  const consumers = [
    relay.consume({ topic: "maps" }),
    alpha.consume({ topic: "maps", decide: () => ({ fail: "no" }) }),
  ];
  await hq.settled(id);
  consumers[1]!.decide = () => "pass";
  await hq.call("resend", { id, body: bodyOf("smaller") });
  await hq.settled(id);
  alpha.wipe();
  alpha.powerOn();
  await alpha.call("ping", { to: "hq" });
  await time.runFor(MINUTE);
  expect(await hq.call("replay", { topic: "maps", to: ["alpha"] })).toEqual({ count: 1 });
  await hq.settled(id);
  shown.push(...consumers.flatMap(({ seen }) => seen));
  expect(shown).toHaveLength(6);
  for (const each of shown) expect(JSON.stringify(each)).toContain(`"headers":${ODD},"replyTo":"${replyTo}"`);
});

test("a courier carries headers", async () => {
  const { hq, alpha, air, time } = simulate(["hq", "alpha"]);
  air.setRange([]);
  const consumer = alpha.consume();
  await hq.send(alpha, "order", { headers });
  carryStick(hq, (records) => alpha.connection.request("import", { records }));
  await time.runFor(MINUTE);
  expect(JSON.stringify(consumer.seen[0]!.headers)).toBe(ODD);
});

test("they are part of a key's content, in any order, and take room at both ends", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
  const replyTo = await alpha.send(hq, "order");
  await time.runFor(MINUTE);
  const send = (options: object) => hq.send(alpha, "x", { key: "k", ...options });
  const id = await send({ headers: { a: "1", b: "2" } });
  expect(await send({ headers: { b: "2", a: "1" } })).toBe(id);
  for (const other of [{}, { headers: { a: "1", b: "3" } }, { headers: { a: "1", b: "2" }, replyTo }])
    expect(await codeOf(send(other))).toBe("key_conflict");

  const used = async () => {
    await time.runFor(MINUTE);
    return Promise.all([hq, alpha].map(async (station) => (await station.call("info", {})).store.usedBytes));
  };
  const before = await used();
  await hq.send(alpha, "x", { headers: { a: "x".repeat(2000) } });
  for (const [at, bytes] of (await used()).entries()) expect(bytes - before[at]!).toBeGreaterThan(2000);
});

describe("replyTo", () => {
  test("must name a message that came here", async () => {
    const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
    const id = await hq.send(alpha, "order");
    await time.runFor(MINUTE);
    expect(await codeOf(hq.send(alpha, "x", { replyTo: id }))).toBe("unknown_message");
    for (const replyTo of ["order-17", `${id}0`.replace(/-0+$/, "-99"), id.toUpperCase() + " "])
      expect(await codeOf(alpha.send(hq, "x", { replyTo }))).toBe("unknown_message");
    expect(await codeOf(alpha.send(hq, "x", { replyTo: id }))).toBe("ok");
  });

  test("works a day later, after a restart and after the id's place is forgotten, for its consumer alone", async () => {
    const { hq, alpha, time } = vendors({
      clerk: { topics: { send: ["acks"], consume: ["orders"] } },
      other: { topics: { send: ["acks"], consume: ["chat"] } },
    });
    alpha.maxStoreBytes = 2 ** 20;
    await alpha.powerCycle();
    for (const topic of ["orders", "chat"]) alpha.consume({ topic, window: 100 });
    const [chat, order] = [await hq.send(alpha, "hello", { topic: "chat" }), await hq.send(alpha, "move")];
    await hq.settled(order);
    const later = await Promise.all(Array.from({ length: 400 }, () => hq.send(alpha, "x", { topic: "chat" })));
    await hq.settled(later.at(-1)!);
    await time.runFor(24 * HOUR);
    await alpha.powerCycle();

    const acks = hq.consume({ topic: "acks" });
    const answer = (application: string, replyTo: string) =>
      codeOf(alpha.connect(application).call("send", { to: ["hq"], topic: "acks", replyTo, body: bodyOf("Wilco") }));
    expect([await answer("other", order), await answer("clerk", chat)]).toEqual(["unknown_message", "unknown_message"]);
    expect([await answer("clerk", order), await answer("other", chat)]).toEqual(["ok", "ok"]);
    await time.runFor(MINUTE);
    expect(acks.seen.map(({ replyTo }) => replyTo).sort()).toEqual([chat, order]);
  });
});

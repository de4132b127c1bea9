import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { readRequest } from "../../../protocol/api/request.js";
import { createNet } from "../../../protocol/authority.js";
import { formatFill, parseFill } from "../../../protocol/fill.js";
import { checkConfig } from "../../../src/config/config.js";
import { World } from "../../../src/sim/index.js";
import { line } from "../../rigs/gateways/bare-socket.js";
import { startNet, until } from "../../rigs/gateways/gateways.js";

// The figures are written out, so that a change to LIMITS fails here. A body's 16 MiB is in e2e/durability.test.ts.

/** Two bytes a character, so that a limit that counted characters would show. */
const text = (bytes: number) => "é".repeat(bytes >> 1) + ".".repeat(bytes & 1);
const nested = (depth: number) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
const send = { to: "hq", topic: "t", body: 1 };
const emit = { source: "s", type: "t", body: 1 };
const migrate = { listener: "l", to: "hq" };
const inList = (bytes: number) => [text(bytes)];

test.each<[string, string, number, object, (size: number) => unknown]>([
  ["emit", "body", 65_536, emit, text],
  ["emit", "bodyBase64", 65_536, { ...emit, body: undefined }, (size) => Buffer.alloc(size).toString("base64")],
  ["migrate", "state", 65_536, migrate, (size) => text(size - '""'.length)],
  ["send", "subject", 256, send, text],
  ["fail", "reason", 256, { id: "m" }, text],
  ["pass", "note", 256, { id: "m" }, text],
  ["send", "topic", 128, send, text],
  ["consume", "topic", 128, {}, text],
  ["send", "key", 128, send, text],
  ["emit", "key", 128, emit, text],
  ["emit", "type", 128, emit, text],
  ["emit", "source", 128, emit, text],
  ["emit", "to", 128, emit, text],
  ["listen", "listener", 128, {}, text],
  ["listen", "types", 128, { listener: "l" }, inList],
  ["send", "body", 64, send, nested],
  ["emit", "body", 64, emit, nested],
  ["migrate", "state", 64, migrate, nested],
])("%s takes a %s of %i, and refuses one more by naming the limit", (method, name, limit, rest, make) => {
  const read = (size: number) =>
    readRequest({ bytes: Buffer.from(line(method, { ...rest, [name]: make(size) })), cut: false });
  expect(read(limit)).toHaveProperty("call");
  expect(read(limit + 1)).toMatchObject({
    refusal: { code: "too_large", message: expect.stringContaining(`${limit}`) },
  });
});

test("a message, an event and a move with every field at its limit arrive whole", async () => {
  const net = await startNet(["hq", "alpha"]);
  const [hq, alpha] = [await net.hq.connect(), await net.alpha.connect()];
  const [name, remark] = [text(128), text(256)];
  const message = { topic: name, subject: remark, body: nested(64) };
  const { id } = await hq.send({ ...message, to: "alpha", key: name });
  const messages = alpha.consume(name)[Symbol.asyncIterator]();
  const { value } = await messages.next();
  expect(value).toMatchObject(message);
  await value.fail(remark);
  expect((await hq.settled(id)).recipients).toMatchObject([{ status: "fail", reason: remark }]);
  await hq.resend(id);
  await (await messages.next()).value.pass(remark);
  expect((await hq.settled(id)).recipients).toMatchObject([{ status: "pass", note: remark }]);

  const state = randomBytes(32_767).toString("hex");
  const listener = hq.listen(name, { unicastFrom: [name] });
  await listener.ready;
  await listener.migrate("alpha", state);
  const moved = alpha.listen(name, { unicastFrom: [name], types: [name] });
  await moved.ready;
  expect(moved.state).toBe(state);

  const events = moved[Symbol.asyncIterator]();
  await until(async () => (await hq.info()).routes.length > 0);
  for (const address of [{ to: name }, { replaces: name }]) {
    const event = { source: name, type: name, body: randomBytes(32_768).toString("hex") };
    await hq.emit({ ...event, ...address, key: name });
    const { value } = await events.next();
    expect(value).toMatchObject(event);
    await value.pass();
  }
});

test("a net of 1,000 stations carries a message for all of them, and takes no more stations", async () => {
  const stations = Array.from({ length: 1001 }, (_, n) => `unit-${n}`);
  expect(() => createNet({ stations, groups: {} }, randomBytes)).toThrow(/1000 stations/);
  const world = new World(stations.slice(0, -1), {});
  expect(() => world.amend({ add: ["unit-1000"] })).toThrow(/1000 stations/);

  const [first, last] = [world.station("unit-0"), world.station("unit-999")];
  expect(parseFill(formatFill(last.fill)).roster.members).toHaveLength(1000);
  world.addIp("lan", [first.name, last.name], resolveSettings("udp", {}), {});
  for (const station of [first, last]) station.powerOn();
  const clerk = last.consume();
  const id = await first.send("all", "stand to");
  await world.time.runUntil(() => clerk.applied.length > 0);
  let steps = 0;
  const stage = first.store.stage.bind(first.store);
  first.store.stage = (work) => (steps++, stage(work));
  await world.time.runFor(3000);
  expect(steps, "the absentees' retries must share steps").toBeLessThan(500);
  const { recipients } = await first.call("status", { id });
  expect(recipients).toHaveLength(999);
  expect(recipients.filter(({ status }) => status !== "pending")).toMatchObject([{ name: last.name, status: "pass" }]);
});

test.each(["kiss", "transparent", "udp"])("a %s link takes an MTU of 64 and 75 bit/s, and no less", (profile) => {
  const least = { mtu: 64, bitRate: 75 };
  expect(resolveSettings(profile, least)).toMatchObject(least);
  expect(() => resolveSettings(profile, { ...least, mtu: 63 })).toThrow(/mtu.*64/);
  expect(() => resolveSettings(profile, { ...least, bitRate: 74 })).toThrow(/bitRate.*75/);
});

test("the store is 1 GiB unless it is set, and can be set as low as 1 MiB", () => {
  const sizeOf = (store?: object) => checkConfig({ store }, ".").store.maxBytes;
  expect([sizeOf(), sizeOf({ maxBytes: 2 ** 20 })]).toEqual([2 ** 30, 2 ** 20]);
  expect(() => sizeOf({ maxBytes: 2 ** 20 - 1 })).toThrow(/1 MiB/);
});

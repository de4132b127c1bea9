import { expect, test } from "vitest";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { readRequest } from "../../../protocol/api/request.js";
import { checkConfig } from "../../../src/config/config.js";
import { line } from "../../rigs/gateways/bare-socket.js";
import { nested, text } from "../../rigs/gateways/sized-values.js";

// The figures are written out, so that a change to LIMITS fails here. A body's 16 MiB is in slow/e2e/durability.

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
    readRequest({ bytes: Buffer.from(line(method, { ...rest, [name]: make(size) })), isCut: false });
  expect(read(limit)).toHaveProperty("call");
  expect(read(limit + 1)).toMatchObject({
    refusal: { code: "too_large", message: expect.stringContaining(`${limit}`) },
  });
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

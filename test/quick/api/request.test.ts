import { describe, expect, test } from "vitest";
import { LIMITS } from "../../../protocol/api/limits.js";
import { formatNotification } from "../../../protocol/api/replies.js";
import { readRequest } from "../../../protocol/api/request.js";
import type { Params } from "../../../protocol/api/methods.js";
import { request } from "../../rigs/gateways/bare-socket.js";
import { message } from "../../rigs/gateways/fake-gateway.js";

function read(line: string | Buffer) {
  const result = readRequest({ bytes: Buffer.from(line), isCut: false });
  return "call" in result
    ? { id: result.id, params: result.call.params as Params["send"] }
    : { id: result.id, code: result.refusal.code, message: result.refusal.message };
}

const send = (params: object) => request("send", { to: ["alpha"], topic: "t", body: "x", ...params });
const sendRaw = (member: string) =>
  `{"jsonrpc":"2.0","method":"send","params":{"to":"a","topic":"t",${member}},"id":1}`;
const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);

test("send gets its defaults, and one name stands for a list", () => {
  expect(read(send({ to: "alpha" })).params).toEqual({
    to: ["alpha"],
    topic: "t",
    body: { format: "text", bytes: Buffer.from("x") },
    precedence: "routine",
    ordered: true,
    holdOnExpiry: false,
    retain: false,
  });
});

test("params may be left out", () => {
  expect(read(request("outbox")).params).toEqual({ limit: 100 });
});

test.each(["12345678901234567890123", '"a\\u0062"', "null", "-1.50"])("the id %s is kept as written", (id) => {
  expect(read(`{"jsonrpc":"2.0","id":${id},"method":"info"}`).id).toBe(id);
});

describe("base64 that is decoded in pieces", () => {
  const bytes = Buffer.from(Array.from({ length: 200_000 }, (_, at) => (at * at) % 251));
  const text = bytes.toString("base64");

  test.for([text, text.replaceAll("/", "\\/")])("comes out whole, also with its slashes escaped (%#)", (written) => {
    expect(bytes.equals(read(sendRaw(`"bodyBase64":"${written}"`)).params!.body.bytes)).toBe(true);
  });

  test.for(["AA==", "A AA", "AA-_"])("is refused with %j at the end of a piece", (fault) => {
    const spoilt = text.slice(0, 65_532) + fault + text.slice(65_536);
    expect(read(sendRaw(`"bodyBase64":"${spoilt}"`)).params).toBeUndefined();
  });
});

describe("a body comes back as it was sent", () => {
  test.each([
    ['"body":null', "json"],
    ['"body":{"n": 12345678901234567890123, "price":1.10, "n":-0}', "json"],
    ['"body":"\\ud800 alone"', "json"],
    [`"body":${nested(LIMITS.jsonDepth)}`, "json"],
    ['"body":"\ufeffМост \\"A\\"\\n\\u0000😀"', "text"],
    ['"body":""', "text"],
    ['"bodyBase64":"AP8K"', "bytes"],
    ['"bodyBase64":""', "bytes"],
  ])("%s", (member, format) => {
    const { body } = read(sendRaw(member)).params!;
    expect(body.format).toBe(format);
    expect(formatNotification(message(1, { body })).join("")).toContain(`,${member}}}\n`);
  });
});

test("limits count bytes, and the limit itself is allowed", () => {
  const body = "é".repeat(LIMITS.bodyBytes / 2);
  expect(read(send({ body, subject: "é".repeat(128), topic: "é".repeat(64) })).code).toBeUndefined();
  expect(read(send({ body: `${body}.` }))).toMatchObject({
    code: "too_large",
    message: expect.stringContaining("16777216"),
  });
});

test.each([
  ["a long subject", send({ subject: "é".repeat(129) }), "too_large", '"subject" is too long. The limit is 256 bytes'],
  ["a huge subject", send({ subject: "x".repeat(2 ** 21) }), "too_large", "256"],
  ["a long key", send({ key: "k".repeat(129) }), "too_large", "128"],
  ["a wide window", request("consume", { topic: "t", window: 1025 }), "too_large", "1024"],
  ["a deep body", sendRaw(`"body":${nested(65)}`), "too_large", "64 levels"],
  ["a very deep body", sendRaw(`"body":${nested(1e6)}`), "too_large", "64 levels"],
  ["a deep parameter", sendRaw(`"body":1,"key":${nested(1e4)}`), "invalid_params", "nested"],
  ["an unknown parameter", send({ ttl: 5 }), "invalid_params", 'no parameter "ttl"'],
  ["__proto__", sendRaw('"body":1,"__proto__":{}'), "invalid_params", "__proto__"],
  ["a body where none is taken", request("info", { body: 1 }), "invalid_params", "It takes none"],
  ["no topic", send({ topic: undefined }), "invalid_params", 'send needs "topic"'],
  ["no body", send({ body: undefined }), "invalid_params", 'send needs "body" or "bodyBase64"'],
  ["two bodies", send({ body: null, bodyBase64: "" }), "invalid_params", "not both"],
  ["bad base64", sendRaw('"bodyBase64":"a b!"'), "invalid_params", "base64"],
  ["a lone surrogate", send({ topic: "\ud800" }), "invalid_params", "surrogate"],
  ["nobody", send({ to: [] }), "invalid_params", "at least one"],
  ["a number for a name", send({ to: [7] }), "invalid_params", 'Each name in "to" must be a string'],
  ["null for a list", request("cancel", { id: "m", to: null }), "invalid_params", '"to" must be a name or a list'],
  ["a strange precedence", send({ precedence: "urgent" }), "invalid_params", "flash, immediate"],
  ["a ttl of nothing", send({ ttlMs: 0 }), "invalid_params", "1 or more"],
  ["params by position", request("status", ["m"]), "invalid_params", "object"],
  ["an inherited method", request("constructor"), "unknown_method", "constructor"],
  ["no version", '{"id":1,"method":"info"}', "invalid_request", "jsonrpc"],
  ["a parameter outside params", '{"jsonrpc":"2.0","id":1,"method":"outbox","to":"a"}', "invalid_request", "params"],
  ["Latin-1", Buffer.from(send({ body: "é" }), "latin1"), "parse_error", "UTF-8"],
])("%s is refused under the call's id", (_what, line, code, words) => {
  expect(read(line)).toEqual({ id: "1", code, message: expect.stringContaining(words) });
});

test.each([
  ["hello", "parse_error"],
  ['{"jsonrpc":"2.0","id":1,"method":"info"', "parse_error"],
  [`[${request("info")}]`, "invalid_request"],
  [request("info", {}, {}), "invalid_request"],
  ['{"jsonrpc":"2.0"}', "invalid_request"],
])("%s is refused with a null id", (line, code) => {
  expect(read(line)).toMatchObject({ id: "null", code });
});

test("a fault in an object's grammar is never taken for a batch, however deep it lies", () => {
  for (let depth = LIMITS.jsonDepth - 2; depth < LIMITS.jsonDepth + 6; depth++) {
    const line = sendRaw(`"body":${"[".repeat(depth)}x${"]".repeat(depth)}`);
    expect(read(line).code).toMatch(/^(parse_error|too_large)$/);
  }
});

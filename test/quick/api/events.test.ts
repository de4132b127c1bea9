import { expect, test } from "vitest";
import { rawConnection, request } from "../../rigs/gateways/bare-socket.js";
import { event, FakeGateway } from "../../rigs/gateways/fake-gateway.js";

test("a state goes in and comes out as written", async () => {
  const gateway = await FakeGateway.start();
  const { socket, nextLine } = await rawConnection(gateway.path);
  const state = '{"n":12345678901234567890,"price":1.10}';
  socket.write(`{"jsonrpc":"2.0","id":1,"method":"migrate","params":{"listener":"s","to":"hq","state":${state}}}\n`);
  expect((await gateway.next()).params.state).toBe(state);
  for (const [result, json] of [
    [{ state }, `{"state":${state}}`],
    [{ state: "null", movingTo: "hq" }, '{"movingTo":"hq","state":null}'],
    [{ state: undefined }, "{}"],
  ] as const) {
    socket.write(`${request("listen", { listener: "s" })}\n`);
    (await gateway.next()).reply(result);
    expect(await nextLine()).toBe(`{"jsonrpc":"2.0","id":1,"result":${json}}`);
  }
});

test("an event has a body like a message's", async () => {
  const gateway = await FakeGateway.start();
  const { socket, nextLine } = await rawConnection(gateway.path);
  socket.write(`${request("listen", { listener: "s" })}\n`);
  const { application } = await gateway.next();
  application.notify(event(1));
  application.notify(event(2, { body: { format: "bytes", bytes: Uint8Array.of(0, 255) } }));
  expect(JSON.parse(await nextLine())).toMatchObject({ method: "event", params: { seq: 1, body: "body 1" } });
  expect(JSON.parse(await nextLine()).params).toMatchObject({ seq: 2, bodyBase64: "AP8=" });
});

const emit = { source: "s", type: "t", body: 1 };

test.each([
  ["emit", { source: "s", type: "t" }, "invalid_params", 'emit needs "body" or "bodyBase64".'],
  ["emit", { ...emit, body: "x".repeat(65_537) }, "too_large", "The limit is 65536 (64 KiB)."],
  ["emit", { ...emit, to: "l", replaces: "k" }, "invalid_params", '"replaces" is for multicast'],
  ["emit", { ...emit, to: "l", stations: [] }, "invalid_params", '"stations" is for multicast'],
  ["emit", { ...emit, stations: [""] }, "invalid_params", 'Each name in "stations" must not be empty.'],
  ["emit", { ...emit, stations: Array(1001).fill("a") }, "too_large", "The limit is 1000 names."],
  ["listen", { listener: "l", types: "agent" }, "invalid_params", '"types" must be a list of names.'],
  ["listen", { listener: "l", unicastFrom: Array(257).fill("a") }, "too_large", "The limit is 256 names."],
  ["listen", { listener: "l", state: 1 }, "invalid_params", 'listen has no parameter "state".'],
  ["migrate", { listener: "l", to: "hq", state: "é".repeat(40_000) }, "too_large", '"state" is too large.'],
  ["migrate", { listener: "l", to: ["hq"] }, "invalid_params", '"to" must be a string.'],
  ["unlisten", {}, "invalid_params", 'unlisten needs "listener".'],
  ["host", {}, "invalid_params", 'host needs "prefix".'],
  ["locate", { listener: "x".repeat(129) }, "too_large", "The limit is 128 bytes."],
])("a bad %s is refused by name (%#)", async (method, params, code, message) => {
  const gateway = await FakeGateway.start();
  const { error } = await (await rawConnection(gateway.path)).ask(request(method, params));
  expect(error).toMatchObject({ data: { code }, message: expect.stringContaining(message) });
  expect(gateway.calls).toEqual([]);
});

import { expect, onTestFinished, test } from "vitest";
import { connect, JsonText, type ConnectOptions } from "../../../src/client/index.js";
import { FakeGateway, statusOf } from "../../rigs/gateways/fake-gateway.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

async function connected(options: ConnectOptions = {}) {
  const gateway = await FakeGateway.start();
  const client = await connect({ home: gateway.home, ...options });
  onTestFinished(() => client.close());
  return { gateway, client };
}

const change = (id: string, cursor: string, status: "pending" | "pass" | "fail" = "pending") =>
  ({ method: "status", params: { ...statusOf(id, { status }), cursor } }) as const;

test("with no gateway, connect says so at once", async () => {
  const message = expect.stringContaining("wilco run");
  await expect(connect({ home: tempDir() })).rejects.toMatchObject({ name: "WilcoError", code: "no_gateway", message });
});

test("sends that were not answered are repeated in order, with the same keys", async () => {
  const events: string[] = [];
  const { gateway, client } = await connected({
    onDisconnect: () => events.push("lost"),
    onReconnect: () => events.push("back"),
  });
  const send = (body: string, key?: string) => client.send({ to: "alpha", topic: "t", body, key });
  const sends = [send("a"), send("b"), send("c", "mine")];
  const before = [await gateway.next(), await gateway.next(), await gateway.next()];
  before[0]!.reply({ id: "a" });
  await sends[0];
  await gateway.stop();
  sends.push(send("d"));
  gateway.onCall = (call) => call.reply({ id: call.params.body.bytes.toString() });
  await gateway.listen();

  expect(await Promise.all(sends)).toEqual([{ id: "a" }, { id: "b" }, { id: "c" }, { id: "d" }]);
  const keys = gateway.calls.map((call) => call.params.key);
  expect(keys.slice(3, 5)).toEqual([keys[1], "mine"]);
  expect([keys.length, new Set(keys).size]).toEqual([6, 4]);
  expect(events).toEqual(["lost", "back"]);
});

test("a client with a deadline gives up, and works again when the gateway is back", async () => {
  const { gateway, client } = await connected({ reconnectForMs: 50 });
  await gateway.stop();
  await expect(client.info()).rejects.toMatchObject({ code: "no_gateway" });
  gateway.onCall = (call) => call.reply({ name: "hq" });
  await gateway.listen();
  expect(await client.info()).toEqual({ name: "hq" });
});

test("close lets calls on their way finish and refuses later ones", async () => {
  const { gateway, client } = await connected();
  const sent = client.send({ to: "alpha", topic: "t", body: null });
  const closed = client.close();
  (await gateway.next()).reply({ id: "m" });
  await closed;
  expect(await sent).toEqual({ id: "m" });
  await expect(client.info()).rejects.toMatchObject({ code: "closed" });
});

test.each([
  [{ n: 2n ** 64n, list: [-(2n ** 60n), "9"] }, "json", '{"n":18446744073709551616,"list":[-1152921504606846976,"9"]}'],
  [new JsonText('{\n"price": 1.10}\n'), "json", '{ "price": 1.10}'],
  [new TextEncoder().encode("xraw").subarray(1), "bytes", "raw"],
  ["plain", "text", "plain"],
])("body %# reaches the gateway exactly", async (body, format, written) => {
  const { gateway, client } = await connected();
  gateway.onCall = (call) => call.reply();
  await client.send({ to: "alpha", topic: "t", body });
  expect(gateway.calls[0]!.params.body).toEqual({ format, bytes: Buffer.from(written) });
});

test("a body that is not JSON is refused by name", async () => {
  const { client } = await connected();
  const loop: unknown[] = [];
  loop.push(loop);
  for (const body of [loop, undefined, () => 1]) {
    await expect(client.send({ to: "alpha", topic: "t", body })).rejects.toMatchObject({ code: "invalid_params" });
  }
  expect(() => new JsonText('1,"retain":true')).toThrow("not JSON");
});

test("listOutbox goes on past an empty page", async () => {
  const { gateway, client } = await connected();
  const pages = [{ messages: [{ id: "a" }], next: "1" }, { messages: [], next: "2" }, { messages: [{ id: "b" }] }];
  gateway.onCall = (call) => call.reply(pages[Number(call.params.after ?? 0)]);
  const ids = [];
  for await (const { id } of client.listOutbox({ topic: "t" })) ids.push(id);
  expect(ids).toEqual(["a", "b"]);
});

test("a watch resumes from where it started, then from its last change", async () => {
  const { gateway, client } = await connected();
  const changes = client.watch({ topic: "t" })[Symbol.asyncIterator]();
  const first = await gateway.next();
  first.reply({ cursor: "5" });
  first.application.hangUp();

  const second = await gateway.next();
  expect(second.params).toEqual({ topic: "t", after: "5" });
  second.reply({ cursor: "5" });
  second.application.notify(change("a", "6"));
  second.application.hangUp();

  const third = await gateway.next();
  expect(third.params.after).toBe("6");
  third.reply({ cursor: "6" });
  third.application.notify(change("b", "7"));
  expect([(await changes.next()).value.id, (await changes.next()).value.id]).toEqual(["a", "b"]);
});

test("a slow watcher holds the gateway back and misses nothing", async () => {
  const { gateway, client } = await connected();
  const watch = client.watch();
  const call = await gateway.next();
  call.reply({ cursor: "0" });
  for (let n = 1; n <= 20_000; n++) call.application.notify(change("a", String(n)));
  let seen = 0;
  let seenWhenDrained = -1;
  call.application.whenDrained(() => (seenWhenDrained = seen));
  for await (const { cursor } of watch) {
    if (cursor !== String(++seen) || seen === 20_000) break;
    if (seen % 100 === 0) await new Promise(setImmediate);
  }
  expect(seen).toBe(20_000);
  expect(seenWhenDrained).toBeGreaterThan(10_000);
});

test("settled ignores a failure from before the wait, and outlasts a restart", async () => {
  const { gateway, client } = await connected();
  const settled = client.settled("a");
  const [watch, status] = [await gateway.next(), await gateway.next()];
  watch.reply({ cursor: "0" });
  watch.application.notify(change("a", "1", "fail"));
  status.reply(statusOf("a", { status: "pending" }));
  watch.application.hangUp();

  (await gateway.next()).reply({ cursor: "1" });
  const again = await gateway.next();
  again.reply(statusOf("a", { status: "pending" }));
  again.application.notify(change("a", "2", "pass"));
  expect(await settled).toEqual(statusOf("a", { status: "pass" }));
  await until(() => gateway.sessions.size === 1);
});

test("settled ends on an abort, an unknown id or a close", async () => {
  const { gateway, client } = await connected();
  gateway.onCall = (call) =>
    call.params.id === "nope" ? call.refuse("unknown_message") : call.reply(statusOf("a", {}));
  await expect(client.settled("a", { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
  await expect(client.settled("nope")).rejects.toMatchObject({ code: "unknown_message" });
  const waiting = expect(client.settled("a")).rejects.toMatchObject({ code: "closed" });
  await client.close();
  await waiting;
});

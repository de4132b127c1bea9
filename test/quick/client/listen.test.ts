import { expect, onTestFinished, test } from "vitest";
import { connect, type ListenOptions, type WilcoEvent } from "../../../src/client/index.js";
import { event, FakeGateway, text } from "../../rigs/gateways/fake-gateway.js";

const unicast = (seq: number, fields = {}) => event(seq, { id: `u${seq}`, unicast: true, stream: "s", ...fields });

async function connected() {
  const gateway = await FakeGateway.start();
  const client = await connect({ home: gateway.home });
  onTestFinished(() => client.close());
  const called = async (method: string) => {
    const call = await gateway.next();
    expect(call.method).toBe(method);
    return call;
  };
  return { gateway, client, called };
}

async function listening(options: ListenOptions = {}, result = {}) {
  const { gateway, client, called } = await connected();
  const listener = client.listen("l", { unicastFrom: ["*"], ...options });
  const iterator = listener[Symbol.asyncIterator]();
  const next = async (): Promise<WilcoEvent> => (await iterator.next()).value;
  const { application, params, reply } = await called("listen");
  reply(result);
  await listener.ready;
  return { gateway, client, called, listener, next, application, params };
}

test("only a unicast emit gets a key, and it is repeated under that key", async () => {
  const { client, called } = await connected();
  const multicast = client.emit({ source: "s", type: "t", body: 1 });
  const first = await called("emit");
  expect(first.params.key).toBeUndefined();
  first.reply({ id: "a" });
  await multicast;
  const emitted = client.emit({ source: "s", type: "t", body: 1, to: "l" });
  const lost = await called("emit");
  lost.application.hangUp();
  const again = await called("emit");
  expect([lost.params.key, again.params.key]).toEqual([expect.any(String), lost.params.key]);
  again.reply({ id: "b" });
  expect(await emitted).toEqual({ id: "b" });
});

test("a listener that falls behind loses its oldest, is told how many, and still gets unicast events first", async () => {
  const { called, next, application } = await listening();
  application.notify(unicast(1));
  const passed = (await next()).pass();
  const call = await called("pass");
  for (let seq = 1; seq <= 3000; seq++) application.notify(event(seq, { dropped: seq === 2 ? 7 : undefined }));
  application.notify(unicast(2));
  call.reply();
  await passed;
  expect((await next()).id).toBe("u2");
  expect(await next()).toMatchObject({ seq: 1977, dropped: 1976 + 7 });
  expect(await next()).toMatchObject({ seq: 1978, dropped: undefined });
});

test("unread multicast events are bounded in bytes too", async () => {
  const { called, next, application } = await listening();
  application.notify(unicast(1));
  const passed = (await next()).pass();
  for (let seq = 1; seq <= 100; seq++) application.notify(event(seq, { body: text("x".repeat(65_536)) }));
  (await called("pass")).reply();
  await passed;
  expect(await next()).toMatchObject({ seq: 38, dropped: 37 });
});

test("a fail takes back the events behind it, and a withdrawal aborts one in hand", async () => {
  const { called, next, application } = await listening({ window: 8 });
  for (const seq of [1, 2, 3]) application.notify(unicast(seq));
  const [first, second] = [await next(), await next()];
  const failed = first.fail("no");
  const call = await called("fail");
  application.notify({ method: "withdrawn", params: { id: "u1", topic: "l", cause: "expired" } });
  call.reply();
  await failed;
  expect([first.withdrawn, second.signal.reason.code]).toEqual(["expired", "out_of_order"]);
  application.notify(event(9));
  expect((await next()).id).toBe("e9");
});

test("a reconnection bids no takeover, rides out its old connection and repeats no event in hand", async () => {
  const { called, next, application, params } = await listening({ takeover: true });
  expect(params.takeover).toBe(true);
  application.notify(unicast(1));
  await next();
  application.hangUp();
  (await called("listen")).refuse("listener_exists");
  const again = await called("listen");
  expect(again.params.takeover).toBe(false);
  again.reply();
  again.application.notify(unicast(1, { redelivered: true }));
  again.application.notify(unicast(2));
  expect((await next()).id).toBe("u2");
});

test("a name in use is refused at once", async () => {
  const { client, called } = await connected();
  const { ready } = client.listen("l");
  (await called("listen")).refuse("listener_exists");
  await expect(ready).rejects.toMatchObject({ code: "listener_exists" });
});

test("a superseded listener throws, and cannot move or remove its successor", async () => {
  const { gateway, listener, next, application } = await listening();
  application.notify({ method: "superseded", params: { listener: "l", station: "bravo" } });
  for (const act of [next, () => listener.migrate("hq"), () => listener.unlisten()]) {
    await expect(act()).rejects.toMatchObject({ name: "WilcoError", code: "superseded" });
  }
  expect(gateway.calls).toHaveLength(1);
});

test("an unanswered migrate is repeated with its state, and its answer ends the loop", async () => {
  const { gateway, called, listener, next } = await listening({}, { state: '{"n":12345678901234567890}' });
  expect(listener.state).toEqual({ n: 12345678901234567890n });
  const moved = listener.migrate("bravo", listener.state);
  const { params } = await called("migrate");
  expect([listener.movingTo, params.state]).toEqual(["bravo", '{"n":12345678901234567890}']);
  await gateway.stop();
  gateway.onCall = (call) => (call.method === "listen" ? call.refuse("listener_exists") : call.reply());
  await gateway.listen();
  await moved;
  expect(await next()).toBeUndefined();
  expect(gateway.calls.filter(({ method }) => method === "migrate").map((call) => call.params)).toEqual([
    params,
    params,
  ]);
});

test("a verdict given after migrate reaches the gateway after it", async () => {
  const { called, listener, next, application } = await listening();
  application.notify(unicast(1));
  const inHand = await next();
  const done = Promise.all([listener.migrate("bravo"), inHand.pass()]);
  const move = await called("migrate");
  (await called("locate")).reply({ station: "hq", moving: true });
  (await called("pass")).reply();
  move.reply();
  await done;
});

test("a move that an earlier program began is seen through", async () => {
  const { called, listener, next } = await listening({}, { movingTo: "bravo" });
  expect(listener.movingTo).toBe("bravo");
  (await called("migrate")).reply();
  (await called("locate")).reply({ station: "bravo", moving: true });
  expect(await next()).toBeUndefined();
});

test.each([false, true])("a refused move ends the loop only if the listener had left: %s", async (moving) => {
  const { called, listener, next, application } = await listening();
  const moved = listener.migrate("bravo");
  (await called("migrate")).refuse("unknown_station");
  (await called("locate")).reply({ station: "hq", moving: true });
  (await called("locate")).reply({ station: "hq", moving });
  await expect(moved).rejects.toMatchObject({ code: "unknown_station" });
  application.notify(event(1));
  expect(await next().catch((error) => error)).toMatchObject(moving ? { code: "unknown_station" } : { id: "e1" });
  expect(listener.movingTo).toBeUndefined();
});

test("a reconnection does not undo an unlisten", async () => {
  const { gateway, called, listener, next } = await listening();
  const gone = listener.unlisten();
  (await called("unlisten")).application.hangUp();
  (await called("unlisten")).reply();
  await gone;
  expect(await next()).toBeUndefined();
  expect(gateway.calls).toHaveLength(3);
});

test("a host goes on after a reconnection", async () => {
  const { client, called } = await connected();
  const arrivals = client.host("sentinel")[Symbol.asyncIterator]();
  (await called("host")).application.hangUp();
  const { reply, application } = await called("host");
  reply();
  application.notify({ method: "arriving", params: { listener: "sentinel-1", from: "hq" } });
  expect((await arrivals.next()).value).toEqual({ listener: "sentinel-1", from: "hq" });
});

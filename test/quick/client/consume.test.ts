import { expect, onTestFinished, test } from "vitest";
import { connect, type ConsumeOptions, type Message } from "../../../src/client/index.js";
import { FakeGateway, message, text } from "../../rigs/gateways/fake-gateway.js";
import { until } from "../../rigs/system/waiting.js";

async function consuming(options: ConsumeOptions = { window: 8 }) {
  const gateway = await FakeGateway.start();
  const client = await connect({ home: gateway.home });
  onTestFinished(() => client.close());
  const messages = client.consume("t", options);
  const iterator = messages[Symbol.asyncIterator]();
  const next = async (): Promise<Message> => (await iterator.next()).value;
  const accept = async () => {
    const call = await gateway.next();
    expect(call.method).toBe("consume");
    call.reply();
    return call.application;
  };
  return { gateway, client, messages, next, accept };
}

test("bodies arrive as values, with large integers whole and the exact text at hand", async () => {
  const { next, accept } = await consuming();
  const application = await accept();
  const json = '{"é":"12345678901234567890","n":[-12345678901234567890,9007199254740991,0.12345678901234567890]}';
  application.notify(message(1, { body: { format: "json", bytes: Buffer.from(json) } }));
  application.notify(message(2, { body: { format: "bytes", bytes: Uint8Array.of(0, 255) } }));
  application.notify(message(3, { body: { format: "json", bytes: Buffer.from("null") } }));
  const first = await next();
  const n = [-12345678901234567890n, 9007199254740991, 0.12345678901234568];
  expect(first.body).toEqual({ é: "12345678901234567890", n });
  expect(Buffer.from(first.bytes).toString()).toBe(json);
  expect(await next()).toMatchObject({ format: "bytes", body: Buffer.of(0, 255) });
  expect(await next()).toMatchObject({ format: "json", body: null });
});

test("a fail discards its stream until it is answered, and no other", async () => {
  const { gateway, next, accept } = await consuming();
  const application = await accept();
  for (const seq of [1, 2, 3]) application.notify(message(seq));
  const [first, second] = [await next(), await next()];
  const failed = first.fail("no such table");
  const call = await gateway.next();
  application.notify(message(4));
  application.notify(message(1, { id: "other", stream: "s2" }));
  expect((await next()).id).toBe("other");

  call.reply();
  application.notify(message(1, { body: text("corrected") }));
  application.notify(message(2));
  await failed;
  expect(second.signal.aborted).toBe(true);
  expect([(await next()).body, (await next()).body]).toEqual(["corrected", "body 2"]);
  await first.fail("no such table");
  expect(gateway.calls.filter((each) => each.method === "fail")).toHaveLength(1);
});

test("a refused fail takes nothing back", async () => {
  const { next, accept } = await consuming();
  const application = await accept();
  for (const seq of [1, 2, 3]) application.notify(message(seq));
  const failed = (await next()).fail("x".repeat(300));
  const second = next();
  await expect(failed).rejects.toMatchObject({ code: "too_large" });
  expect([(await second).id, (await next()).id]).toEqual(["m2", "m3"]);
});

test("after a reconnection each message is yielded once", async () => {
  const { gateway, next, accept } = await consuming();
  const before = await accept();
  for (const seq of [1, 2, 3]) before.notify(message(seq));
  const passed = (await next()).pass();
  const inHand = await next();
  await gateway.next();
  before.hangUp();

  const repeated = await gateway.next();
  expect(repeated).toMatchObject({ method: "pass", params: { id: "m1" } });
  repeated.reply();
  (await gateway.next()).refuse("topic_busy");
  const after = await accept();
  after.notify(message(2, { redelivered: true, withdrawn: "expired" }));
  after.notify(message(3, { redelivered: true }));
  after.notify(message(4));
  await passed;
  expect([await next(), await next()]).toMatchObject([{ id: "m3", redelivered: true }, { id: "m4" }]);
  expect([inHand.withdrawn, inHand.signal.aborted]).toEqual(["expired", true]);
});

test("a verdict that the store could not save is given again", async () => {
  const { gateway, next, accept } = await consuming();
  (await accept()).notify(message(1));
  const passed = (await next()).pass("done");
  (await gateway.next()).refuse("store_failed");
  gateway.onCall = (call) => call.reply();
  await passed;
  expect(gateway.calls.filter((call) => call.params.note === "done")).toHaveLength(2);
});

test("a withdrawal aborts the message's signal, and a reset is reported", async () => {
  const resets: string[] = [];
  const { next, accept } = await consuming({ onReset: (station) => resets.push(station) });
  const application = await accept();
  application.notify(message(1));
  const first = await next();
  expect(first.signal.aborted).toBe(false);
  application.notify({ method: "withdrawn", params: { id: "m1", topic: "t", cause: "cancelled" } });
  application.notify({ method: "reset", params: { station: "hq" } });
  await until(() => resets.length > 0);
  expect([first.withdrawn, first.signal.reason.code, resets]).toEqual(["cancelled", "withdrawn", ["hq"]]);
});

test("another program's topic is refused at once", async () => {
  const { gateway, messages, next } = await consuming();
  (await gateway.next()).refuse("topic_busy");
  await expect(next()).rejects.toMatchObject({ code: "topic_busy" });
  await expect(messages.ready).rejects.toMatchObject({ code: "topic_busy" });
});

test("leaving the loop frees the topic, and a verdict can still follow", async () => {
  const { gateway, messages, accept } = await consuming();
  const application = await accept();
  application.notify(message(1));
  let kept: Message | undefined;
  for await (kept of messages) break;
  expect(gateway.sessions.has(application)).toBe(false);
  gateway.onCall = (call) => call.reply();
  await kept!.pass();
  expect(gateway.calls.at(-1)).toMatchObject({ method: "pass", params: { id: "m1" } });
});

test("a signal ends a loop that is waiting", async () => {
  const controller = new AbortController();
  const { next, accept } = await consuming({ signal: controller.signal });
  await accept();
  const waiting = next();
  controller.abort();
  expect(await waiting).toBeUndefined();
});

import { join } from "node:path";
import { expect, test } from "vitest";
import { rawConnection, request } from "../../rigs/gateways/bare-socket.js";
import { pair, reader, refusal } from "../../rigs/gateways/clients.js";
import { startNet } from "../../rigs/gateways/gateways.js";
import { until } from "../../rigs/system/waiting.js";

test("wrong calls get their names", async () => {
  const { net, hq, alpha, send, row } = await pair();
  const [first, second] = [await send("a", { key: "k" }), await send("b")];
  expect(await send("a", { key: "k" })).toBe(first);
  await expect(send("other", { key: "k" })).rejects.toMatchObject({ code: "key_conflict", id: first });
  expect(await refusal(send("a", { to: "zulu" }))).toBe("unknown_station");
  expect(await refusal(hq.status("nonsense"))).toBe("unknown_message");
  expect(await refusal(hq.cancel(first, { to: "hq" }))).toBe("not_a_recipient");
  expect(await refusal(hq.resend(first, { body: "c" }))).toBe("not_failed");
  expect(await refusal(hq.emcon({ on: true }))).toBe("admin_only");
  const admin = await net.hq.connect({ admin: true });
  expect(await refusal(admin.emcon({ on: true, link: "hf" }))).toBe("unknown_link");

  await until(async () => (await row(second)).stage === "delivered");
  expect(await refusal(alpha.pass(first))).toBe("not_handed_over");
  const next = reader(alpha, "t", { window: 2 });
  await Promise.all([next(), next()]);
  expect(await refusal(alpha.consume("t").ready)).toBe("topic_busy");
  const other = await net.alpha.connect();
  expect(await refusal(other.pass(second))).toBe("out_of_order");
  await other.pass(first);
  await other.pass(first);
  expect(await refusal(other.fail(first, "no"))).toBe("already_settled");
});

test("watch reports each step, and resumes from a cursor", async () => {
  const { hq, alpha, send } = await pair();
  const changes = hq.watch({ topic: "t" });
  await changes.ready;
  await send("elsewhere", { topic: "other" });
  const id = await send("a");
  let cursor;
  for await (const change of changes) {
    expect(change.id).toBe(id);
    cursor = change.cursor;
    if (change.recipients[0]!.stage === "delivered") break;
  }
  await (await reader(alpha, "t")()).pass();
  await hq.settled(id);
  const resumed = await hq.watch({ topic: "t", after: cursor })[Symbol.asyncIterator]().next();
  expect(resumed.value).toMatchObject({ id, recipients: [{ status: "pass" }] });
});

test("a cancel withdraws a message in hand, and a pass given anyway replaces it", async () => {
  const { hq, alpha, send, row } = await pair();
  const id = await send("a");
  const message = await reader(alpha, "t")();
  expect((await hq.cancel(id)).recipients).toMatchObject([{ status: "fail", cause: "cancelled" }]);
  await until(() => message.signal.aborted);
  expect(message.withdrawn).toBe("cancelled");
  await message.pass();
  await until(async () => (await row(id)).status === "pass");
});

test("a message withdrawn while its consumer was away comes back marked, and failing it holds nothing", async () => {
  const { hq, alpha, send, verdict } = await pair();
  const [id, behind] = [await send("a"), await send("b")];
  const before = reader(alpha, "t");
  const seen = await before();
  await hq.cancel(id);
  await until(() => seen.withdrawn);
  await before.close();

  const next = reader(alpha, "t", { window: 4 });
  const again = await next();
  expect(again).toMatchObject({ id, redelivered: true, withdrawn: "cancelled" });
  await again.fail("not acted on");
  await (await next()).pass();
  expect([await verdict(id), await verdict(behind)]).toMatchObject([{ cause: "cancelled" }, { status: "pass" }]);
});

test("a message expires while its recipient is off, the stream goes on, and a resend goes last", async () => {
  const { net, hq, alpha, send, verdict } = await pair();
  await net.alpha.stop();
  const stale = await send("stale", { ttlMs: 2000 });
  await send("fresh");
  expect(await verdict(stale)).toMatchObject({ status: "fail", cause: "expired" });
  await net.alpha.start();
  const next = reader(alpha, "t");
  const fresh = await next();
  expect(fresh.body).toBe("fresh");
  await fresh.pass();
  await hq.resend(stale);
  expect((await next()).id).toBe(stale);
});

test("flash and unordered messages get past a rejected one", async () => {
  const { alpha, send } = await pair();
  const next = reader(alpha, "t");
  await send("bad");
  await (await next()).fail("no");
  await send("held");
  const flash = await send("flash", { precedence: "flash" });
  expect(await next()).toMatchObject({ id: flash, precedence: "flash" });
  const chat = await send("chat", { ordered: false });
  expect(await next()).toMatchObject({ id: chat, stream: chat, seq: 1 });
});

test("retained history is replayed under its own ids, and can be forgotten", async () => {
  const net = await startNet(["hq", "alpha", "bravo"]);
  const hq = await net.hq.connect();
  const ids = [];
  for (const body of [1, 2, 3]) ids.push((await hq.send({ to: "alpha", topic: "t", body, retain: true })).id);
  await hq.send({ to: "alpha", topic: "t", body: "not retained" });
  expect(await hq.forget({ topic: "t", before: ids[1] })).toEqual({ count: 1 });
  expect(await hq.replay({ topic: "t", to: "bravo", anyRecipient: true })).toEqual({ count: 2 });
  expect(await hq.replay({ topic: "t", to: "bravo", anyRecipient: true })).toEqual({ count: 0 });
  const next = reader(await net.bravo.connect(), "t", { window: 2 });
  expect([await next(), await next()]).toMatchObject([
    { id: ids[1], body: 2 },
    { id: ids[2], body: 3 },
  ]);
});

test("under EMCON a station receives but does not answer until the silence ends", async () => {
  const { net, hq, alpha, send, row, verdict } = await pair();
  expect((await hq.ping("alpha", { timeoutMs: 60_000 })).path.at(-1)).toBe("alpha");
  expect(await hq.info()).toMatchObject({
    name: "hq",
    links: [{ name: "lan", up: true }],
    neighbours: [{ name: "alpha" }],
  });

  const admin = await net.alpha.connect({ admin: true });
  expect(await admin.emcon({ on: true, announce: true })).toEqual({ silent: ["lan"] });
  const id = await send("a");
  await (await reader(alpha, "t")()).pass();
  expect(await refusal(hq.ping("alpha", { timeoutMs: 300 }))).toBe("no_answer");
  expect((await row(id)).status).toBe("pending");
  expect(await admin.emcon({ on: false })).toEqual({ silent: [] });
  expect((await verdict(id)).status).toBe("pass");
});

test("every kind of body arrives as it was sent", async () => {
  const { alpha, send } = await pair();
  const next = reader(alpha, "t");
  for (const body of [
    null,
    "",
    "\ufeffМост\n",
    "\ud800",
    2n ** 70n,
    { a: [1.5, -(2n ** 63n)] },
    Buffer.of(0, 192, 255),
  ]) {
    await send(body);
    const message = await next();
    expect(message.body).toEqual(body);
    await message.pass();
  }
});

test("plain lines carry JSON untouched, and a station can send to itself", async () => {
  const { hq } = await startNet(["hq"]);
  const { socket, lines, ask } = await rawConnection(join(hq.home, "wilco.sock"));
  const body = '{"n": 12345678901234567890, "price":1.10}';
  await ask(request("consume", { topic: "t" }));
  socket.write(`{"jsonrpc":"2.0","method":"send","params":{"to":"hq","topic":"t","body":${body}}}\n`);
  await until(() => lines.length === 2);
  expect(lines[1]).toContain(`"body":${body}`);
});

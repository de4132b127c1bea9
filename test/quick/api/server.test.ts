import { once } from "node:events";
import { existsSync, linkSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../../protocol/api/limits.js";
import { serveSocket } from "../../../src/api/server.js";
import { rawConnection, request } from "../../rigs/gateways/bare-socket.js";
import { FakeGateway, message, text } from "../../rigs/gateways/fake-gateway.js";
import { until } from "../../rigs/system/waiting.js";

async function connected() {
  const gateway = await FakeGateway.start();
  return { gateway, ...(await rawConnection(gateway.path)) };
}

const passes = (count: number) =>
  Array.from({ length: count }, (_, n) => `${request("pass", { id: `m${n}` }, n)}\n`).join("");

/** The count once it has stopped rising. */
async function plateau(count: () => number) {
  await until(() => count() > 0);
  let before;
  do {
    before = count();
    await sleep(200);
  } while (count() !== before);
  return before;
}

test("a wrong call gets a named error and the connection lives on", async () => {
  const { gateway, ask } = await connected();
  gateway.onCall = (call) => (call.method === "info" ? call.reply({ name: "hq" }) : call.refuse("unknown_message"));
  expect(await ask("nonsense")).toMatchObject({ id: null, error: { code: -32700, data: { code: "parse_error" } } });
  expect((await ask(request("shout"))).error).toMatchObject({ code: -32601, data: { code: "unknown_method" } });
  expect((await ask(request("status"))).error).toMatchObject({ code: -32602, data: { code: "invalid_params" } });
  expect((await ask(request("status", { id: "m" }))).error.data.code).toBe("unknown_message");
  expect(await ask(`\r\n${request("info")}\r`)).toEqual({ jsonrpc: "2.0", id: 1, result: { name: "hq" } });
});

test("an over-long line is refused under its id, and the next is served", async () => {
  const { gateway, ask } = await connected();
  gateway.onCall = (call) => call.reply();
  const refusal = await ask(request("send", { to: "a", topic: "t", body: "x".repeat(LIMITS.lineBytes) }, 7));
  expect(refusal).toMatchObject({ id: 7, error: { data: { code: "too_large" } } });
  expect((await ask(request("info"))).result).toEqual({});
});

test("a request without an id takes effect and gets no reply", async () => {
  const { gateway, socket, ask } = await connected();
  gateway.onCall = (call) => call.reply();
  socket.write('{"jsonrpc":"2.0","method":"pass","params":{"id":"m"}}\n{"jsonrpc":"2.0","method":"shout"}\n');
  expect((await ask(request("info", {}, 9))).id).toBe(9);
  expect(gateway.calls.map((call) => call.method)).toEqual(["pass", "info"]);
});

test("a client that half-closes gets its replies, and then its session ends", async () => {
  const { gateway, socket, lines } = await connected();
  socket.end(`${request("info", {}, 1)}\n${request("info", {}, 2)}`);
  const calls = [await gateway.next(), await gateway.next()];
  for (const call of calls) call.reply();
  await once(socket, "end");
  expect(lines.map((line) => JSON.parse(line).id)).toEqual([1, 2]);
  expect(gateway.sessions.size).toBe(0);
});

test("only the admin socket takes emcon", async () => {
  const { gateway, ask } = await connected();
  gateway.onCall = (call) => call.reply({ silent: [] });
  expect((await ask(request("emcon", { on: true }))).error.data.code).toBe("admin_only");
  expect(gateway.calls).toEqual([]);

  const path = join(gateway.home, "admin.sock");
  const server = await serveSocket({ path, mode: 0o600, admin: true, host: gateway });
  onTestFinished(() => server.close());
  expect((await (await rawConnection(path)).ask(request("emcon", { on: true }))).result).toEqual({ silent: [] });
  expect([statSync(path).mode & 0o777, statSync(gateway.path).mode & 0o777]).toEqual([0o600, 0o660]);
});

test("a stale socket is replaced, but no other file is", async () => {
  const gateway = await FakeGateway.start();
  linkSync(gateway.path, `${gateway.path}.kept`);
  await gateway.stop();
  expect(existsSync(gateway.path)).toBe(false);
  renameSync(`${gateway.path}.kept`, gateway.path);
  await gateway.listen();
  await gateway.stop();

  writeFileSync(gateway.path, "notes");
  await expect(gateway.listen()).rejects.toThrow("in the way");
  expect(readFileSync(gateway.path, "utf8")).toBe("notes");
});

test("a path that the kernel would cut short is refused", async () => {
  const host = await FakeGateway.start();
  const path = join(host.home, "x".repeat(108));
  await expect(serveSocket({ path, mode: 0o600, admin: false, host })).rejects.toThrow("107 bytes");
});

test("thousands of calls may be outstanding, and the rest wait their turn in order", async () => {
  const { gateway, socket, lines } = await connected();
  socket.write(passes(20_000));
  await until(() => gateway.calls.length > 5000);
  expect(await plateau(() => gateway.calls.length)).toBeLessThan(10_000);
  gateway.onCall = (call) => call.reply();
  for (const call of [...gateway.calls]) call.reply();
  await until(() => lines.length === 20_000);
  expect(gateway.calls.every((call, n) => call.params.id === `m${n}`)).toBe(true);
});

test("a client that does not read its replies is not read either, until it does", async () => {
  const { gateway, socket, lines } = await connected();
  const result = { filler: "x".repeat(100_000) };
  gateway.onCall = (call) => call.reply(result);
  socket.pause().write(passes(600));
  expect(await plateau(() => gateway.calls.length)).toBeLessThan(400);
  socket.resume();
  await until(() => lines.length === 600);
});

test("a consumer that is behind with its messages can still give verdicts, and drains when it reads", async () => {
  const { gateway, socket, lines } = await connected();
  socket.pause().write(`${request("consume", { topic: "t" })}\n`);
  const { application } = await gateway.next();
  const body = text("x".repeat(LIMITS.bodyBytes));
  for (const seq of [1, 2, 3]) application.notify(message(seq, { body }));
  let drained = false;
  application.whenDrained(() => (drained = true));

  socket.write(passes(100));
  await until(() => gateway.calls.length === 101);
  expect(drained).toBe(false);
  socket.resume();
  await until(() => drained && lines.length === 3);
});

test("hanging up delivers what was already said", async () => {
  const { gateway, socket, lines } = await connected();
  socket.write(`${request("watch")}\n`);
  const call = await gateway.next();
  call.refuse("store_failed");
  call.application.hangUp();
  await once(socket, "end");
  expect(JSON.parse(lines[0]!).error.data.code).toBe("store_failed");
  expect(gateway.sessions.size).toBe(0);
});

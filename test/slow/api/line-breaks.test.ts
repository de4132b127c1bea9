import { expect, test } from "vitest";
import { bareSocket } from "../../rigs/gateways/bare-socket.js";
import { startNet, type Station } from "../../rigs/gateways/gateways.js";
import { ROOT } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { until } from "../../rigs/system/waiting.js";

const BREAKS = /[\r\u0085\u2028\u2029]/;
const TEXT = "a\u2028b\u2029c\u0085d\re";
/** As an application may write it: a CR between values, and the other breaks unescaped. */
const JSON_TEXT = `{"n":\r1.10,\r"t":${JSON.stringify(TEXT)}}`;
const VALUE = { n: 1.1, t: TEXT };

async function bareClient({ home }: Station) {
  const { socket, read } = await bareSocket(home);
  const items = [];
  let text = "";
  read((item) => items.push(item));
  socket.on("data", (more) => (text += more));
  const next = async (matches: (item) => unknown) => {
    await until(() => items.some(matches));
    return items.find(matches);
  };
  let calls = 0;
  const call = (method: string, params: object, raw = "") => {
    const id = `${++calls}\u2028`;
    socket.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params }).slice(0, -2)}${raw}}}\n`);
    return next((item) => item.id === id);
  };
  const notified = async (method: string, matches = (params) => Boolean(params)) =>
    (await next((item) => item.method === method && matches(item.params))).params;
  return { call, notified, text: () => text };
}

test("no line break is inside a line of the socket, whatever was sent, and every value is kept", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [near, far] = [await bareClient(hq), await bareClient(alpha)];
  await near.call("watch", {});
  await far.call("consume", { topic: "t", window: 2 });
  await near.call("send", { to: "alpha", topic: "t", subject: TEXT }, `,"body":${JSON_TEXT}`);
  await near.call("send", { to: "alpha", topic: "t", body: TEXT });
  const first = await far.notified("message");
  expect(first).toMatchObject({ subject: TEXT, body: VALUE });
  expect((await far.notified("message", ({ id }) => id !== first.id)).body).toBe(TEXT);
  await far.call("fail", { id: first.id, reason: TEXT });
  await near.notified("status", ({ recipients }) => recipients[0].reason === TEXT);
  expect((await near.call("send", { to: TEXT, topic: "t", body: 1 })).error).toBeDefined();

  await near.call("listen", { listener: "scout", types: ["*"], unicastFrom: ["*"] });
  await near.call("emit", { source: "s", type: "seen" }, `,"body":${JSON_TEXT}`);
  expect((await near.notified("event")).body).toEqual(VALUE);
  await near.call("migrate", { listener: "scout", to: "alpha" }, `,"state":${JSON_TEXT}`);
  expect((await far.call("listen", { listener: "scout", unicastFrom: ["*"] })).result.state).toEqual(VALUE);

  expect(near.text() + far.text()).not.toMatch(BREAKS);
  expect(far.text()).toContain('{"n": 1.10, "t":');

  await near.call("send", { to: "alpha", topic: "messages", subject: TEXT }, `,"body":${JSON_TEXT}`);
  const printed = await alpha.output(["receive", "--json", "--count", "1"]);
  expect(printed).not.toMatch(BREAKS);
  expect(JSON.parse(printed)).toMatchObject({ subject: TEXT, body: VALUE });
});

test("nor is one inside a line of the log", async () => {
  const script = `const { createLog } = await import("${ROOT}dist/src/gateway/log.js");
    createLog({}, "info").warn({ reason: process.argv[1] }, process.argv[1]);`;
  const { stderr } = await start(process.execPath, ["--input-type=module", "-e", script, TEXT]).exited;
  expect(stderr).not.toMatch(BREAKS);
  expect(stderr).toMatch(/^.+\}\n$/);
  expect(JSON.parse(stderr)).toMatchObject({ reason: TEXT, msg: TEXT });
});

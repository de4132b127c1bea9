import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createStations } from "../../rigs/gateways/gateways.js";
import { spoilBeyondRecovery } from "../../rigs/gateways/store-file.js";
import { startConsole } from "../../rigs/gateways/console.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";
import { until } from "../../rigs/system/waiting.js";

test("the token is private, unlogged and lasting, and ends with --new-token or zeroize", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  const file = join(hq.home, "console.token");
  const first = await startConsole(hq);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  first.running.child.kill("SIGTERM");
  const { code, stdout, stderr } = await first.running.exited;
  expect(code).toBe(0);
  expect(stdout + stderr).not.toContain(first.token);

  const { token, call, send } = await startConsole(hq);
  expect(token).toBe(first.token);
  const renewed = (await hq.output(["console", "--new-token"])).split("#token=")[1];
  const status = async (bearer?: string) =>
    (await send("/api/charts", { authorization: `Bearer ${bearer}` }, '{"spanMs":300000}')).status;
  expect(await call("info")).toMatchObject({ code: "bad_token" });
  expect(await status(renewed)).toBe(200);

  await hq.wilco(["zeroize", "--yes"]);
  expect(existsSync(file)).toBe(false);
  expect([await status(renewed), await status(undefined)]).toEqual([401, 401]);
});

test("it waits for the gateway, and keeps no command for one that is away", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  hq.links.lan = { profile: "udp", listen: (await freeUdpAddresses(1))[0] };
  const { call, attached } = await startConsole(hq);
  expect(await call("info")).toMatchObject({ code: "no_gateway" });
  await hq.start();
  await attached();
  expect(await call("emcon", { on: true })).toEqual({ silent: ["lan"] });
  await hq.stop("SIGKILL");
  expect(await call("emcon", { on: false })).toMatchObject({ code: "no_gateway" });
  await hq.start();
  await attached();
  expect((await call("info")).links).toMatchObject([{ emcon: true }]);
});

test("an order that the browser gave up on, while the console hung, is dropped", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const { running, port, signed, call, attached } = await startConsole(hq);
  await attached();
  await call("emcon", { on: true });
  running.child.kill("SIGSTOP");
  const lift = request({ host: "127.0.0.1", port, path: "/api/emcon", method: "POST", headers: signed, agent: false });
  await once(lift.end('{"on":false}'), "finish");
  lift.on("error", () => undefined).destroy();
  running.child.kill("SIGCONT");
  // These take the same way to the gateway, behind the order.
  for (let turn = 0; turn < 3; turn++) expect(await call("cancel", { id: "none" })).toHaveProperty("code");
  expect((await call("info")).emcon).toBe(true);
});

test("silence can be ordered while the store fails", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  hq.links.lan = { profile: "udp", listen: (await freeUdpAddresses(1))[0] };
  await hq.start();
  await spoilBeyondRecovery(hq);
  const { call } = await startConsole(hq);
  expect(await call("info")).toHaveProperty("code");
  expect(await call("emcon", { on: true })).toEqual({ silent: ["lan"] });
});

test("paging gives each match once, in either order, across the gateway's scans", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const client = await hq.connect();
  const topicOf = (n: number) => (n % 61 === 0 ? "rare" : n > 1800 && n < 2250 ? "dense" : "common");
  const topics = Array.from({ length: 4100 }, (_, n) => topicOf(n));
  const sent = await Promise.all(topics.map((topic) => client.send({ to: "alpha", topic, body: "" })));
  const { call, attached } = await startConsole(hq);
  await attached();
  const all = async (query: object) => {
    const ids: string[] = [];
    let page: string | undefined;
    do {
      const { rows, next } = await call("outbox", { ...query, page });
      ids.push(...rows.map(({ id }: { id: string }) => id));
      page = next;
    } while (page);
    return ids;
  };
  for (const topic of ["rare", "dense", "none"]) {
    const wanted = sent.filter((_, n) => topics[n] === topic).map(({ id }) => id);
    expect(await all({ topic, oldestFirst: true })).toEqual(wanted);
    expect(await all({ topic })).toEqual(wanted.toReversed());
  }
  const { id } = await client.send({ to: "alpha", topic: "late", body: "" });
  await until(async () => (await call("outbox")).rows[0].id === id);
});

test("a row of many recipients keeps those that failed, and counts all", async () => {
  const { s0 } = await createStations(Array.from({ length: 20 }, (_, n) => `s${n}`));
  await s0!.start();
  const client = await s0!.connect();
  const { id } = await client.send({ to: "all", topic: "orders", body: "", ttlMs: 1 });
  await client.settled(id);
  await client.cancel(id, { to: Array.from({ length: 16 }, (_, n) => `s${n + 1}`) });
  const { call, attached } = await startConsole(s0!);
  await attached();
  const [{ recipients, tally }] = (await call("outbox")).rows;
  expect(tally).toEqual({ pass: 0, fail: 3, pending: 0, cancelled: 16 });
  expect([recipients.length, recipients[0].name]).toEqual([6, "s17"]);
});

import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AckPolicy, DiscardPolicy } from "@nats-io/jetstream";
import { nanos, nkeys, type Msg } from "@nats-io/transport-node";
import { expect, test, vi } from "vitest";
import { Archive } from "../../../src/adapters/nats/archive.js";
import { toToken, unescape } from "../../../src/adapters/nats/escape.js";
import { PowerCheck } from "../../../src/adapters/nats/power.js";
import { Stream } from "../../../src/adapters/nats/stream.js";
import { JsonText, type Message } from "../../../src/client/index.js";
import { createStations, startNet } from "../../rigs/gateways/gateways.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";
import {
  application,
  collect,
  IN,
  rig,
  kill,
  logged,
  logOf,
  natsFor,
  numbers,
  startBridge,
  textsOf,
} from "./nats-rig.js";

test("bodies arrive exactly, and users' text changes no subject or header", async () => {
  const { app, unit, run, verdict } = await rig();
  const topic = "a.b *>\r\nc";
  const subject = "Nats-Expected-Stream: other\r\nNats-Rollup: all ";
  await run(["--topic", topic, "--events", "position"]);
  const bytes = randomBytes(1_000_000);
  for (const body of ["é\r\n", new JsonText('{"a": 1.10}'), bytes, ""]) {
    expect((await verdict((await unit.send({ to: "hq", topic, subject, body })).id)).status).toBe("pass");
  }
  const stored = await app.stored(IN.name);
  const bodies = ["é\r\n", '{"a": 1.10}', bytes, ""].map((body) => Buffer.from(body).toString("base64"));
  expect(stored.map(({ data }) => Buffer.from(data).toString("base64"))).toEqual(bodies);
  expect(stored.map(({ header }) => header.get("Wilco-Format"))).toEqual(["text", "json", "bytes", "text"]);
  const [{ header, subject: where }] = stored as [(typeof stored)[0]];
  expect(where.split(".").map(unescape)).toEqual(["wilco", "hq", "in", topic, "alpha", header.get("Wilco-Id")]);
  expect([unescape(header.get("Wilco-Subject")), header.has("Nats-Rollup")]).toEqual([subject, false]);

  const events: Msg[] = [];
  app.nats.subscribe("wilco.hq.event.>", { callback: (_, event) => void events.push(event) });
  await until(async () => {
    await unit.emit({ source: "truck 7", type: "fuel", body: 1 });
    await unit.emit({ source: "truck 7", type: "position.gps", body: [51.2] });
    return events.length > 1;
  });
  expect(new Set(events.map((event) => `${event.subject} ${event.string()}`))).toEqual(
    new Set(["wilco.hq.event.position%2Egps.alpha.truck%207 [51.2]"]),
  );
});

test("a message stored before a crash is not stored again after the duplicate window", async () => {
  const { hq, app, unit, run, report, verdict, reports } = await rig();
  await app.manager.streams.add({ ...IN, duplicate_window: nanos(100) });
  const ids = [await report("0"), await report("1"), await report("2"), await report("3")];
  // What a bridge leaves if it dies between the stream's acknowledgement and its pass.
  const handed: Message[] = [];
  for await (const message of (await hq.connect()).consume("reports", { window: 4 })) {
    if (handed.push(message) < 4) continue;
    await Promise.all([unit.cancel(ids[1]!), unit.cancel(ids[2]!)]);
    await until(() => handed[1]!.withdrawn && handed[2]!.withdrawn);
    break;
  }
  for (const [at, id] of ids.slice(0, 2).entries())
    await app.publish(`wilco.hq.in.reports.alpha.${toToken(id)}`, String(at), { "Wilco-Format": "text" });
  await sleep(1000);
  await run();
  await verdict(ids[3]!);
  await until(async () => (await verdict(ids[1]!)).status === "pass");
  expect((await Promise.all(ids.map(verdict))).map(({ status }) => status)).toEqual(["pass", "pass", "fail", "pass"]);
  expect(await reports()).toEqual(["0", "1", "3"]);
});

test("a late write that moves the stream on lets no message overtake", async () => {
  const { hq, app, report, reports } = await rig();
  await Promise.all(numbers(3).map(report));
  const handed: Message[] = [];
  for await (const message of (await hq.connect()).consume("reports", { window: 3 })) {
    if (handed.push(message) === 3) break;
  }
  const log = { info() {}, warn() {}, error() {} };
  const stream = new Stream({ ...app, log, prefix: "wilco", station: "hq" }, "in");
  const before = await stream.open();
  await app.publish("wilco.hq.in.late", "late");
  vi.spyOn(stream, "open").mockResolvedValueOnce(before);
  const archive = new Archive(stream, new PowerCheck(app.nats, { allowLossOnPowerCut: true }));
  await archive.write(handed);
  await archive.write(handed);
  expect(await reports()).toEqual(["late", "0", "1", "2"]);
});

test.each([
  ["the server", {}, 1_100_000],
  ["the server once it has headers", {}, 1024 * 1024 - 10],
  ["the stream once it has headers", { max_msg_size: 1000 }, 990],
  ["the whole stream once it has headers", { max_bytes: 5000, discard: DiscardPolicy.New }, 4990],
])("a message too large for %s fails, and holds its stream until corrected", async (_, limits, size) => {
  const { app, unit, run, report, verdict, reports } = await rig();
  await app.manager.streams.add({ ...IN, ...limits });
  const ids = [await report("0"), await report("x".repeat(size)), await report("2")];
  await run();
  expect(await verdict(ids[1]!)).toMatchObject({ cause: "rejected", reason: expect.stringContaining("too large") });
  expect(await reports()).toEqual(["0"]);
  await unit.resend(ids[1]!, { body: "1" });
  expect((await verdict(ids[2]!)).status).toBe("pass");
  expect(await reports()).toEqual(["0", "1", "2"]);
});

test("a full stream is waited for, and a small message does not slip past a large one", async () => {
  const { hq, app, unit, run, report, verdict, reports } = await rig();
  await app.manager.streams.add({ ...IN, max_bytes: 5000, discard: DiscardPolicy.New });
  const bodies = ["a".repeat(3000), "b".repeat(3000), "c"];
  const ids = await Promise.all(bodies.map(report));
  const local = await hq.connect();
  await until(async () => (await local.inbox()).messages.length === 3);
  await logged(await run(), "maximum bytes");
  expect(await reports()).toEqual(bodies.slice(0, 1));
  expect((await unit.status(ids[1]!)).recipients[0]!.status).toBe("pending");
  await app.manager.streams.update(IN.name, { max_bytes: 50_000 });
  await verdict(ids[2]!);
  expect(await reports()).toEqual(bodies);
});

test("headers and the id answered cross the bridge both ways", async () => {
  const { app, unit, run, verdict } = await rig();
  await run(["--topic", "orders"]);
  const headers = { trace: "é 50%", "Nats-Rollup": "all" };
  const { id } = await unit.send({ to: "hq", topic: "orders", body: "Move", headers });
  await verdict(id);
  const [stored] = await app.stored(IN.name);
  expect(JSON.parse(unescape(stored!.header.get("Wilco-Headers")))).toEqual(headers);

  const answers = collect(unit, "acks");
  await app.publish("wilco.hq.out.alpha.acks", "x", { "Nats-Msg-Id": "bad", "Wilco-Headers": "trace=1" });
  await app.publish("wilco.hq.out.alpha.acks", "Wilco", { "Wilco-Headers": '{"by":"Roy"}', "Wilco-Reply-To": id });
  await until(() => answers.length > 0);
  expect(answers).toMatchObject([{ headers: { by: "Roy" }, replyTo: id }]);
  expect((await app.statusAt("ref.bad"))?.refused?.code).toBe("invalid_params");
});

test("refusals are reported and block nothing, and statuses resume after a restart", async () => {
  const { app, unit, hq, run } = await rig();
  const bridge = await run();
  await app.publish("wilco.hq.out.nobody.orders", "x", { "Nats-Msg-Id": "a" });
  await app.publish("wilco.hq.out.alpha.orders", "x", { "Wilco-Precedence": "soon" });
  await app.publish("wilco.hq.out.alpha.orders", "x", { "Nats-Msg-Id": "c", "Wilco-Subject": "s".repeat(300) });
  await app.publish("wilco.hq.out.alpha.orders", "x", { "Nats-Msg-Id": "d", "Wilco-Format": "json" });
  const fields = { "Wilco-Subject": "Move", "Wilco-Precedence": "flash", "Wilco-Format": "json" };
  await app.publish("wilco.hq.out.alpha.orders", "[1.10]", { "Nats-Msg-Id": "order.5", ...fields });
  await until(async () => (await app.statusAt("ref.order%2E5")) && (await app.statusAt("ref.d")));
  const refusals = await Promise.all(["ref.a", "seq.2", "ref.c", "ref.d"].map((ending) => app.statusAt(ending)));
  const codes = ["unknown_station", "invalid_params", "too_large", "invalid_params"];
  expect(refusals.map((status) => status?.refused?.code)).toEqual(codes);

  await until(async () => (await app.manager.streams.info("wilco_hq_out")).state.messages === 0);
  await kill(bridge);
  const orders = collect(unit, "orders");
  const local = await hq.connect();
  await local.settled((await app.statusAt("ref.order%2E5"))!.id!);
  const { id } = await local.send({ to: "alpha", topic: "orders", body: "direct" });
  await local.settled(id);
  await run();
  await app.passedAt("ref.order%2E5");
  await app.passedAt(`id.${toToken(id)}`);
  expect(textsOf(orders)).toEqual(["[1.10]", "direct"]);
  expect(orders[0]).toMatchObject({ subject: "Move", precedence: "flash", format: "json" });
});

test("messages that a dead bridge had taken go first and once, and a new stream is not taken for the old", async () => {
  const { app, unit, run } = await rig();
  const orders = collect(unit, "orders");
  const out = { name: "mine", subjects: ["wilco.hq.out.>"] };
  await app.manager.streams.add(out);
  const consumer = { durable_name: "wilco_hq_bridge", filter_subject: out.subjects[0], ack_wait: nanos(3_600_000) };
  await app.manager.consumers.add("mine", { ...consumer, ack_policy: AckPolicy.Explicit });
  for (const body of numbers(200)) await app.publish("wilco.hq.out.alpha.orders", body);
  const taken = await (
    await app.manager.jetstream().consumers.get("mine", "wilco_hq_bridge")
  ).fetch({ max_messages: 150 });
  for await (const message of taken) void message;
  await run();
  await app.passedAt("seq.200");

  // A new consumer delivers all of them again, this time not read from the store.
  await app.manager.consumers.delete("mine", "wilco_hq_bridge");
  await app.publish("wilco.hq.out.alpha.orders", "200");
  await app.passedAt("seq.201");
  expect(textsOf(orders)).toEqual(numbers(201));

  await app.manager.streams.delete("mine");
  await until(() => app.publish("wilco.hq.out.alpha.orders", "0", { "Nats-Msg-Id": "again" }).catch(() => false));
  await app.passedAt("ref.again");
  expect(textsOf(orders)).toEqual([...numbers(201), "0"]);
});

test("an old message's pass is not reported for one of a new stream that has its number", async () => {
  const { app, unit, run } = await rig();
  await run();
  await app.publish("wilco.hq.out.alpha.orders", "old");
  await until(() => app.statusAt("seq.1"));
  const { id } = (await app.statusAt("seq.1"))!;
  await app.manager.streams.delete("wilco_hq_out");
  await until(() => app.publish("wilco.hq.out.alpha.unread", "new").catch(() => false));
  await until(async () => (await app.statusAt("seq.1"))!.id !== id);
  collect(unit, "orders");
  await app.passedAt(`id.${toToken(id!)}`);
  expect(await app.statusAt("seq.1")).toMatchObject({ topic: "unread", recipients: [{ status: "pending" }] });
});

test("a full store is waited for, in order", async () => {
  const { hq, app, unit, run } = await rig();
  await hq.stop();
  hq.settings.store = { maxBytes: 8 * 1024 * 1024 };
  await hq.start();
  const bridge = await run();
  const bodies = numbers(30).map((at) => (Number(at) % 2 ? at : at.padEnd(600_000)));
  for (const body of bodies) await app.publish("wilco.hq.out.alpha.orders", body);
  await logged(bridge, "sending waits");
  const orders = collect(unit, "orders");
  await app.passedAt("seq.30");
  expect(textsOf(orders).map(Number)).toEqual(bodies.map(Number));
});

test("two stations share one existing stream, and each gets its copy of a message to both", async () => {
  const cluster = await natsFor();
  const [{ hq, rear, alpha }] = await Promise.all([startNet(["hq", "rear", "alpha"]), cluster.start()]);
  const [app, unit] = await Promise.all([application(cluster.urls), alpha.connect()]);
  await app.manager.streams.add({ name: "all", subjects: ["wilco.>"] });
  const bridges = [hq, rear].map((station) => startBridge(station, cluster.urls, ["--topic", "reports"]));
  const sent = await Promise.all(numbers(50).map((body) => unit.send({ to: ["hq", "rear"], topic: "reports", body })));
  await app.publish("wilco.hq.out.hq.reports", "50", { "Nats-Msg-Id": "self" });
  await app.passedAt("ref.self", "all");
  await unit.settled(sent.at(-1)!.id);
  const stored = await app.stored("all");
  const under = (start: string) => stored.filter(({ subject }) => subject.startsWith(start)).map((one) => one.string());
  expect([under("wilco.hq.in.reports.alpha"), under("wilco.rear.in")]).toEqual([numbers(50), numbers(50)]);
  expect(under("wilco.hq.in.reports.hq")).toEqual(["50"]);
  expect(await app.manager.streams.names().next()).toEqual(["all"]);
  for (const { child } of bridges) child.kill("SIGTERM");
  for (const { exited } of bridges) expect((await exited).code).toBe(0);
});

test("it starts before the gateway and NATS, outlives both, and stops cleanly while they are away", async () => {
  const cluster = await natsFor();
  const { hq } = await createStations(["hq", "alpha"]);
  const bridge = await logged(startBridge(hq, cluster.urls, ["--topic", "reports"]), "no gateway");
  await hq.start();
  await logged(bridge, "connecting to NATS waits");
  await cluster.start();
  await logged(bridge, "bridging");
  await cluster.servers[0]!.kill();
  const local = await hq.connect();
  const { id } = await local.send({ to: "hq", topic: "reports", body: "0" });
  await hq.killAndRestart();
  expect((await local.status(id)).recipients[0]!.status).toBe("pending");
  await cluster.start();
  expect((await local.settled(id)).recipients[0]!.status).toBe("pass");
  const app = await application(cluster.urls);
  await app.publish("wilco.hq.out.hq.reports", "1");
  await app.passedAt("seq.1");
  expect((await app.stored(IN.name)).map((message) => message.string())).toEqual(["0", "1"]);
  const second = await startBridge(hq, cluster.urls, ["--topic", "reports"]).exited;
  expect([second.code, second.stderr]).toEqual([1, expect.stringContaining("Cannot take the topic")]);
  await Promise.all([cluster.servers[0]!.kill(), hq.stop()]);
  bridge.child.kill("SIGTERM");
  expect((await bridge.exited).code).toBe(0);
});

test("it logs in over TLS with a password or a seed, and logs neither", async () => {
  const dir = tempDir();
  const [cert, key, seed] = ["cert.pem", "key.pem", "user.nk"].map((name) => join(dir, name)) as [
    string,
    string,
    string,
  ];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=nats".split(" ");
  await start("openssl", [...request, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]).exited;
  const user = nkeys.createUser();
  writeFileSync(seed, user.getSeed());
  const secure = await natsFor(
    1,
    `tls { cert_file: "${cert}", key_file: "${key}", ca_file: "${cert}", verify: true, timeout: 30 }
     authorization { timeout: 30, users: [{ user: me, password: hunter2 }, { nkey: ${user.getPublicKey()} }] }`,
  );
  const plain = await natsFor();
  const [{ hq }] = await Promise.all([startNet(["hq", "alpha"]), secure.start(), plain.start()]);
  const tls = ["--tls-ca", cert, "--tls-cert", cert, "--tls-key", key];
  const login = { NATS_USER: "me", NATS_PASSWORD: "hunter2" };
  const bridges = [
    await logged(startBridge(hq, secure.urls, tls, login), "bridging"),
    await logged(startBridge(hq, secure.urls, [...tls, "--creds", seed]), "bridging"),
    await logged(
      startBridge(hq, secure.urls, [...tls, "--prefix", "b"], { ...login, NATS_USER: "you" }),
      "refused the login",
    ),
    await logged(startBridge(hq, secure.urls, [], login), "self-signed"),
    await logged(startBridge(hq, [secure.urls[0]!.replace("127.0.0.1", "localhost")], tls, login), "does not match"),
    await logged(startBridge(hq, [plain.urls[0]!.replace("nats:", "tls:")], [], login), "connecting to NATS waits"),
  ];
  expect(bridges.map(logOf).join()).not.toMatch(/hunter2|SU[A-Z2-7]{56}/);
});

test("a correction does not pass on the strength of the body that it replaced", async () => {
  const { app, run, report, verdict, reports } = await rig();
  await app.manager.streams.add(IN);
  const id = await report("corrected");
  await app.publish(`wilco.hq.in.reports.alpha.${toToken(id)}`, "first", { "Wilco-Format": "text" });
  await run();
  expect(await verdict(id)).toMatchObject({ status: "fail", reason: expect.stringContaining("another version") });
  expect(await reports()).toEqual(["first"]);
});

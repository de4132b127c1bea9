// Writes a fixture with a release's own code: tsx test/rigs/released/write.ts BUILT_CHECKOUT
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import type { Client, SendParams } from "../../../src/client/index.js";
import { BULK, PORTS } from "./story.js";

const release = resolve(process.argv[2]!);
const { version } = JSON.parse(readFileSync(join(release, "package.json"), "utf8"));
const { connect } = await import(join(release, "dist/src/client/index.js"));
const main = join(release, "dist/src/cli/main.js");
const net = mkdtempSync(join(tmpdir(), "wilco-"));
const wilco = (...args: string[]) => execFileSync(process.execPath, [main, ...args]);

async function until(holds: () => unknown) {
  while (!(await holds())) await sleep(50);
}

async function run(name: string) {
  const home = join(net, name);
  const gateway = spawn(process.execPath, [main, "run", "--home", home], { stdio: "ignore" });
  process.on("exit", () => gateway.kill());
  await until(() => existsSync(join(home, "wilco.sock")));
  const client: Client = await connect({ home });
  return { client, stop: () => client.close().then(() => gateway.kill() && once(gateway, "exit")) };
}

async function send(from: Client, params: SendParams, stage: string): Promise<string> {
  const { id } = await from.send(params);
  await until(async () => {
    const [recipient] = (await from.status(id)).recipients;
    return recipient!.status === stage || recipient!.stage === stage;
  });
  return id;
}

async function judge(client: Client) {
  for await (const message of client.consume("orders"))
    await (message.body === "wrong" ? message.fail("no such unit") : message.pass("done"));
}

wilco("net", "create", net, "--stations", "hq,alpha,bravo", "--group", "coy=alpha,bravo");
const udp = (name: keyof typeof PORTS, ...peers: (keyof typeof PORTS)[]) =>
  `links:\n  lan:\n    profile: udp\n    listen: 127.0.0.1:${PORTS[name]}\n` +
  `    peers: [${peers.map((peer) => `127.0.0.1:${PORTS[peer]}`).join(", ")}]\n`;
const rest = `  vhf:
    profile: kiss
    device: /dev/serial/by-id/no-such-radio
    bitRate: 9600
    keyUpMs: 100
    mtu: 500
store:
  maxBytes: 64 MiB
log:
  level: info
`;
writeFileSync(join(net, "hq/wilco.yaml"), udp("hq", "alpha", "bravo") + rest);
writeFileSync(join(net, "alpha/wilco.yaml"), udp("alpha", "hq"));
writeFileSync(join(net, "bravo/wilco.yaml"), udp("bravo", "hq"));

const stations = await Promise.all([run("hq"), run("alpha")]);
const [hq, alpha] = stations.map(({ client }) => client) as [Client, Client];
void judge(hq);
void judge(alpha);
await hq.listen("watchman", { unicastFrom: ["*"] }).ready.then(() => hq.locate("watchman"));
const orders = { to: "alpha", topic: "orders" };
const ids = {
  keyed: await send(hq, { ...orders, body: "move at dawn", subject: "Move", key: "order-1" }, "pass"),
  retained: await send(hq, { ...orders, body: { grid: "NV 123 456" }, retain: true }, "pass"),
  rejected: await send(hq, { ...orders, body: "wrong" }, "fail"),
  held: await send(hq, { ...orders, body: "behind the wrong one" }, "held"),
  pending: (await hq.send({ to: "bravo", topic: "maps", body: BULK, precedence: "priority" })).id,
  consumed: await send(alpha, { to: "hq", topic: "orders", body: "in position" }, "pass"),
  delivered: await send(alpha, { to: "hq", topic: "reports", body: "all quiet", subject: "Sitrep" }, "delivered"),
  relayed: await send(alpha, { to: "bravo", topic: "reports", body: "by way of hq" }, "relayed"),
  event: (await alpha.emit({ source: "sensor", type: "alarm.smoke", to: "watchman", body: "shed 4" })).id,
};
await until(async () => (await alpha.status(ids.event)).recipients[0]!.stage === "delivered");
const listings = { outbox: (await hq.outbox()).messages, inbox: (await hq.inbox()).messages };
await Promise.all(stations.map(({ stop }) => stop()));

const fixture = new URL(version, import.meta.url).pathname;
for (const name of Object.keys(PORTS)) {
  mkdirSync(join(fixture, name), { recursive: true });
  for (const file of ["fill", "wilco.yaml"]) cpSync(join(net, name, file), join(fixture, name, file));
  const store = join(net, name, "store/data.mdb");
  if (existsSync(store)) writeFileSync(join(fixture, name, "data.mdb.gz"), gzipSync(readFileSync(store)));
}
writeFileSync(join(fixture, "seen.json"), `${JSON.stringify({ ids, ...listings }, null, 2)}\n`);
rmSync(net, { recursive: true });

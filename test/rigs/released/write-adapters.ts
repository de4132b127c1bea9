// Writes adapters-0.3.0 with that release's own code: tsx test/rigs/released/write-adapters.ts BUILT_CHECKOUT
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect as dial } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { DatabaseSync } from "@photostructure/sqlite";
import { chat, lasting, position } from "../tak/clients.js";
import { PORTS } from "./story.js";

const main = join(resolve(process.argv[2]!), "dist/src/cli/main.js");
const net = mkdtempSync(join(tmpdir(), "wilco-"));
const wilco = (...args: string[]) => execFileSync(process.execPath, [main, ...args], { encoding: "utf8" });
const outbox = (topic: string) => wilco("outbox", "--home", join(net, "hq"), "--topic", topic, "--json");
const count = (text: string, word: string) => text.split(word).length - 1;

async function until(holds: () => unknown) {
  while (!holds()) await sleep(50);
}

/** Gives what it has logged so far, and a function that stops it. */
async function run(name: string, awaited: string, ...args: string[]) {
  const child = spawn(process.execPath, [main, ...args, "--home", join(net, name)], { cwd: join(net, name) });
  process.on("exit", () => child.kill());
  let log = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (log += text));
  await until(() => log.includes(awaited));
  return { log, stop: () => child.kill() && once(child, "exit") };
}

const sql = (name: string, ...args: string[]) =>
  run(name, "adapter is ready", "sql", "--db", "app.db", "--topic", "master", ...args);

function atHq(statement: string, ...values: string[]) {
  const database = new DatabaseSync(join(net, "hq/app.db"), { timeout: 5000 });
  const rows = database.prepare(statement).all(...values);
  database.close();
  return rows;
}

/** The database as one file. */
function whole(name: string): Buffer {
  const database = new DatabaseSync(join(net, name, "app.db"));
  database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  database.close();
  return readFileSync(join(net, name, "app.db"));
}

const insert = (statement: string) =>
  atHq("INSERT INTO wilco_outbox (recipient, statement) VALUES ('all', ?)", statement);

wilco("net", "create", net, "--stations", "hq,alpha,bravo");
for (const [name, port] of Object.entries(PORTS)) {
  const peers = Object.values(PORTS).flatMap((other) => (other === port ? [] : `127.0.0.1:${other}`));
  const link = `  lan:\n    profile: udp\n    listen: 127.0.0.1:${port}\n    peers: [${peers.join(", ")}]\n`;
  writeFileSync(join(net, name, "wilco.yaml"), `# Written by hand.\nlinks:\n${link}`);
}
const gateways = await Promise.all(["hq", "alpha"].map((name) => run(name, "", "run")));
const [sender, receiver] = await Promise.all([sql("hq"), sql("alpha", "--accept-from", "hq")]);
for (const statement of ["CREATE TABLE log (n)", "INSERT INTO log VALUES (2)", "DELETE FROM extra"]) insert(statement);
insert("INSERT INTO log VALUES (4)");
await until(
  () => atHq("SELECT 1 FROM wilco_status WHERE status = 'Fail'").length && count(outbox("master"), '"id"') === 4,
);
await Promise.all([sender.stop(), receiver.stop()]);

// As if the power went after the gateway took record 5, and before the adapter noted that.
insert("INSERT INTO log VALUES (5)");
const unnoted = whole("hq");
const again = await sql("hq");
await until(() => count(outbox("master"), '"id"') === 5);
await again.stop();
whole("hq");
writeFileSync(join(net, "hq/app.db"), unnoted);
insert("INSERT INTO log VALUES (6)");

const tak = await run("hq", "joined the net", "tak", "--listen", "0", "--ttl", "36500d");
const device = dial(Number(/"port":(\d+)/.exec(tak.log)![1]), "127.0.0.1").resume();
const say = (id: string) => device.write(lasting(chat(id, "al"), 100 * 365 * 86_400_000));
device.write(position("al"));
say("handed");
await until(() => outbox("tak").includes("delivered"));
await Promise.all(gateways.map(({ stop }) => stop()));
say("unsent");
await sleep(1000);
await tak.stop();

const fixture = new URL("adapters-0.3.0", import.meta.url).pathname;
for (const name of Object.keys(PORTS)) {
  mkdirSync(join(fixture, name), { recursive: true });
  const isThere = (file: string) => existsSync(join(net, name, file));
  for (const file of ["fill", "wilco.yaml", "tak.key", "tak.state"].filter(isThere))
    cpSync(join(net, name, file), join(fixture, name, file));
  if (!isThere("app.db")) continue;
  writeFileSync(join(fixture, name, "app.db.gz"), gzipSync(whole(name)));
  writeFileSync(join(fixture, name, "data.mdb.gz"), gzipSync(readFileSync(join(net, name, "store/data.mdb"))));
}
rmSync(net, { recursive: true });
process.exit();

import { createHash } from "node:crypto";
import { chownSync, cpSync, linkSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { STORE_FORMAT } from "../../../src/engine/storage/store.js";
import { codec } from "../../../src/engine/storage/table-spec.js";
import { openLmdbStore } from "../../../src/store/lmdb-store.js";
import { createStations, startNet, wilco, type Station } from "../../rigs/gateways/gateways.js";
import { dataFile, fillOf, reading } from "../../rigs/gateways/store-file.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

const stored = (station: Station, key: string) => reading(station, (reader) => codec.decode(reader.get(key)!));

test("a backup taken under load is whole, and a restored sender learns what became of its messages", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const file = join(tempDir(), "hq.backup");
  const client = await hq.connect();
  const ids: string[] = [];
  const send = async () => ids.push((await client.send({ to: "alpha", topic: "t", body: ids.length })).id);
  await send();
  let busy = true;
  const load = (async () => {
    while (busy) await send();
  })();
  expect(await hq.output(["store", "backup", file])).toMatch(/verified\.\nIt is useless without this station's fill/);
  expect(await hq.output(["store", "check"])).toMatch(/is whole/);
  busy = false;
  await load;
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(dirname(file))).toEqual(["hq.backup"]);
  expect((await hq.wilco(["store", "restore", file])).stderr).toMatch(/A gateway is running/);

  const taken: unknown[] = [];
  for await (const message of (await alpha.connect()).consume("t", { window: 256 })) {
    const passing = message.pass();
    if (taken.push(message.id) === ids.length && (await passing.then(() => true))) break;
  }
  expect(taken).toEqual(ids);
  await hq.stop();
  const before = readFileSync(dataFile(hq));
  expect(await hq.output(["store", "restore", file])).toMatch(/replaced-1\.mdb[^]*handed over again/);
  expect(readFileSync(join(hq.home, "store", "replaced-1.mdb")).equals(before)).toBe(true);
  expect(await hq.output(["store", "check"])).toMatch(/is whole/);
  await hq.start();
  await until(async () => (await client.info()).queues.outbox === 0);
  expect((await client.status(ids[0]!)).recipients[0]!.status).toBe("pass");
  await expect(client.status(ids.at(-1)!)).rejects.toMatchObject({ code: "unknown_message" });
});

test("a restore takes nothing but this station's whole backup, and otherwise changes nothing", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const dir = tempDir();
  for (const station of [hq, alpha]) await station.output(["store", "backup", join(dir, station.name)]);
  await hq.stop();
  const [good, before] = [readFileSync(join(dir, "hq")), readFileSync(dataFile(hq))];
  const newer = Buffer.from(good.subarray(0, -32));
  newer.write(`${STORE_FORMAT + 1}`, newer.indexOf("!format") + "!format".length);
  for (const [bytes, why] of [
    [readFileSync(join(dir, "alpha")), /belongs to station alpha/],
    [Buffer.concat([newer, createHash("sha256").update(newer).digest()]), /from a newer release/],
    [good.subarray(0, -40), /damaged or incomplete/],
    [Buffer.from(good).fill(7, 200, 201), /damaged or incomplete/],
    [Buffer.alloc(0), /is not a backup/],
    [before, /is not a backup/],
  ] as const) {
    writeFileSync(join(dir, "given"), bytes);
    const { code, stderr } = await hq.wilco(["store", "restore", join(dir, "given")]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(why)]);
  }
  symlinkSync(join(dir, "hq"), join(dir, "link"));
  for (const target of [dataFile(hq), join(dir, "link")])
    expect((await hq.wilco(["store", "backup", target])).stderr).toMatch(/exists and is not a backup/);
  expect(readFileSync(dataFile(hq)).equals(before)).toBe(true);
  expect(readdirSync(join(hq.home, "store"))).toEqual(["data.mdb", "lock.mdb"]);
});

test("the roster, the airtime used and routing's number do not go back with a restore", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const [net, file] = [dirname(hq.home), join(tempDir(), "hq.backup")];
  await hq.output(["store", "backup", file]);
  const firstFill = readFileSync(join(hq.home, "fill"));
  expect((await wilco(["net", "rekey", "--net", net])).code).toBe(0);
  await hq.output(["net", "apply", join(net, "roster-2.update")]);
  await hq.stop();
  // As if the file could not be written.
  writeFileSync(join(hq.home, "fill"), firstFill);
  const counters = { ...stored(hq, "c"), poweredMs: 5_000_000, routeSeq: 9 };
  const store = await openLmdbStore({ path: join(hq.home, "store"), fill: fillOf(hq), maxBytes: 1 << 26 });
  await store.transact((tx) => {
    tx.put("c", codec.encode(counters));
    tx.put("aradio", codec.encode([{ untilMs: 5_000_100, usedMs: 30_000 }]));
  });
  await store.close();
  await hq.output(["store", "restore", file]);
  const { poweredMs, routeSeq } = stored(hq, "c");
  expect(routeSeq).toBe(9);
  expect(stored(hq, "aradio")).toEqual([{ untilMs: poweredMs + 100, usedMs: 30_000 }]);
  await hq.start();
  expect((await (await hq.connect()).info()).versions.roster).toBe(2);
});

/** Stops the gateway, and makes its store say that it ran for two hours more. */
async function runOn(station: Station) {
  await station.stop();
  const counters = stored(station, "c");
  const poweredMs = counters.poweredMs + 7_200_000;
  const store = await openLmdbStore({ path: dirname(dataFile(station)), fill: fillOf(station), maxBytes: 1 << 26 });
  await store.transact((tx) => tx.put("c", codec.encode({ ...counters, poweredMs })));
  await store.close();
  return poweredMs;
}

async function backUpOrder(hq: Station) {
  const file = join(tempDir(), "hq.backup");
  const { id } = JSON.parse(await hq.output(["send", "alpha", "--text", "go", "--retain", "--ttl", "1h", "--json"]));
  await hq.output(["store", "backup", file]);
  const restart = async () => (await hq.start(), (await (await hq.connect()).status(id)).recipients[0]!);
  return { file, restart };
}

test("a lifetime that passed after a backup stays passed, however often that is restored", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const { file, restart } = await backUpOrder(hq);
  const poweredMs = await runOn(hq);
  for (let round = 0; round < 2; round++) await hq.output(["store", "restore", file]);
  expect(stored(hq, "c")).toMatchObject({ poweredMs, idsLostAtMs: poweredMs });
  expect(await restart()).toMatchObject({ status: "fail", cause: "expired" });
});

test("the powered time of another store ends no lifetime in a backup", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  await runOn(hq);
  await hq.start();
  const older = await backUpOrder(hq);
  await hq.stop();
  rmSync(dirname(dataFile(hq)), { recursive: true });
  await hq.start();
  const newer = await backUpOrder(hq);
  await hq.stop();
  for (const { file } of [older, newer]) await hq.output(["store", "restore", file]);
  expect(await newer.restart()).toMatchObject({ status: "pending" });
});

test("what a power cut leaves of a restore is the old store, and the restore can be done again", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const [folder, file] = [join(hq.home, "store"), join(tempDir(), "hq.backup")];
  await hq.output(["store", "backup", file]);
  const { id } = await (await hq.connect()).send({ to: "alpha", topic: "t", body: "later" });
  await hq.stop();
  // The last moment before the rename.
  cpSync(file, join(folder, "data.mdb.new"));
  linkSync(dataFile(hq), join(folder, "replaced-1.mdb"));
  rmSync(join(folder, "lock.mdb"));
  await hq.start();
  expect(await hq.output(["outbox"])).toContain(id);
  await hq.stop();
  await hq.output(["store", "restore", file]);
  expect(readdirSync(folder)).toEqual(["data.mdb", "replaced-1.mdb"]);
});

test("no restore deletes a store that an earlier one set aside", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const file = join(tempDir(), "hq.backup");
  await hq.output(["store", "backup", file]);
  await hq.stop();
  for (let round = 0; round < 3; round++) await hq.output(["store", "restore", file]);
  expect(readdirSync(join(hq.home, "store"))).toEqual([
    "data.mdb",
    "replaced-1.mdb",
    "replaced-2.mdb",
    "replaced-3.mdb",
  ]);
});

test.runIf(process.getuid!() === 0)("root restores to a new card for the gateway's user", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const [folder, file] = [join(hq.home, "store"), join(tempDir(), "hq.backup")];
  await hq.output(["store", "backup", file]);
  await hq.stop();
  rmSync(folder, { recursive: true });
  for (const path of [hq.home, join(hq.home, "fill")]) chownSync(path, 1234, 1234);
  await hq.output(["store", "restore", file]);
  await hq.output(["store", "check"]);
  const owners = ["", ...readdirSync(folder)].map((name) => statSync(join(folder, name)).uid);
  expect(owners).toEqual([1234, 1234]);
});

test("a station's peers notice a restore over a store that had started afresh", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const file = join(tempDir(), "hq.backup");
  const client = await hq.connect();
  const resets = () => alpha.log.match(/hq has lost its state/g)?.length;
  for (let n = 0; n < 20; n++) await client.ping("alpha");
  await hq.output(["store", "backup", file]);
  await hq.stop();
  rmSync(join(hq.home, "store"), { recursive: true });
  await hq.start();
  await until(() => resets() === 1);
  await hq.stop();
  await hq.output(["store", "restore", file]);
  expect(stored(hq, "c").nextSerial).toBe(0);
  await hq.start();
  await until(() => resets() === 2);
});

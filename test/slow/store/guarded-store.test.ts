import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { rebuildRecords } from "../../../src/engine/recovery/rebuild.js";
import { BUNDLE_RECORDS } from "../../../src/engine/storage/numbered-table.js";
import { readDamage } from "../../../src/store/damage-report.js";
import { GuardedStore } from "../../../src/store/guarded-store.js";
import { createStations, type Station } from "../../rigs/gateways/gateways.js";
import { dataFile, fillOf, flipByte, garblePage, reading } from "../../rigs/gateways/store-file.js";
import { WILCO } from "../../rigs/system/paths.js";
import { scriptArgs } from "../../rigs/system/processes.js";
import { until } from "../../rigs/system/waiting.js";

const log = { info() {}, warn() {}, error() {} };
const folderOf = ({ home }: Station) => join(home, "store");

/** As a store that is too large to read before the start. */
const openLarge = (station: Station, onReplaced?: () => void) =>
  GuardedStore.open({
    path: folderOf(station),
    fill: fillOf(station),
    maxBytes: 1 << 26,
    log,
    onReplaced,
    readBeforeStartMs: 0,
  });

const BUNDLES = Math.ceil(3000 / BUNDLE_RECORDS);

async function filled() {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const client = await hq.connect();
  await Promise.all(Array.from({ length: 3000 }, (_, n) => client.send({ to: "alpha", topic: "t", body: n })));
  await hq.stop();
  return hq;
}

test("the patrol finds a bad page that no step has read, and the engine is made to start again", async () => {
  const hq = await filled();
  garblePage(hq, "M", -100);
  let isReplaced = false;
  const store = await openLarge(hq, () => (isReplaced = true));
  onTestFinished(() => store.close());
  expect(readDamage(folderOf(hq))).toEqual([]);
  await until(() => isReplaced);
  await expect(store.transact(() => "stale")).rejects.toThrow(/being read in full/);
  expect(await store.transact((tx) => tx.keys("M", "N", Infinity).length)).toBe(BUNDLES);
  expect(readDamage(folderOf(hq))[0]!.lost.sent).toBeGreaterThan(0);
});

test("a recovery that outlasts the start goes on after it, and LMDB sees nothing until then", async () => {
  const hq = await filled();
  garblePage(hq, "M", 5);
  const terms = { maxBytes: 1 << 26, log, readBeforeStartMs: Infinity, recoverBeforeStartMs: 0 };
  const store = await GuardedStore.open({ path: folderOf(hq), fill: fillOf(hq), ...terms });
  onTestFinished(() => store.close());
  const count = () => store.transact((tx) => tx.keys("M", "N", Infinity).length);
  await expect(count()).rejects.toThrow(/being read in full/);
  await until(() => count().catch(() => 0));
  expect(await count()).toBe(BUNDLES);
});

test("a bad page that LMDB reaches first cannot end more than two starts", async () => {
  const hq = await filled();
  garblePage(hq, "M", -100);
  const args = scriptArgs(`
    import { readFill } from "./src/home/fill-file.ts";
    import { GuardedStore } from "./src/store/guarded-store.ts";
    import { readDamage } from "./src/store/damage-report.ts";
    const [home, log] = [${JSON.stringify(hq.home)}, { warn() {}, error() {} }];
    const path = home + "/store";
    await GuardedStore.open({ path, fill: readFill(home + "/fill"), maxBytes: 1 << 26, log, readBeforeStartMs: 0 });
    if (readDamage(path).length === 0) process.kill(process.pid, "SIGKILL");
    process.exit(0);`);
  expect([1, 2, 3].map(() => spawnSync(process.execPath, args).signal)).toEqual(["SIGKILL", "SIGKILL", null]);
});

test("what a failing card withholds only after the survey is reported as lost too", async () => {
  const hq = await filled();
  const finish = <T>(work: Generator<void, T>): T => {
    for (;;) {
      const step = work.next();
      if (step.done) return step.value;
    }
  };
  const whole = readFileSync(dataFile(hq));
  for (const spoil of [flipByte, garblePage]) {
    writeFileSync(dataFile(hq), whole);
    reading(hq, (reader) => {
      expect(finish(reader.survey()).faults).toEqual([]);
      spoil(hq, "M", 50);
      reader.refresh();
      let messages = 0;
      const count = (key: string) => void (messages += Number(key.startsWith("M")));
      const lost = finish(rebuildRecords(reader, count, { station: fillOf(hq).station, wallMs: 0 }));
      expect([messages, lost.named.length > 0]).toEqual([3000, true]);
    });
  }
});

test("a whole store is patrolled to its end, and leaves no mark", async () => {
  const hq = await filled();
  const store = await openLarge(hq);
  onTestFinished(() => store.close());
  expect(readdirSync(folderOf(hq))).toContain("unread-1");
  await until(() => readdirSync(folderOf(hq)).length === 2);
  expect(readDamage(folderOf(hq))).toEqual([]);
});

test("a disk that takes no more is not damage, and stops a recovery without harm", async () => {
  const hq = await filled();
  const limited = (...args: string[]) => ["-c", 'ulimit -f 256 && exec "$@"', "sh", process.execPath, ...args];
  const script = scriptArgs(`
    import { readFill } from "./src/home/fill-file.ts";
    import { GuardedStore } from "./src/store/guarded-store.ts";
    const [home, log] = [${JSON.stringify(hq.home)}, { warn: console.log, error: console.log }];
    const store = await GuardedStore.open({ path: home + "/store", fill: readFill(home + "/fill"), maxBytes: 1 << 26, log });
    await store.transact((tx) => tx.put("b", Buffer.alloc(8 << 20))).catch(() => console.log("failed"));
    console.log(await store.transact((tx) => tx.keys("M", "N", Infinity).length + ""));
    await store.close();`);
  expect(execFileSync("sh", limited(...script), { stdio: "pipe" }).toString()).toBe(`failed\n${BUNDLES}\n`);

  garblePage(hq, "M", 5);
  const before = readFileSync(dataFile(hq));
  const { status, stderr } = spawnSync("sh", limited(WILCO, "store", "recover", "--home", hq.home));
  expect([status, `${stderr}`]).toEqual([1, expect.stringMatching(/was left as it is.*free space/)]);
  expect(readFileSync(dataFile(hq)).equals(before)).toBe(true);
  expect(readdirSync(folderOf(hq))).toEqual(["data.mdb", "lock.mdb"]);
  await hq.start();
  expect(readDamage(folderOf(hq))).toHaveLength(1);
});

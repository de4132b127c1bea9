import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { cpSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { open } from "lmdb";
import { describe, expect, onTestFinished, test } from "vitest";
import { createNet } from "../../../protocol/authority.js";
import { formatFill, type Fill } from "../../../protocol/fill.js";
import { openLmdbStore } from "../../../src/store/lmdb-store.js";
import { RecordCodec } from "../../../src/store/record-codec.js";
import { scriptArgs } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const newNet = () => createNet({ stations: ["hq", "alpha"], groups: {} }, randomBytes).fills;
const fills = newNet();
const hq = fills.get("hq")!;
const text = (bytes?: Uint8Array) => bytes && Buffer.from(bytes).toString();

async function openAt(path: string, fill: Fill = hq) {
  const store = await openLmdbStore({ path, fill, maxBytes: 64 << 20 });
  onTestFinished(() => store.close());
  return store;
}

async function closedStore(records: Record<string, Uint8Array | string>) {
  const path = join(tempDir(), "store");
  const store = await openAt(path);
  await store.transact((tx) => Object.entries(records).forEach(([key, value]) => tx.put(key, Buffer.from(value))));
  await store.close();
  return { path, file: join(path, "data.mdb") };
}

test("it behaves as an ordered map whose failed transactions leave no trace", async () => {
  const store = await openAt(join(tempDir(), "store"));
  const key = fc.string({ unit: fc.constantFrom("A", "a", "b", " ", "~"), minLength: 1, maxLength: 3 });
  const step = fc.tuple(key, fc.option(fc.uint8Array()), fc.oneof(key, fc.constant("")), key, fc.nat(5));
  let committed = new Map<string, Uint8Array>();
  await fc.assert(
    fc.asyncProperty(fc.array(step), fc.boolean(), async (steps, fails) => {
      const model = new Map(committed);
      const outcome = store.transact((tx) => {
        for (const [key, value, start, end, limit] of steps) {
          const stored = tx.get(key);
          expect(stored && [...stored]).toEqual(model.has(key) ? [...model.get(key)!] : undefined);
          if (value) tx.put(key, value);
          else tx.delete(key);
          if (value) model.set(key, value);
          else model.delete(key);
          const inRange = [...model.keys()].sort().filter((key) => key >= start && key < end);
          expect(tx.keys(start, end, limit)).toEqual(inRange.slice(0, limit));
          expect(tx.keys(start, end, limit, true)).toEqual(inRange.toReversed().slice(0, limit));
        }
        if (fails) throw new Error("changed my mind");
        return "done";
      });
      if (fails) return void (await expect(outcome).rejects.toThrow("changed my mind"));
      expect(await outcome).toBe("done");
      committed = model;
    }),
    { numRuns: 300 },
  );
});

test("what was read stays intact through later reads and writes, at any size", async () => {
  const values = [0, 1, 100, 5000, 70_000, 16 << 20].map((size) => randomBytes(size));
  const records = values.flatMap((value, n) => [[`a${n}`, value] as const, [`S${n}`, value] as const]);
  const store = await openAt((await closedStore(Object.fromEntries(records))).path);
  const kept = await store.transact((tx) => records.map(([key]) => tx.get(key)!));
  await store.transact((tx) => records.forEach(([key, value]) => tx.put(key, Buffer.alloc(value.length))));
  await store.transact((tx) => records.forEach(([key]) => tx.get(key)));
  expect(records.filter(([, value], n) => !value.equals(kept[n]!)).map(([key]) => key)).toEqual([]);
});

test("secret values are unreadable on disk, and only the owner may enter the directory", async () => {
  const { path, file } = await closedStore({ Body: "attack at dawn", plain: "three of them" });
  expect(readFileSync(file).includes("three of them")).toBe(true);
  expect(readFileSync(file).includes("attack at dawn")).toBe(false);
  expect(statSync(path).mode & 0o777).toBe(0o700);
});

test("two copies of one disk never use the same nonce", async () => {
  const { path } = await closedStore({});
  cpSync(path, `${path}-clone`, { recursive: true });
  const nonces = new Set<string>();
  for (const copy of [path, `${path}-clone`]) {
    const store = await openAt(copy);
    await store.transact((tx) => Array.from({ length: 600 }, (_, n) => tx.put(`S${n}`, Buffer.from("same"))));
    await store.close();
    const raw = open<Buffer, Buffer>({ path: copy, encoding: "binary", keyEncoding: "binary" });
    for (const { value } of raw.getRange({ start: Buffer.from("S") })) nonces.add(value.toString("hex", 0, 12));
    await raw.close();
  }
  expect(nonces.size).toBe(1200);
});

test.each(["Secret", "plain"])("any flipped bit, cut or change of key in a %s record is noticed", (key) => {
  const codec = new RecordCodec(randomBytes(32));
  const record = codec.encode(key, Buffer.from("value"));
  expect(text(codec.decode(key, record))).toBe("value");
  expect(codec.decode(`${key}2`, record)).toBeUndefined();
  for (let bit = 0; bit < record.length * 8; bit++) {
    const flipped = Buffer.from(record);
    flipped[bit >> 3]! ^= 1 << (bit & 7);
    expect(codec.decode(key, flipped)).toBeUndefined();
    expect(codec.decode(key, record.subarray(0, bit >> 3))).toBeUndefined();
  }
});

test("a flipped byte on disk is an error, not a wrong value", async () => {
  const { path, file } = await closedStore({ count: "1000 rounds" });
  const bytes = readFileSync(file);
  bytes.write("9", bytes.indexOf("1000 rounds"));
  writeFileSync(file, bytes);
  const store = await openAt(path);
  await expect(store.transact((tx) => tx.get("count"))).rejects.toThrow(/store .* is damaged/);
});

test("a transaction that changes nothing leaves the file alone", async () => {
  const { path, file } = await closedStore({ a: "1" });
  const before = readFileSync(file);
  const store = await openAt(path);
  await store.transact((tx) => [tx.get("a"), tx.keys("a", "z", 9), tx.delete("absent")]);
  expect(readFileSync(file).equals(before)).toBe(true);
});

describe("a store that cannot be used is refused and left as it is", () => {
  async function expectRefusal({ path, file }: { path: string; file: string }, why: RegExp, fill = hq) {
    const before = readFileSync(file);
    await expect(openAt(path, fill)).rejects.toThrow(why);
    expect(readFileSync(file).equals(before)).toBe(true);
  }

  test.each([
    ["another net", newNet().get("hq")!],
    ["station hq", fills.get("alpha")!],
    ["another fill", { ...hq, storeKey: randomBytes(32) }],
  ])("one that belongs to %s", async (owner, fill) => {
    await expectRefusal(await closedStore({ a: "1" }), new RegExp(`belongs to ${owner}.*Put back the fill`), fill);
  });

  test("one of a later format", async () => {
    const store = await closedStore({ a: "1" });
    const raw = open({ path: store.path, encoding: "binary", keyEncoding: "binary" });
    raw.putSync(Buffer.from("!format"), Buffer.from("99"));
    await raw.close();
    await expectRefusal(store, /has format 99, from a newer release.*Install the newer release again/);
  });
});

describe("in a process of its own", () => {
  function writer(script: string) {
    const dir = tempDir();
    writeFileSync(join(dir, "fill"), formatFill(hq));
    const args = scriptArgs(`
      import { readFill } from "./src/home/fill-file.ts";
      import { openLmdbStore } from "./src/store/lmdb-store.ts";
      const dir = ${JSON.stringify(dir)};
      const store = await openLmdbStore({ path: dir + "/store", fill: readFill(dir + "/fill"), maxBytes: 1 << 26 });
      ${script}`);
    return { args, path: join(dir, "store") };
  }

  test("SIGKILL loses nothing that was acknowledged, and splits no transaction", async () => {
    const { args, path } = writer(`for (let n = 1; ; n++) {
      await store.transact((tx) => ["Left", "right"].forEach((key) => tx.put(key, Buffer.from(String(n)))));
      console.log(n);
    }`);
    const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
    let said = "";
    child.stdout.on("data", (chunk) => (said += chunk).length > 500 && child.kill("SIGKILL"));
    await once(child, "close");
    const [left, right] = await (await openAt(path)).transact((tx) => [text(tx.get("Left")), text(tx.get("right"))]);
    expect(left).toBe(right);
    expect(Number(left)).toBeGreaterThanOrEqual(Number(said.trim().split("\n").at(-1)));
  });

  test("a disk that takes no more fails the transaction, and the store goes on", () => {
    const { args } = writer(`
      const put = (key, size) => store.transact((tx) => tx.put(key, Buffer.alloc(size))).then(() => "saved", () => "failed");
      const outcomes = [await put("a", 10), await put("b", 8 << 20), await put("c", 10)];
      console.log(...outcomes, ...(await store.transact((tx) => tx.keys("a", "z", 9))));
      await store.close();`);
    const said = execFileSync("sh", ["-c", 'ulimit -f 2048 && exec "$@"', "sh", process.execPath, ...args], {
      stdio: "pipe",
    });
    expect(said.toString()).toBe("saved failed saved a c\n");
  });
});

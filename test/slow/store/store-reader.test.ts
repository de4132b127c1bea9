import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createNet } from "../../../protocol/authority.js";
import { SeededRandom } from "../../../src/sim/index.js";
import { readFreePages } from "../../../src/store/free-pages.js";
import { openLmdbStore } from "../../../src/store/lmdb-store.js";
import { StoreReader } from "../../../src/store/store-reader.js";
import { finish } from "../../rigs/sim/remains.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const fill = createNet({ stations: ["hq", "alpha"], groups: {} }, randomBytes).fills.get("hq")!;

function read(file: string) {
  const reader = new StoreReader(file, fill);
  try {
    const survey = finish(reader.survey());
    const records = new Map([...reader.scan("")].filter(([key]) => key[0] !== "!").map(([k, v]) => [k, `${v}`]));
    const isFound = [...records].every(([key, value]) => `${reader.get(key)}` === value);
    const free = reader.file.meta && readFreePages(reader.file);
    return { ...survey, records, isFound, gaps: reader.gaps, meta: reader.file.meta!, free };
  } finally {
    reader.close();
  }
}

/** Much rewriting, so that the file is full of old pages. */
async function churned(seed: number, each?: (file: string, records: Map<string, string>) => void) {
  const random = new SeededRandom(`churn ${seed}`);
  const path = join(tempDir(), "store");
  const file = join(path, "data.mdb");
  const store = await openLmdbStore({ path, fill, maxBytes: 64 << 20 });
  const records = new Map<string, string>();
  for (let step = 0; step < 60; step++) {
    await store.transact((tx) => {
      const deleting = random.pick([0.1, 0.1, 0.9]);
      for (let left = random.pick([1, 20, 600]); left > 0; left--) {
        const key = `${random.pick(["A", "b"])}${random.integer(0, 900)}`.padEnd(60, "-");
        const value = `${step} `.padEnd(random.chance(0.02) ? random.integer(2000, 20_000) : random.integer(0, 300));
        if (random.chance(deleting)) [tx.delete(key), records.delete(key)].at(0);
        else [tx.put(key, Buffer.from(value)), records.set(key, value)].at(0);
      }
      tx.put("step", Buffer.from(`${step}`));
      records.set("step", `${step}`);
    });
    each?.(file, records);
  }
  await store.close();
  return { file, records, random };
}

test("after every commit it reads what LMDB holds, and finds no fault", async () => {
  await churned(1, (file, records) => {
    const found = read(file);
    expect(found.faults).toEqual([]);
    expect(found.records).toEqual(records);
  });
});

test("whatever is garbled, it gives no old or wrong value, and says where records are missing", async () => {
  const { file, records, random } = await churned(2);
  const whole = readFileSync(file);
  const { pageBytes } = read(file).meta;
  let damaged = 0;
  for (let trial = 0; trial < 60; trial++) {
    const bytes = Buffer.from(whole);
    const page = () => pageBytes * random.integer(2, bytes.length / pageBytes - 1);
    for (let left = random.pick([1, 10, 60]); left > 0; left--) {
      const at = page();
      if (trial % 3 === 0) bytes.set(random.bytes(pageBytes), at);
      else bytes[at + random.integer(0, trial % 3 === 1 ? 40 : pageBytes - 1)]! ^= 1 << random.integer(0, 7);
    }
    writeFileSync(file, bytes);
    const found = read(file);
    expect([...found.records].filter(([key, value]) => records.get(key) !== value)).toEqual([]);
    expect(found.isFound).toBe(true);
    const missing = [...records.keys()].filter((key) => !found.records.has(key));
    expect(missing.filter((key) => !found.gaps.some(([after, before]) => after < key && key < before))).toEqual([]);
    if (missing.length > 0) expect(found.faults).not.toEqual([]);
    damaged += Number(missing.length > 0);
  }
  expect(damaged).toBeGreaterThan(20);
});

test("a header that points to an old root brings back no old value", async () => {
  const roots: number[] = [];
  const { file, records } = await churned(4, (each) => roots.push(read(each).meta.main.root!));
  const { pageBytes, commit } = read(file).meta;
  const bytes = readFileSync(file);
  const at = bytes.lastIndexOf(Buffer.from(new Uint32Array([roots.at(-1)!]).buffer), (commit % 2) * pageBytes + 136);
  bytes.writeUInt32LE(roots.at(-2)!, at);
  writeFileSync(file, bytes);
  const found = read(file);
  expect(found.faults).toEqual(["its index is damaged"]);
  expect(found.records).toEqual(records);
});

test("with the root destroyed, every record is still found, among the old pages", async () => {
  const { file, records } = await churned(3);
  const { pageBytes, main } = read(file).meta;
  writeFileSync(file, readFileSync(file).fill(0xee, main.root! * pageBytes, (main.root! + 1) * pageBytes));
  const found = read(file);
  expect(found.faults).toEqual(["its index is damaged"]);
  expect(found.records).toEqual(records);
  expect(found.gaps).toEqual([]);
});

test("with the root and one leaf destroyed, what was on that leaf lies in a gap, even at the store's end", async () => {
  const { file, records } = await churned(3);
  const whole = readFileSync(file);
  const { pageBytes, main } = read(file).meta;
  const keys = [...records.keys()].sort();
  for (const key of ["!format", keys[Math.floor(keys.length / 2)]!, keys.at(-1)!]) {
    const bytes = Buffer.from(whole).fill(0xee, main.root! * pageBytes, (main.root! + 1) * pageBytes);
    for (let at = bytes.indexOf(key); at >= 0; at = bytes.indexOf(key, at + 1))
      bytes.fill(0xee, at - (at % pageBytes), at - (at % pageBytes) + pageBytes);
    writeFileSync(file, bytes);
    const found = read(file);
    const missing = keys.filter((each) => !found.records.has(each));
    expect([missing.length > 0, missing.length < 100]).toEqual([true, true]);
    expect(missing.filter((each) => !found.gaps.some(([after, before]) => after < each && each < before))).toEqual([]);
  }
});

test("with the root destroyed, a leaf whose first record is garbled still gives its others", async () => {
  const { file, records } = await churned(3);
  const reader = new StoreReader(file, fill);
  const { pageBytes, main } = reader.file.meta!;
  let node = reader.file.node(main.root!)!;
  while ("children" in node) node = reader.file.node(node.children.at(-1)!)!;
  const { key, record } = [...reader.entries(node.keys[0])][0]!;
  reader.close();
  const bytes = readFileSync(file).fill(0xee, main.root! * pageBytes, (main.root! + 1) * pageBytes);
  for (let at = bytes.indexOf(record); at >= 0; at = bytes.indexOf(record, at + 1)) bytes[at]! ^= 1;
  writeFileSync(file, bytes);
  const found = read(file);
  expect([...records.keys()].filter((each) => !found.records.has(each))).toEqual([key]);
});

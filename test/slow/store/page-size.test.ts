import { randomBytes } from "node:crypto";
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { open } from "lmdb";
import { expect, test, vi } from "vitest";
import { createNet } from "../../../protocol/authority.js";
import { DraftStore } from "../../../src/store/draft-store.js";
import { PageFile } from "../../../src/store/lmdb-pages.js";
import { openLmdbStore } from "../../../src/store/lmdb-store.js";
import { startNet, type Station } from "../../rigs/gateways/gateways.js";
import { dataFile, flipByte, reading } from "../../rigs/gateways/store-file.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

// LMDB takes the kernel's page size unless it is given one. Here the kernel's is 16 KiB.
vi.mock("lmdb", async (original) => {
  const lmdb = await original<typeof import("lmdb")>();
  return { ...lmdb, open: (options: { path: string }) => lmdb.open({ pageSize: 16_384, ...options }) };
});

function pageBytesOf(path: string) {
  const file = new PageFile(path);
  file.close();
  return file.meta!.pageBytes;
}

test("a new store and a rebuilt one have pages of 4 KiB, whatever the kernel's are", async () => {
  const fill = createNet({ stations: ["hq"], groups: {} }, randomBytes).fills.get("hq")!;
  const path = join(tempDir(), "store");
  await (await openLmdbStore({ path, fill, maxBytes: 1 << 20 })).close();
  expect(pageBytesOf(join(path, "data.mdb"))).toBe(4096);
  await new DraftStore(path, fill, 0).install("replaced");
  expect(pageBytesOf(join(path, "data.mdb"))).toBe(4096);
});

async function rewriteWithPages(station: Station, pageSize: number) {
  const entries = reading(station, (reader) => [...reader.entries()].map((entry) => entry!));
  const path = join(station.home, "store");
  rmSync(path, { recursive: true });
  const raw = open({ path, pageSize, encoding: "binary", keyEncoding: "binary" });
  for (const { key, record } of entries) raw.putSync(Buffer.from(key), record);
  await raw.close();
}

test.for([16_384, 65_536])(
  "a store with pages of %i bytes opens, and is checked, backed up and recovered",
  async (size) => {
    const { hq } = await startNet(["hq", "alpha"]);
    const client = await hq.connect();
    const send = async (bytes: number) => (await client.send({ to: "alpha", topic: "t", body: randomBytes(bytes) })).id;
    const ids = [await send(100)];
    await hq.stop();
    await rewriteWithPages(hq, size);
    await hq.start();
    for (let n = 0; n < 20; n++) ids.push(await send(n * 5000));
    const backup = join(hq.home, "backup");
    expect(await hq.output(["store", "check"])).toMatch(/is whole/);
    await hq.output(["store", "backup", backup]);
    await hq.stop();
    expect(pageBytesOf(dataFile(hq))).toBe(size);

    flipByte(hq, "B", -1);
    expect(JSON.parse(await hq.output(["store", "recover", "--json"])).damage.lost.named).toEqual([ids.at(-1)]);
    expect(pageBytesOf(dataFile(hq))).toBe(4096);
    await hq.output(["store", "restore", backup]);
    await hq.start();
    expect((await client.outbox({ status: "pending" })).messages.map(({ id }) => id)).toEqual(ids);
  },
);

test.for([4096, 16_384])("a full store with pages of %i bytes stays within its limit", async (size) => {
  const { hq } = await startNet(["hq", "alpha"]);
  await hq.stop();
  hq.settings.store = { maxBytes: 8 << 20 };
  await rewriteWithPages(hq, size);
  await hq.start();
  const client = await hq.connect();
  // A body of this size takes two small pages, or the whole of a large one.
  const send = () => client.send({ to: "alpha", topic: "t", body: randomBytes(8100) });
  let sent = 0;
  await expect(async () => {
    for (; ; sent++) await send();
  }).rejects.toMatchObject({ code: "store_full" });
  expect(sent).toBeGreaterThan(300);
  expect(statSync(dataFile(hq)).size).toBeLessThan(8 << 20);
});

import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { open } from "lmdb";
import { expect, test } from "vitest";
import type { Client, Status } from "../../../src/client/index.js";
import { BUNDLE_RECORDS } from "../../../src/engine/storage/numbered-table.js";
import { STORE_FORMAT } from "../../../src/engine/storage/store.js";
import { startNet, type Station } from "../../rigs/gateways/gateways.js";
import {
  dataFile,
  flipByte,
  garblePage,
  layOutInOrder,
  reading,
  recordOf,
  spoilAt,
} from "../../rigs/gateways/store-file.js";
import { until } from "../../rigs/system/waiting.js";

const EACH = 30;
const TOPICS = ["passed", "rejected", "delivered", "pending"];

async function outbox(client: Client) {
  const statuses: Status[] = [];
  for await (const status of client.listOutbox()) statuses.push(status);
  return statuses;
}

/** A station's application, which remembers all that it did. */
class Application {
  readonly passed: { id: string; topic: string; n: number; redelivered: boolean }[] = [];
  readonly sent = new Map<string, string>();
  client!: Client;

  constructor(
    readonly station: Station,
    private readonly to: string,
  ) {}

  async send(topic: string, first = 0, count = EACH) {
    const sends = Array.from({ length: count }, async (_, at) => {
      const body = { n: first + at, filler: "x".repeat(at === 7 ? 70_000 : 300) };
      this.sent.set((await this.client.send({ to: this.to, topic, body })).id, topic);
    });
    await Promise.all(sends);
  }

  async consume(topic: string, verdict: "pass" | "fail") {
    for await (const message of this.client.consume(topic)) {
      const { id, body, redelivered } = message;
      if (verdict === "pass") this.passed.push({ id, topic, n: (body as { n: number }).n, redelivered });
      await (verdict === "pass" ? message.pass() : message.fail("not yet")).catch(() => undefined);
    }
  }

  async count(topic: string, state: string) {
    return (await outbox(this.client)).filter(
      ({ topic: its, recipients: [to] }) => its === topic && [to!.status, to!.stage].includes(state as "pass"),
    ).length;
  }
}

/** Both stations hold messages in every state, as sender and as recipient. */
async function busyPair() {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const apps = [new Application(hq, "alpha"), new Application(alpha, "hq")];
  for (const app of apps) {
    app.client = await app.station.connect({ admin: true });
    void app.consume("passed", "pass");
    void app.consume("rejected", "fail");
    for (const topic of TOPICS.slice(0, 3)) await app.send(topic);
  }
  for (const app of apps) {
    await until(async () => (await app.count("passed", "pass")) === EACH);
    await until(async () => (await app.count("rejected", "fail")) === 1);
    await until(async () => (await app.count("delivered", "delivered")) === EACH);
  }
  for (const app of apps) await app.client.emcon({ on: true });
  for (const app of apps) await app.send("pending");
  for (const app of apps) await app.client.close();
  return { hq, alpha, apps };
}

/** Returns the ids that did not pass. */
async function expectToSettle(apps: Application[]) {
  for (const app of apps) {
    app.client = await app.station.connect({ admin: true });
    await app.client.emcon({ on: false });
    for (const topic of TOPICS) await app.send(topic, EACH, 1);
  }
  for (const app of apps) for (const topic of TOPICS) void app.consume(topic, "pass");
  const lost: string[] = [];
  for (const app of apps) {
    await until(async () => {
      const statuses = await outbox(app.client);
      const rejected = statuses.filter(({ recipients }) => recipients[0]!.cause === "rejected");
      for (const { id } of rejected) await app.client.resend(id);
      const pending = statuses.find(({ recipients }) => recipients[0]!.status === "pending");
      // The sender then asks after it at once, and not after the 20 s that it gives an application. It may have passed.
      if (pending) await app.client.resend(pending.id).catch(() => undefined);
      return rejected.length === 0 && !pending;
    });
  }
  for (const [at, app] of apps.entries()) {
    const { passed } = apps[1 - at]!;
    const statuses = new Map((await outbox(app.client)).map((status) => [status.id, status]));
    for (const [id, topic] of app.sent) {
      const status = statuses.get(id)?.recipients[0];
      if (status?.status === "pass") expect(passed.map((message) => message.id)).toContain(id);
      else if (status) expect(status.reason).toMatch(/lost when this station's store was damaged/);
      if (status?.status !== "pass" && topic !== "passed") lost.push(id);
    }
    expect(new Set(passed.map(({ id }) => id)).size).toBe(passed.length);
    for (const topic of TOPICS) {
      const numbers = passed.filter((message) => message.topic === topic).map(({ n }) => n);
      expect(numbers).toEqual(numbers.toSorted((a, b) => a - b));
      expect(numbers).toContain(EACH);
    }
  }
  expect(await apps[0]!.station.output(["store", "check"])).toMatch(/^The store is whole/);
  return lost;
}

const rewrite = (station: Station, change: (file: Buffer) => Buffer) =>
  writeFileSync(dataFile(station), change(readFileSync(dataFile(station))));

function garbleRoot(station: Station) {
  const { pageBytes, main } = reading(station, ({ file }) => file.meta!);
  rewrite(station, (file) => file.fill(0xee, main.root! * pageBytes, (main.root! + 1) * pageBytes));
}

const cutShortAt = (station: Station, table: string, nth: number) =>
  truncateSync(dataFile(station), readFileSync(dataFile(station)).indexOf(recordOf(station, table, nth)) + 100);

/** The leaves are then found without their root, and the last of them are missing. */
function garbleRootAndEnd(station: Station) {
  garblePage(station, "M", -1);
  const { pageBytes } = reading(station, ({ file }) => file.meta!);
  const last = reading(station, (reader) => [...reader.entries("n")].map((entry) => entry!));
  garbleRoot(station);
  for (const { key, record } of last)
    spoilAt(station, Buffer.concat([Buffer.from(key), record]), (file, at) =>
      file.fill(0xee, at - (at % pageBytes), at - (at % pageBytes) + pageBytes),
    );
}

// Messages are numbered from 0 in the order of TOPICS, and sixteen share a record.
test.for<[string, (station: Station) => void, number, "named" | "without trace"]>([
  ["an empty file", (hq) => truncateSync(dataFile(hq)), 3 * EACH, "without trace"],
  ["a file of noise", (hq) => rewrite(hq, (file) => randomBytes(file.length)), 3 * EACH, "without trace"],
  ["a file cut short within a stream", (hq) => cutShortAt(hq, "M", 4), 4 * EACH - 4 * BUNDLE_RECORDS, "without trace"],
  ["a garbled root", garbleRoot, 0, "named"],
  ["a garbled root and last pages", garbleRootAndEnd, 8, "without trace"],
  ["garbled pages", (hq) => ["A", "B", "M"].forEach((table) => garblePage(hq, table, -3)), BUNDLE_RECORDS + 1, "named"],
  ["a flipped byte in the inbox", (hq) => flipByte(hq, "A", -1), 0, "named"],
  ["a flipped byte in a body", (hq) => flipByte(hq, "B", -2), 1, "named"],
])("after %s the gateway starts, says so, and what survived settles in order", async ([, damage, lostCount, told]) => {
  const { hq, apps } = await busyPair();
  await hq.stop();
  await layOutInOrder(hq);
  damage(hq);
  const damaged = readFileSync(dataFile(hq));
  const checked = await hq.wilco(["store", "check", "--json"]);
  expect([checked.code, JSON.parse(checked.stdout).ok]).toEqual([1, false]);
  expect((await hq.wilco(["store", "backup", join(hq.home, "no.backup")])).stderr).toMatch(/damaged, so no backup/);
  await hq.start();
  const lost = await expectToSettle(apps);
  const [report, ...others] = (await apps[0]!.client.info()).store.damage!;
  expect(others).toEqual([]);
  expect(readFileSync(report!.setAside).equals(damaged)).toBe(true);
  expect(hq.log).toContain(report!.text);
  expect(lost.length).toBe(lostCount);
  expect(report!.text.includes("without trace")).toBe(told === "without trace");
  if (told === "named") expect(report!.lost.named.toSorted()).toEqual(lost.toSorted());
});

test("damage that a running gateway meets is recovered in place, and reported until it is acknowledged", async () => {
  const { hq, apps } = await busyPair();
  // Nothing is then in its memory.
  await hq.killAndRestart();
  const pending = [...apps[0]!.sent].filter(([, topic]) => topic === "pending").map(([id]) => id);
  flipByte(hq, "M", -1);
  const lastBundle = pending.slice(-((TOPICS.length * EACH) % BUNDLE_RECORDS));
  const client = await hq.connect();
  const taken: unknown[] = [];
  const late = client.consume("late");
  await late.ready;
  void (async () => {
    for await (const message of late) await message.pass().then(() => taken.push(message.body));
  })();
  await expect(outbox(client)).rejects.toMatchObject({ code: "store_failed" });
  await until(async () => (await client.info().catch(() => undefined))?.store.damage);
  expect(await expectToSettle(apps)).toEqual(lastBundle);
  await apps[1]!.client.send({ to: "hq", topic: "late", body: "still here" });
  await until(() => taken.length > 0);
  expect(hq.log.match(/gateway is ready/g)).toHaveLength(2);

  await hq.killAndRestart();
  expect(await hq.output(["info"])).toMatch(/Damage .*must be sent again: 8\./);
  const findings = async () => (await hq.wilco(["doctor", "--json", "--passive", "--for", "1s"])).stdout;
  expect(await findings()).toContain('"level":"fault","code":"store_recovered"');
  expect(await hq.output(["store", "acknowledge"])).toContain(`lost ${lastBundle[0]}`);
  expect(await hq.output(["info"])).not.toContain("Damage");
  expect(await findings()).not.toContain("store_recovered");
});

test("a card that keeps failing holds two copies at most, and zeroize destroys them", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  for (let round = 0; round < 4; round++) {
    await hq.stop();
    flipByte(hq, "v", 0);
    await hq.start();
  }
  const copies = readdirSync(join(hq.home, "store")).filter((name) => name.startsWith("damaged"));
  expect(copies).toEqual(["damaged-1.mdb", "damaged-4.mdb"]);
  const admin = await hq.connect({ home: undefined, path: join(hq.home, "admin.sock") });
  expect((await admin.info()).store.damage).toHaveLength(4);
  await admin.zeroize();
  expect(existsSync(join(hq.home, "store"))).toBe(false);
});

test("a record that is simply missing is found by comparing the tables, and `recover` mends them", async () => {
  const { hq, apps } = await busyPair();
  expect((await hq.wilco(["store", "recover"])).stderr).toMatch(/A gateway is running/);
  await hq.stop();
  expect(await hq.output(["store", "recover"])).toMatch(/is whole/);
  const raw = open({ path: join(hq.home, "store"), encoding: "binary", keyEncoding: "binary" });
  raw.removeSync([...raw.getKeys({ start: Buffer.from("n"), limit: 1 })][0]!);
  await raw.close();
  expect((await hq.wilco(["store", "check"])).stdout).toMatch(/disagree with the others: owners\./);
  await hq.output(["store", "recover"]);
  await hq.start();
  expect(await expectToSettle(apps)).toEqual([]);
});

test("a store from a newer release is refused untouched, even if it looks damaged", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const backup = join(hq.home, "old.backup");
  await hq.output(["store", "backup", backup]);
  await hq.stop();
  const raw = open({ path: join(hq.home, "store"), encoding: "binary", keyEncoding: "binary" });
  raw.putSync(Buffer.from("!format"), Buffer.from(`${STORE_FORMAT + 1}`));
  raw.putSync(Buffer.from("c"), Buffer.from("another kind of checksum"));
  await raw.close();
  const before = readFileSync(dataFile(hq));
  for (const args of [["run"], ["store", "check"], ["store", "recover"], ["store", "backup", backup]]) {
    const { code, stderr } = await hq.wilco(args);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/newer release again, or restore a backup.*\n$/)]);
  }
  expect(readFileSync(dataFile(hq)).equals(before)).toBe(true);
  expect(readdirSync(join(hq.home, "store"))).toEqual(["data.mdb", "lock.mdb"]);
  const { setAside } = JSON.parse(await hq.output(["store", "restore", backup, "--json"]));
  expect(readFileSync(setAside).equals(before)).toBe(true);
  await hq.start();
});

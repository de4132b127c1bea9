import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { connect, type Status } from "../../../src/client/index.js";
import { STORE_FORMAT } from "../../../src/engine/storage/store.js";
import { reading } from "../../rigs/gateways/store-file.js";
import { freeUdpAddresses, ROOT, Station, tempDir, until } from "../../rigs/gateways/gateways.js";
import { BULK, PORTS } from "../../rigs/released/story.js";

const FIXTURES = join(ROOT, "test/rigs/released");
const RELEASES = readdirSync(FIXTURES).filter((name) => /^\d/.test(name));

async function unpackNet(release: string) {
  const [net, addresses, ports] = [tempDir(), await freeUdpAddresses(3), Object.values(PORTS)];
  return Object.keys(PORTS).map((name) => {
    const home = join(net, name);
    const [config, store] = [join(home, "wilco.yaml"), join(home, "data.mdb.gz")];
    cpSync(join(FIXTURES, release, name), home, { recursive: true });
    chmodSync(join(home, "fill"), 0o600);
    const text = readFileSync(config, "utf8");
    writeFileSync(
      config,
      text.replace(/127\.0\.0\.1:(\d+)/g, (_, port) => addresses[ports.indexOf(Number(port))]!),
    );
    mkdirSync(join(home, "store"));
    if (existsSync(store)) writeFileSync(join(home, "store/data.mdb"), gunzipSync(readFileSync(store)));
    return new Station(name, home);
  }) as [Station, Station, Station];
}

/** `Station.start` would write a wilco.yaml of its own. */
async function run(station: Station) {
  const { child, output } = station.spawn(["run"]);
  await until(async () => {
    if (child.exitCode !== null) throw new Error(output.stderr);
    return connect({ home: station.home }).then(
      (client) => client.close().then(() => true),
      () => false,
    );
  });
  return station.connect();
}

async function first<T>(items: AsyncIterable<T>, act: (item: T) => Promise<void>): Promise<T | undefined> {
  for await (const item of items) return await act(item).then(() => item);
}

const pass = (item: { pass(): Promise<void> }) => item.pass();
const outcome = ({ recipients }: Status) => recipients.map(({ status }) => status).join();

/** Leaves out what depends on the moment: where a pending message is, and how old. */
function lasting(listing: unknown): object[] {
  const passing = ["stage", "via", "ageMs", "state", "redelivered", "attempts", "lastAttemptAt"];
  return JSON.parse(
    JSON.stringify(listing, function (name, value) {
      return passing.includes(name) || (name === "reason" && this.status === "pending") ? undefined : value;
    }),
  );
}

test.each(RELEASES)("the homes that %s wrote open whole, and their work goes on", async (release) => {
  const { ids, outbox, inbox } = JSON.parse(readFileSync(join(FIXTURES, release, "seen.json"), "utf8"));
  const stations = await unpackNet(release);
  await stations[0].output(["store", "check"]);
  const hq = await run(stations[0]);
  expect((await hq.outbox()).messages).toMatchObject(lasting(outbox));
  expect((await hq.inbox()).messages).toMatchObject(lasting(inbox));
  expect(await hq.info()).toMatchObject({
    groups: { coy: ["alpha", "bravo"] },
    links: [{ name: "lan" }, { name: "vhf" }],
    queues: { relayed: 1 },
    store: { maxBytes: 64 * 1024 * 1024 },
  });

  const keyed = { to: "alpha", topic: "orders", body: "move at dawn", subject: "Move", key: "order-1" };
  expect(await hq.send(keyed)).toEqual({ id: ids.keyed });
  await expect(hq.send({ ...keyed, body: "stay" })).rejects.toMatchObject({ code: "key_conflict" });
  expect(await first(hq.consume("reports"), pass)).toMatchObject({ id: ids.delivered, body: "all quiet" });
  expect(await hq.locate("watchman")).toMatchObject({ station: "hq" });
  const event = await first(hq.listen("watchman", { unicastFrom: ["*"] }), pass);
  expect(event).toMatchObject({ id: ids.event, source: "sensor", body: "shed 4", redelivered: true });

  // Alpha is still off, so only hq's copy can bring its message.
  const bravo = await run(stations[2]);
  expect(await first(bravo.consume("reports"), pass)).toMatchObject({ id: ids.relayed, body: "by way of hq" });
  expect(Buffer.from((await first(bravo.consume("maps"), pass))!.bytes)).toEqual(BULK);
  expect(await hq.replay({ topic: "orders", to: "bravo", anyRecipient: true })).toEqual({ count: 1 });
  expect(await first(bravo.consume("orders"), pass)).toMatchObject({ id: ids.retained, body: { grid: "NV 123 456" } });

  const alpha = await run(stations[1]);
  await hq.resend(ids.rejected, { body: "right" });
  expect(await first(alpha.consume("orders"), pass)).toMatchObject({ id: ids.rejected, body: "right" });
  expect(await first(alpha.consume("orders"), pass)).toMatchObject({ id: ids.held, body: "behind the wrong one" });
  for (const id of [ids.rejected, ids.held, ids.pending]) expect(outcome(await hq.settled(id))).toBe("pass");
  for (const id of [ids.consumed, ids.delivered, ids.relayed, ids.event])
    expect(outcome(await alpha.settled(id))).toBe("pass");
  expect((await hq.inbox()).messages).toEqual([]);
  for (const client of [hq, alpha]) expect((await client.info()).store.damage).toBeUndefined();
  for (const station of stations) expect(await station.output(["store", "check"])).toMatch(/^The store is whole/);
  // An older release must now refuse it.
  expect(reading(stations[0], (reader) => reader.get("!format")?.toString())).toBe(String(STORE_FORMAT));
});

test.each(RELEASES)("a backup of a store that %s wrote is restored whole", async (release) => {
  const { outbox, inbox } = JSON.parse(readFileSync(join(FIXTURES, release, "seen.json"), "utf8"));
  const [station] = await unpackNet(release);
  const backup = join(station.home, "backup");
  await station.output(["store", "backup", backup]);
  await station.output(["store", "restore", backup]);
  const hq = await run(station);
  expect((await hq.outbox()).messages).toMatchObject(lasting(outbox));
  expect((await hq.inbox()).messages).toMatchObject(lasting(inbox));
});

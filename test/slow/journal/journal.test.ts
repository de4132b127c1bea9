import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { open } from "lmdb";
import { expect, test } from "vitest";
import { JsonText, type Client, type JournalEntry, type JournalQuery } from "../../../src/client/index.js";
import { createStations, joinByUdp, startNet, wilco } from "../../rigs/gateways/gateways.js";
import { guideExamples, runExample } from "../../rigs/gateways/guide.js";
import { until } from "../../rigs/system/waiting.js";

async function entriesOf(client: Client, query: JournalQuery = {}) {
  const entries: JournalEntry[] = [];
  for await (const entry of client.listJournal(query)) entries.push(entry);
  return entries;
}

async function alone() {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  return { hq, client: await hq.connect() };
}

test("a follower rides out kills with no gap or repeat, and gets bodies as they were sent", async () => {
  const { hq, client } = await alone();
  const heard: JournalEntry[] = [];
  const follower = client.journal({ topic: "t", follow: true });
  void (async () => {
    for await (const entry of follower) heard.push(entry);
  })();
  const bodies = [new JsonText('{"n": 1.10}'), "text\u2028", Uint8Array.of(0, 255), null];
  for (let round = 0; round < 3; round++) {
    const sending = Promise.all(
      Array.from({ length: 400 }, (_, n) => client.send({ to: "alpha", topic: "t", body: bodies[n % 4]! })),
    );
    await until(() => heard.length > 400 * round);
    await hq.killAndRestart();
    await sending;
  }
  await until(() => heard.length >= 1200);
  expect(heard).toEqual(await entriesOf(client));
  expect(new Set(heard.map(({ id }) => id)).size).toBe(1200);
  expect(heard.slice(0, 4).map(({ bodyBytes }) => Buffer.from(bodyBytes!).toString("hex"))).toEqual(
    ['{"n": 1.10}', "text\u2028", Buffer.of(0, 255), "null"].map((each) => Buffer.from(each).toString("hex")),
  );
});

test("the command prints text, JSON and CSV in which users' text stays text", async () => {
  const { hq, client } = await alone();
  expect(await hq.output(["journal"])).toBe("The journal has no such entries.");
  const texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " =1"];
  for (const text of texts) await client.send({ to: "alpha", topic: "=t", subject: text, body: text });
  await client.send({ to: "alpha", topic: "t", subject: "a\nb", body: 'é\x1b[2J;=1,"x"' });

  const csv = await hq.output(["journal", "--csv"]);
  const cells = [...csv.matchAll(/"((?:[^"]|"")*)"|[^,\r\n]+/g)].map(([all, quoted]) => quoted ?? all);
  expect(cells.filter((cell) => /^(\s*[=+\-@]|[\t\r])/.test(cell))).toEqual([]);
  expect(cells).toEqual(expect.arrayContaining([...texts.map((text) => `'${text}`), 'é\x1b[2J;=1,""x""']));
  expect(await hq.output(["journal", "--last", "1"])).toMatch(
    /^\S+Z {2}sent +\S+ {2}hq to alpha on t, routine: a\\nb\n {2}é\\u001b\[2J;=1,"x"$/,
  );
  const lines = (await hq.output(["journal", "--json", "--topic", "=t", "--station", "alpha"])).split("\n");
  expect(lines.map((line) => JSON.parse(line).body)).toEqual(texts);

  const following = hq.spawn(["journal", "--follow", "--last", "1", "--json"]);
  await until(() => following.output.stdout);
  await client.send({ to: "alpha", topic: "t", body: "new" });
  await until(() => following.output.stdout.includes('"new"'));
  expect(following.output.stdout.trimEnd().split("\n")).toHaveLength(2);
  following.child.stdout!.destroy();
  await client.send({ to: "alpha", topic: "t", body: "unread" });
  expect((await following.exited).stderr).toBe("");
});

test("operators' actions are recorded with their socket, and with no setting's value", async () => {
  const { hq, client } = await alone();
  const { id } = await client.send({ to: "alpha", topic: "t", body: "PLAINTEXT", subject: "PLAINTEXT" });
  await (await hq.connect({ admin: true })).cancel(id);
  await hq.output(["emcon", "on"]);
  await joinByUdp([hq]);
  hq.settings.journal = { maxAge: "7d" };
  hq.writeConfig();
  await hq.output(["reload"]);
  const backup = join(dirname(hq.home), "backup");
  await hq.output(["store", "backup", backup]);
  await hq.stop();
  await hq.output(["store", "restore", backup]);
  await hq.start();
  await wilco(["net", "remove", "alpha", "--net", dirname(hq.home)]);
  await hq.output(["net", "apply", join(dirname(hq.home), "roster-2.update")]);

  const actions = await entriesOf(client, { kind: "operator" });
  expect(actions).toMatchObject([
    { action: "cancel", id, socket: "admin.sock" },
    { action: "emcon", socket: "admin.sock", details: { on: true } },
    { action: "reload", socket: "admin.sock", details: { added: ["lan"], sections: ["links", "journal"] } },
    { action: "restore", details: { file: backup } },
    { action: "roster", details: { version: 2, added: [], removed: ["alpha"], rekeyed: true } },
    { action: "apply", details: { version: 2, applied: true } },
  ]);
  expect(JSON.stringify(actions)).not.toContain("127.0.0.1");
  expect(await entriesOf(client, { station: "alpha" })).toMatchObject([{ body: "PLAINTEXT" }, { cause: "cancelled" }]);
  for (const file of [backup, join(hq.home, "store/data.mdb")])
    expect(readFileSync(file).includes("PLAINTEXT")).toBe(false);
  expect(await hq.output(["store", "check"])).not.toMatch(/damaged/);

  const config = join(hq.home, "wilco.yaml");
  writeFileSync(config, "relay: true\njournal:\n  maxAge: 7\n");
  expect((await hq.wilco(["reload"])).stderr).toMatch(/wilco\.yaml.*3.*maxAge is 7/);
  writeFileSync(config, "journal: Off\n");
  await hq.output(["reload"]);
  await expect(client.journal()).rejects.toMatchObject({ code: "journal_off" });
});

test("damage costs only the entries of its chunk, and a reader is told", async () => {
  const { hq, client } = await alone();
  await Promise.all(
    Array.from({ length: 300 }, (_, n) => client.send({ to: "alpha", topic: "t", body: `${n}`.repeat(50) })),
  );
  const before = await entriesOf(client);
  await hq.stop();
  const db = open({ path: join(hq.home, "store"), encoding: "binary", keyEncoding: "binary" });
  const [, key, nextKey] = db.getKeys({ start: Buffer.from("J"), limit: 3 });
  // A chunk's key ends in the number of its first entry.
  const [first, end] = [key, nextKey].map((each) => parseInt(String(each).slice(-12), 16));
  await db.put(key!, Buffer.alloc(db.get(key!).length));
  await db.close();
  await hq.start();

  const after = await entriesOf(client, { after: before[0]!.cursor });
  expect(after[0]).toEqual({ ...before[1], missed: true });
  expect(after.at(-1)).toMatchObject({ action: "recover", details: { journalDamaged: true } });
  expect(after.at(-2)).toEqual(before.at(-1));
  expect(before.length - after.length).toBe(end! - first!);
});

test("the guide's map and logger both see a topic that one consumer answers for", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const heading = "Follow a topic";
  const config = join(alpha.home, "wilco.yaml");
  writeFileSync(config, `links: ${JSON.stringify(alpha.links)}\n${guideExamples(heading, "yaml")[0]}`);
  await alpha.output(["reload"]);
  const [map, logger] = guideExamples(heading).map((code) => runExample(code, [hq, alpha]));
  const consumer = (await alpha.connect({ application: "fires" })).consume("fires");
  const { id } = await (await hq.connect()).send({ to: "alpha", topic: "fires", body: { grid: "NK 123 456" } });
  for await (const message of consumer) {
    await message.pass();
    break;
  }
  await until(() => map!.output.stdout && logger!.output.stdout.includes("verdict"));
  expect(map!.output.stdout).toBe("hq: target at NK 123 456\n");
  expect(logger!.output.stdout).toMatch(new RegExp(`^\\S+ received ${id}\n\\S+ verdict ${id}\n$`));
});

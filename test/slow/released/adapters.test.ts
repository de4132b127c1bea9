import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { granted } from "../../rigs/gateways/adapter-grants.js";
import type { Station } from "../../rigs/gateways/gateways.js";
import { run, unpackNet } from "../../rigs/released/homes.js";
import { Site } from "../../rigs/sql/site.js";
import { tempDb } from "../../rigs/sql/sqlite.js";
import { until } from "../../rigs/system/waiting.js";
import { joinedTak } from "../../rigs/tak/clients.js";
import { drained, outbox } from "../../rigs/tak/pair.js";

const ADAPTERS = { nats: ["nats"], sql: ["sql", "--db", "app.db", "--topic", "master"], tak: ["tak"] };

function databaseOf({ home }: Station) {
  writeFileSync(join(home, "app.db"), gunzipSync(readFileSync(join(home, "app.db.gz"))));
  return tempDb(join(home, "app.db"));
}

// The NATS bridge may send on every topic, so its grant must not keep the others from what is theirs.
test.each([
  ["on wilco.sock", []],
  ["as applications, with NATS granted first", ["nats", "sql", "tak"]],
  ["as applications, with NATS granted last", ["tak", "sql", "nats"]],
] as const)("0.3.0's adapters go on %s, and send nothing twice", async (_how, order) => {
  const stations = await unpackNet("adapters-0.3.0");
  const [hq, alpha, bravo] = stations;
  const [client] = await Promise.all(stations.map(run));
  for (const name of order) await Promise.all([hq, alpha].map((station) => granted(station, name, ADAPTERS[name])));
  const as = (name: string) => (order.length > 0 ? ["--application", name] : []);
  const sent = async (topic: string) => (await client!.outbox({ topic })).messages.map(({ id }) => id);
  const before = await sent("master");
  expect(before).toHaveLength(5);

  const [sender, unit, late] = await Promise.all([
    new Site(hq, databaseOf(hq), as("sql")).start(),
    new Site(alpha, databaseOf(alpha), [...as("sql"), "--accept-from", "hq"]).start(),
    new Site(bravo, tempDb(), ["--accept-from", "hq"]).start(),
  ]);
  expect(await sender.verdict(2)).toBe("Pass");
  for (const { station } of [unit, late]) expect(await sender.verdict(3, station.name)).toMatch(/no such table: extra/);
  await sender.command("resend", "3", "--statement", "INSERT INTO log VALUES (3)", ...as("sql"));
  for (const site of [unit, late]) {
    expect(await sender.verdict(6, site.station.name)).toBe("Pass");
    expect(await site.column("SELECT n FROM log")).toEqual([2, 3, 4, 5, 6]);
  }
  const ids = await sender.column("SELECT message_id FROM wilco_records ORDER BY record_no");
  expect(ids.slice(0, 5)).toEqual(before);
  expect(await sent("master")).toEqual(ids);

  if (order.length > 0) {
    mkdirSync(join(hq.home, "tak"));
    for (const file of ["tak.key", "tak.state"]) renameSync(join(hq.home, file), join(hq.home, "tak", file));
  }
  const [near, far] = await Promise.all([joinedTak(hq, ...as("tak")), joinedTak(alpha, ...as("tak"))]);
  const [al, bob] = [await near.device("al"), await far.device("bob")];
  await (await joinedTak(bravo)).device("cy");
  await Promise.all([bob.gets(".handed"), bob.gets(".unsent"), until(async () => (await sent("tak")).length === 2)]);
  await drained(client!);
  expect([bob.all(".handed").length, bob.all(".unsent").length, (await outbox(client!)).length]).toEqual([1, 1, 2]);
  expect(al.notices()).toEqual([]);
});

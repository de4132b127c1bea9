import { randomBytes } from "node:crypto";
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { amendNet, createNet, formatAuthority } from "../../../protocol/authority.js";
import { allBackupKeys, backupKeyOf } from "../../../protocol/fill.js";
import type { Client } from "../../../src/client/index.js";
import { PREFIXES } from "../../rigs/sim/prefixes.js";
import { createStations, joinByUdp, Station } from "../../rigs/gateways/gateways.js";
import { wilco } from "../../rigs/gateways/gateways.js";
import { dataFile, fillOf, reading } from "../../rigs/gateways/store-file.js";
import { ROOT } from "../../rigs/system/paths.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

/** Passes everything on a topic, and lists it. */
function passing(client: Client, topic: string) {
  const taken: { body: unknown; redelivered: boolean }[] = [];
  void (async () => {
    for await (const message of client.consume(topic)) {
      taken.push({ body: message.body, redelivered: message.redelivered });
      await message.pass();
    }
  })().catch(() => undefined);
  return async (count: number) => (await until(() => taken.length >= count), taken);
}
const bodies = (taken: { body: unknown }[]) => taken.map(({ body }) => body);
const outcome = async (client: Client, id: string) => (await client.settled(id)).recipients.map(({ status }) => status);

async function sign(net: string, ...args: string[]) {
  const { code, stdout, stderr } = await wilco(["net", ...args, "--net", net]);
  expect([code, stderr]).toEqual([0, ""]);
  return { update: /wilco net apply (\S+)/.exec(stdout)![1]!, stdout };
}

/** A box with nothing on it but the fill that the net's folder now has for the station. */
async function newBox(net: string, name: string, links = {}) {
  const box = new Station(name, join(tempDir(), name));
  await box.output(["fill", "load", join(net, name, "fill")]);
  Object.assign(box.links, links);
  return box;
}

const tablesOf = (station: Station) => reading(station, (reader) => [...reader.scan("")].map(([key]) => key[0]));
const refusal = async (station: Station, ...args: string[]) => {
  const { code, stderr } = await station.wilco(["store", ...args]);
  return code === 1 && stderr;
};

test("a destroyed master's new box takes its backup, and its history and pending work go on", async () => {
  const { hq, alpha, bravo } = await createStations(["hq", "alpha", "bravo"], ["coy=alpha"]);
  const [net, backup] = [dirname(hq.home), join(tempDir(), "hq.backup")];
  const addresses = await freeUdpAddresses(4);
  const linksAt = (at: number) => ({
    lan: { profile: "udp", listen: addresses[at], peers: addresses.toSpliced(at, 1) },
  });
  await Promise.all(
    [hq, alpha, bravo].map((station, at) => (Object.assign(station.links, linksAt(at)), station.start())),
  );
  const [old, atAlpha] = [await hq.connect({ reconnectForMs: 0 }), await alpha.connect()];
  const orders = passing(atAlpha, "orders");
  for (const body of ["first", "second"])
    await old.settled((await old.send({ to: "coy", topic: "orders", body, retain: true })).id);
  await old.ping("bravo");
  await bravo.stop();
  const unsent = await old.send({ to: "bravo", topic: "maps", body: "sealed under the old keys" });
  const unanswered = await old.send({ to: "alpha", topic: "plans", body: "passes after the backup" });
  const report = await atAlpha.send({ to: "hq", topic: "reports", body: "waits in the backup" });
  await until(async () => (await old.inbox()).messages.length > 0);
  await until(() => tablesOf(hq).includes(PREFIXES.parcels));
  await hq.output(["store", "backup", backup]);
  const plans = passing(atAlpha, "plans");
  expect(await passing(old, "reports")(1)).toEqual([{ body: "waits in the backup", redelivered: false }]);
  await Promise.all([old.settled(unanswered.id), atAlpha.settled(report.id)]);
  await hq.stop("SIGKILL");
  // The home was moved to the box, so no copy of its fill is left.
  rmSync(hq.home, { recursive: true });

  const { update } = await sign(net, "replace", "hq");
  await alpha.output(["net", "apply", update]);
  const box = await newBox(net, "hq", linksAt(0));
  expect(await box.output(["store", "restore", backup])).toMatch(/from an earlier box/);
  expect(tablesOf(box)).not.toContain(PREFIXES.parcels);
  expect(await box.output(["store", "check"])).toMatch(/is whole/);
  await Promise.all([box.start(), bravo.start()]);
  const master = await box.connect();
  expect((await master.info()).versions.roster).toBe(2);
  expect(await outcome(master, unanswered.id)).toEqual(["pass"]);
  expect(await passing(master, "reports")(1)).toEqual([{ body: "waits in the backup", redelivered: true }]);
  await until(async () => (await master.status(unsent.id)).recipients[0]!.stage === "delivered");
  expect(bodies(await passing(await bravo.connect(), "maps")(1))).toEqual(["sealed under the old keys"]);
  expect(await outcome(master, unsent.id)).toEqual(["pass"]);
  expect([(await plans(1)).length, (await orders(2)).length]).toEqual([1, 2]);

  await box.output(["net", "apply", (await sign(net, "add", "charlie", "--group", "coy")).update]);
  const charlie = await newBox(net, "charlie", linksAt(3));
  await charlie.start();
  expect(bodies(await passing(await charlie.connect(), "orders")(2))).toEqual(["first", "second"]);

  await alpha.stop();
  rmSync(dirname(dataFile(alpha)), { recursive: true });
  await alpha.start();
  await until(() => box.log.includes("alpha has lost its state"));
  expect(await master.replay({ topic: "orders", to: "alpha" })).toEqual({ count: 2 });
  expect(bodies(await orders(4))).toEqual(["first", "second", "first", "second"]);
});

test("the old box's keys do not come back, and open nothing of the new box's", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const [net, dir] = [dirname(hq.home), tempDir()];
  await Promise.all([hq.start(), alpha.start()]);
  await hq.output(["net", "apply", (await sign(net, "rekey")).update]);
  for (const station of [hq, alpha]) await station.output(["store", "backup", join(dir, station.name)]);
  await hq.stop();
  expect(tablesOf(hq)).toContain(PREFIXES.fill);
  const captured = new Station("hq", join(dir, "captured"));
  renameSync(hq.home, captured.home);

  // Twice, as when the first spare turns out to be faulty.
  for (let round = 0; round < 2; round++) await sign(net, "replace", "hq");
  const box = await newBox(net, "hq");
  expect(await refusal(box, "restore", join(dir, "alpha"))).toMatch(/belongs to station alpha/);
  expect(await refusal(box, "restore", join(dir, "alpha"), "--fill", join(alpha.home, "fill"))).toMatch(
    /station alpha/,
  );
  await box.output(["store", "restore", join(dir, "hq")]);
  expect(tablesOf(box)).not.toContain(PREFIXES.fill);
  await box.output(["store", "backup", join(dir, "new")]);
  expect(await refusal(captured, "restore", join(dir, "new"))).toMatch(/belongs to another fill of this station/);
  cpSync(dataFile(box), dataFile(captured));
  expect(await refusal(captured, "check")).toMatch(/belongs to another fill of this station/);

  await box.start();
  await box.output(["net", "apply", (await sign(net, "rekey")).update]);
  await box.stop();
  await box.output(["store", "restore", join(dir, "hq")]);
  const keys = fillOf(box).pastBackupKeys.map((key) => Buffer.from(key));
  const filesWithKeys = () =>
    readdirSync(box.home, { recursive: true, encoding: "utf8" }).filter((name) => {
      const bytes = statSync(join(box.home, name)).isFile() && readFileSync(join(box.home, name));
      return bytes && keys.some((key) => bytes.includes(key) || bytes.includes(key.toString("base64")));
    });
  expect(filesWithKeys()).toEqual(["fill"]);
  await box.output(["zeroize", "--yes"]);
  expect(filesWithKeys()).toEqual([]);
});

test.for([
  ["is in the folder", 1],
  ["is in the folder", 2],
  ["was kept elsewhere", 1],
  ["was kept elsewhere", 2],
] as const)("a backup by 0.3.0 is taken, when the old fill %s, by spare %i", async ([where, spare]) => {
  const [net, fixture] = [tempDir(), join(ROOT, "test/rigs/released/net-0.3.0")];
  cpSync(fixture, net, { recursive: true });
  const [backup, isElsewhere] = [join(net, "hq.backup"), where === "was kept elsewhere"];
  if (isElsewhere) rmSync(join(net, "hq"), { recursive: true });
  if (spare === 2) {
    await sign(net, "replace", "hq");
    rmSync(join(net, "hq"), { recursive: true });
  }
  const { update, stdout } = await sign(net, "replace", "HQ");
  expect(stdout).toMatch(/do not start it yet\.\n.*wilco store restore.*\n.*Start hq's new box/);
  expect(stdout.includes("--fill")).toBe(isElsewhere);
  const [box, alpha] = [await newBox(net, "hq"), await newBox(net, "alpha")];
  if (isElsewhere) expect(await refusal(box, "restore", backup)).toMatch(/give a copy of it with --fill FILE/);
  await box.output(["store", "restore", backup, ...(isElsewhere ? ["--fill", join(fixture, "hq/fill")] : [])]);
  await joinByUdp([box, alpha]);
  await alpha.start();
  await alpha.output(["net", "apply", update]);
  await box.start();
  expect(bodies(await passing(await alpha.connect(), "orders")(2))).toEqual(["first", "second"]);
});

test("both keys of a box from 0.3.0 reach the eight boxes after it", () => {
  const made = createNet({ stations: ["hq"], groups: {} }, randomBytes);
  const first = made.fills.get("hq")!;
  let authority = { ...made.authority, backupKeys: {} };
  for (let round = 0; round < 8; round++) {
    const next = amendNet(authority, { replace: ["hq"], oldFills: round === 0 ? [first] : [] }, randomBytes);
    expect(next.fills.get("hq")!.pastBackupKeys.slice(0, 2)).toEqual([first.storeKey, backupKeyOf(first)]);
    authority = next.authority;
  }
});

test("the authority keeps no store's key of a box that it knew, and backup keys for a few boxes of present stations only", () => {
  let { authority, fills } = createNet({ stations: ["hq", "alpha"], groups: {} }, randomBytes);
  const boxes = [fills.get("hq")!];
  for (let round = 0; round < 12; round++) {
    ({ authority, fills } = amendNet(authority, { replace: ["hq"], oldFills: boxes.slice(-1) }, randomBytes));
    boxes.push(fills.get("hq")!);
  }
  const text = (key: Uint8Array) => Buffer.from(key).toString("base64");
  expect(boxes.filter(({ storeKey }) => formatAuthority(authority).includes(text(storeKey)))).toEqual([]);
  expect(authority.backupKeys[1]).toEqual(boxes.slice(-9).map(backupKeyOf));
  expect(allBackupKeys(boxes.at(-1)!)).toEqual(boxes.slice(-9).flatMap((box) => [box.storeKey, backupKeyOf(box)]));
  expect(Object.keys(amendNet(authority, { remove: ["hq"] }, randomBytes).authority.backupKeys)).toEqual(["2"]);
});

import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createStations, startNet, Station } from "../../rigs/gateways/gateways.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

async function sign(station: Station, line: string): Promise<{ update: string; homes: Record<string, string> }> {
  return JSON.parse(await station.output(["net", ...line.split(" "), "--net", dirname(station.home), "--json"]));
}

async function spreads(from: Station, version: number): Promise<void> {
  const client = await from.connect();
  await until(async () => (await client.roster()).stations.every((station) => station.version === version));
}

test("an added unit gets its group's retained history, and then live traffic", async () => {
  const { hq } = await startNet(["hq", "alpha"], ["coy=alpha"]);
  await hq.output(["send", "coy", "--text", "Standing orders", "--retain"]);
  const { update, homes } = await sign(hq, "add Charlie --group coy");
  expect(await hq.output(["net", "apply", update])).toContain("Applied roster 2.");
  expect(await hq.output(["net", "status"])).toContain("Not known since this gateway started: charlie.");
  await hq.output(["send", "coy", "--text", "Move now"]);
  const charlie = new Station("charlie", homes.charlie!);
  charlie.links.lan = { profile: "udp", peers: [(hq.links.lan as { listen: string }).listen] };
  await charlie.start();
  expect(await charlie.output(["receive", "--count", "2"])).toMatch(/Standing orders[^]*Move now/);
  await spreads(hq, 2);
  expect(await hq.output(["net", "status"])).toContain("Every station has roster 2.");
});

test("pending messages reach a swapped box", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  await hq.output(["ping", "alpha", "--timeout", "1m"]);
  const running = await hq.wilco(["net", "replace", "alpha", "--net", dirname(hq.home)]);
  expect(running).toMatchObject({ code: 1, stderr: expect.stringContaining("Stop it first") });
  await alpha.stop("SIGKILL");
  const id = await hq.output(["send", "alpha", "--text", "Bridge is out"]);
  const replaced = await hq.wilco(["net", "replace", "alpha", "--net", dirname(hq.home), "--json"]);
  expect(replaced.stderr).toContain("The old fill and store of alpha are now in");
  await hq.output(["net", "apply", JSON.parse(replaced.stdout).update]);

  const spare = new Station("alpha", join(tempDir(), "spare"));
  await spare.output(["fill", "load", join(alpha.home, "fill")]);
  spare.links.lan = alpha.links.lan!;
  await spare.start();
  expect(await spare.output(["receive", "--count", "1"])).toContain("Bridge is out");
  expect((await (await hq.connect()).settled(id)).recipients).toMatchObject([{ name: "alpha", status: "pass" }]);
});

test("a removed station's messages fail, and an absentee catches up over two rekeys", async () => {
  const { hq, alpha, bravo } = await startNet(["hq", "alpha", "bravo"]);
  await spreads(hq, 1);
  const id = await hq.output(["send", "bravo", "--text", "Too late"]);
  await alpha.stop();
  await hq.output(["net", "apply", (await sign(hq, "remove bravo")).update]);
  await hq.output(["net", "apply", (await sign(hq, "rekey")).update]);
  expect(await hq.output(["status", id])).toContain("failed because bravo was removed from the net");
  expect(await hq.output(["net", "status"])).toContain("Lacking roster 3: alpha.");
  await alpha.start();
  await spreads(hq, 3);
  expect(JSON.parse(await alpha.output(["fill", "show", "--json"]))).toMatchObject({
    version: 3,
    stations: ["hq", "alpha"],
  });
  expect((await bravo.wilco(["ping", "hq", "--timeout", "1s"])).code).toBe(1);
  expect(JSON.parse(await bravo.output(["fill", "show", "--json"])).version).toBe(1);
});

test("apply takes a file saved on Windows, and says why it refuses an old or foreign one", async () => {
  const [{ hq }, { other }] = await Promise.all([createStations(["hq"]), createStations(["other"])]);
  await hq.start();
  const [old, latest, foreign] = [await sign(hq, "rekey"), await sign(hq, "rekey"), await sign(other, "rekey")];
  writeFileSync(latest.update, `\ufeff${readFileSync(latest.update, "utf8").replaceAll("\n", "\r\n")}`);
  expect(await hq.output(["net", "apply", latest.update, "--json"])).toBe('{"version":3,"applied":true}');
  expect(await hq.output(["net", "apply", latest.update])).toBe("This station already has roster 3.");
  for (const [file, words] of [
    [old.update, "already has version 3"],
    [foreign.update, "not signed by this net's authority"],
    [join(hq.home, "fill"), "not a roster update"],
  ]) {
    const { code, stderr } = await hq.wilco(["net", "apply", file!]);
    expect([code, stderr.trimEnd().split("\n")]).toEqual([1, [expect.stringContaining(words!)]]);
  }
});

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listLinks } from "../../../src/config/config-edit.js";
import { createStations, wilco } from "../../rigs/gateways/gateways.js";
import { homeWith } from "../../rigs/gateways/home-with.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";
import { until } from "../../rigs/system/waiting.js";

test.each([
  ["link add vhf", "Give --profile"],
  ["link add --profile kiss", "Give the link a name"],
  ["link add vhf --profile kiss", "--device PORT or --tcp"],
  ["link add vhf --profile kiss-ax25 --tcp 127.0.0.1:1", "--set callSign=VALUE"],
  ["link add hf --profile stanag5066", "Give it with --tcp."],
  ["link add lan --profile udp", "--listen"],
  ["link add old --profile kiss --tcp 127.0.0.1:1", "--replace"],
  ["link add vhf --profile kiss --device wilco.yaml", "not a serial port"],
  ["link add vhf --profile kiss --device COM3", "Windows name"],
  ["link add vhf --profile kiss --baud 1200 --set baud=300", "given twice"],
  ["link set old keyUpMs 400", "name=value"],
  ["link set old keyUp=400", 'Did you mean "keyUpMs"?'],
  ["link list --home nowhere", "no station at"],
  ["profile show kis", 'Did you mean "kiss"?'],
  ["profile check wilco.yaml", "wilco.yaml:1: A profile needs"],
])("without a terminal, wilco %s fails with one line", async (line, words) => {
  const cwd = homeWith();
  const { code, stdout, stderr } = await wilco(line.split(" "), { cwd, env: { WILCO_HOME: cwd }, input: "1\n1\n1\n" });
  expect({ code, stdout, links: listLinks(cwd).length }).toEqual({ code: 1, stdout: "", links: 1 });
  expect(stderr.trimEnd().split("\n")).toEqual([expect.stringContaining(words)]);
});

test("a running gateway takes each change at once, with a profile from its home", async () => {
  const { hq } = await createStations(["hq"]);
  await hq.start();
  mkdirSync(join(hq.home, "profiles"));
  writeFileSync(join(hq.home, "profiles/satcom.yaml"), "extends: udp\ndescription: Our dish\nbitRate: 64000\n");
  expect(await hq.output(["profile", "list"])).toMatch(/satcom \* +udp +not stated +Our dish/);
  expect(await hq.output(["profile", "show", "satcom"])).toMatch(/bitRate +64000 +satcom:3 +Bits a second/);
  const client = await hq.connect();
  const [listen] = await freeUdpAddresses(1);
  expect(await hq.output(["link", "add", "sat", "--profile", "satcom", "--listen", listen!])).toContain("has applied");
  await until(async () => (await client.info()).links[0]?.up);
  expect(await hq.output(["link", "list"])).toContain(`sat   satcom   ${listen}  up`);
  expect(JSON.parse(await hq.output(["link", "set", "sat", "mtu=500", "--json"]))).toMatchObject({ changed: ["sat"] });
  await until(async () => (await client.info()).links[0]?.mtu === 500);
  await hq.output(["link", "remove", "sat"]);
  expect((await client.info()).links).toEqual([]);
});

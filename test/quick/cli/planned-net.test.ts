import { join } from "node:path";
import { expect, test } from "vitest";
import { readPlannedNet } from "../../../src/cli/net/planned-net.js";
import { readCarriedConfig } from "../../../src/config/carried-config.js";
import { listLinks, setLink } from "../../../src/config/config-edit.js";
import { readConfig } from "../../../src/config/config.js";
import { readPlan } from "../../../src/planner/plan.js";
import { tempDirWith } from "../../rigs/system/temp-dir.js";

const HEAD = "stations: [hq, alpha, bravo]\ntraffic: {chat: {from: hq, to: all, size: 10}}\n";

/** `rest` begins at line 3 of the plan. */
function planned(rest: string, beside: Record<string, string> = {}) {
  const file = join(tempDirWith({ "plan.yaml": HEAD + rest, ...beside }), "plan.yaml");
  const net = readPlannedNet(file);
  const homeOf = (station: string) => tempDirWith(Object.fromEntries(net.files.get(station)!));
  return { ...net, file, homeOf };
}
const configIn = (home: string) => readConfig(join(home, "wilco.yaml"));

test("each station gets its channels with the settings that were simulated, and no conditions", () => {
  const { file, homeOf, blanks } = planned(`relay: {bravo: false}
channels:
  vhf: {profile: kiss, device: /dev/ttyS1, BitRate: 9600, dutyCycle: {percent: 10}, loss: 5%, hears: {hq: all}}
  lan: {profile: udp, multicast: "239.255.47.1:4747", delay: 1s, stations: [hq, alpha]}`);
  const [vhf, lan] = readPlan(file).channels.map(({ name, settings }) => [name, settings] as const);
  expect(configIn(homeOf("hq"))).toMatchObject({ relay: true, links: new Map([vhf!, lan!]) });
  expect(configIn(homeOf("bravo"))).toMatchObject({ relay: false, links: new Map([vhf!]) });
  expect(blanks).toEqual([]);
});

test.each([
  ["profile: kiss", ["device"]],
  ["profile: direwolf", []],
  ["profile: kiss-ax25", ["device", "callSign"]],
  ["profile: kiss-ax25, device: /dev/ttyS1, callSign: N0CALL", ["callSign"]],
  ["profile: ardop", ["callSign"]],
  ["profile: stanag5066, tcp: localhost:5066, peer: 1.2.3.4, arq: true", ["peer"]],
  ["profile: udp", ["listen", "peers"]],
  ["profile: udp, listen: 0.0.0.0:4700", ["peers"]],
  ["profile: udp, peers: [192.0.2.1:4700]", ["listen"]],
  ["profile: udp, listen: 192.0.2.1:4700, peers: [192.0.2.2:4700]", ["listen"]],
  ['profile: udp, listen: "[::]:4700", peers: [192.0.2.1:4700]', []],
])("{%s} leaves %j to each box", (channel, settings) => {
  const { blanks, homeOf } = planned(`channels:\n  one: {${channel}}`);
  expect(blanks.flatMap((each) => each.settings)).toEqual(settings);
  const start = expect(() => configIn(homeOf("hq")));
  if (settings.length === 0) start.not.toThrow();
  else start.toThrow(`Link "one" still needs its ${settings.join(" and ")}.`);
});

test("blanks are set one at a time, and the file is refused until the last", () => {
  const home = planned("channels: {vhf: {profile: kiss}, lan: {profile: udp}}").homeOf("hq");
  expect(listLinks(home).map(({ name }) => name)).toEqual(["vhf", "lan"]);
  expect(() => configIn(home)).toThrow(/wilco.yaml:6: .*"wilco link set vhf device=VALUE"/);
  setLink(home, "vhf", { tcp: "localhost:8001" });
  expect(() => setLink(home, "lan", { listen: "nowhere" })).toThrow("listen is");
  setLink(home, "lan", { listen: "0.0.0.0:4700" });
  expect(() => configIn(home)).toThrow('Link "lan" still needs its peers');
  setLink(home, "lan", { peers: ["192.0.2.1:4700"] });
  expect(configIn(home).links.get("lan")).toMatchObject({ peers: ["192.0.2.1:4700"] });
});

test("a plan's own profiles come along under names that the image takes, wherever they lay", () => {
  const { file, files, homeOf } = planned(
    `channels:
  a: {profile: radios/PRC 152.yml, device: /dev/a}
  b: {profile: ./kiss.yaml, device: /dev/b}
  c: {profile: kiss, device: /dev/c}
  d: {profile: sik, device: /dev/d, stations: [hq, alpha]}`,
    {
      "radios/PRC 152.yml": "\ufeff# Measured in May.\r\nExtends: ../common/kiss.yaml\r\nkeyUpMs: 111\r\n",
      "common/kiss.yaml": "extends: kiss\nbitRate: 2400\n",
      "kiss.yaml": '{"driver": "kiss", "bitRate": 4800}',
      "profiles/sik.yaml": "extends: sik\nmtu: 99\n",
    },
  );
  const simulated = new Map(readPlan(file).channels.map(({ name, settings }) => [name, settings]));
  const home = homeOf("hq");
  expect(configIn(home).links).toEqual(simulated);
  const names = ["profiles/prc_152.yaml", "profiles/kiss-2.yaml", "profiles/kiss-3.yaml", "wilco.yaml"];
  expect([...files.get("bravo")!.keys()]).toEqual(names);
  expect(files.get("hq")!.get(names[0]!)).toContain("# Measured in May.");
  expect(readCarriedConfig(home)).toEqual(files.get("hq"));
});

test.each([
  ["  Company net: {profile: kiss}", /plan.yaml:4: hq cannot have this link. "Company net" cannot name a link/],
  [
    "  a: {profile: direwolf}\n  b: {profile: direwolf, stations: [bravo]}",
    /plan.yaml:5: bravo cannot have this link. Link "a" already uses 127.0.0.1:8001/,
  ],
])("what no box could do is refused with the plan's line: %j", (channels, sentence) => {
  expect(() => planned(`channels:\n${channels}`)).toThrow(sentence);
});

test("a station on no channel is named", () => {
  const { steps, homeOf } = planned("channels: {a: {profile: direwolf, stations: [hq, alpha]}}");
  expect(steps("net")[0]).toContain("no channel for bravo");
  expect(configIn(homeOf("bravo")).links.size).toBe(0);
});

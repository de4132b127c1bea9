import { join } from "node:path";
import { expect, test } from "vitest";
import { describeProfile, listProfiles } from "../../../firmware-bridge/profiles/catalogue.js";
import { loadProfile } from "../../../firmware-bridge/profiles/profiles.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { describeSettings, findSetting, valueFromText } from "../../../firmware-bridge/profiles/setting-info.js";
import { readConfig } from "../../../src/config/config.js";
import { tempDir, tempDirWith } from "../../rigs/system/temp-dir.js";

test("a chain gives the nearest value, and says where each came from", () => {
  const home = tempDirWith({
    "profiles/Truck.YML": "\ufeffExtends: ..\\fleet\\slow.yaml\r\n\r\nmtu: '100'\r\ndevice: /dev/ttyS1\r\n",
    "fleet/slow.yaml": "extends: base.yaml\ntested: software\ndescription: Slow\nmtu: 200\nbitRate: 300\n",
    "fleet/base.yaml": "driver: transparent\ntcp: 127.0.0.1:4001\n",
  });
  const profile = describeProfile("truck", home);
  expect(profile).toMatchObject({
    tested: undefined,
    description: undefined,
    extends: ["slow", "base", "transparent"],
  });
  expect(profile.values).toMatchObject({ mtu: 100, bitRate: 300, device: "/dev/ttyS1", baud: 9600 });
  expect(profile.values).not.toHaveProperty("tcp");
  const from = (name: string) => profile.settings.find((setting) => setting.name === name)!.from;
  expect([from("mtu"), from("bitRate")]).toMatchObject([
    { profile: "Truck", line: 3 },
    { profile: "slow", line: 5 },
  ]);
  for (const key of ["extends", "tested", "description"]) {
    expect(resolveSettings("fleet/slow.yaml", {}, home)).not.toHaveProperty(key);
  }
});

test("a default does not hide what a parent gives", () => {
  const home = tempDirWith({ "a.yaml": "extends: b.yaml\n", "b.yaml": "driver: udp\npeers: [192.0.2.1:4700]\n" });
  expect(loadProfile("a.yaml", home).peers).toEqual(["192.0.2.1:4700"]);
});

test("a home's profile can take a built-in one's name and extend it", () => {
  const home = tempDirWith({ "profiles/kiss.yaml": "extends: kiss\nmtu: 128\n", "other.yaml": "driver: kiss\n" });
  expect(loadProfile("kiss", home)).toMatchObject({ mtu: 128, bitRate: 1200 });
  expect(loadProfile("other.yaml", home).mtu).toBe(256);
});

test("airtimes follow from the values", () => {
  const home = tempDirWith({
    "a.yaml": "driver: kiss\nbitRate: 1000\nmtu: 246\nkeyUpMs: 500\ndutyCycle: {percent: 1}",
  });
  const figures = { fullFrameMs: 500 + 250 * 8, shortMessageMs: 500 + 154 * 8, fullFramesPerHour: 13 };
  expect(describeProfile("a.yaml", home).figures).toMatchObject(figures);
});

test.each([
  ["extends: kis", 'a.yaml:1: There is no profile "kis". Did you mean "kiss"?'],
  ["extends: kiss.yaml", 'does not exist. Did you mean "kiss"?'],
  ["mtu: 100\nextend: kiss", 'a.yaml:2: "extend" is not a setting. Did you mean "extends"?'],
  ["extends: kiss\nbitRat: 1", 'a.yaml:2: "bitRat" is not a setting here. Did you mean "bitRate"?'],
  ["extends: kiss\ndriver: udp", "a.yaml:2: This profile extends kiss, whose driver is kiss"],
  ["extends: [kiss, udp]", "a.yaml:1: extends is a list"],
  ["extends: ./a.yaml", "a.yaml:1: This goes in a circle: a.yaml extends a.yaml"],
  ["extends: back.yaml", "back.yaml:2: This goes in a circle: a.yaml extends back.yaml extends a.yaml"],
  ["extends: kiss\ntested: yes", "a.yaml:2: tested is"],
  ["extends: kiss\ndescription: |\n  a\n  b", "a.yaml:2: description is"],
  ["extends: kiss\n\nmaxBurstMs: 200", "a.yaml:3: An acknowledgement can take"],
  ["extends: short.yaml\nbitRate: 75", "short.yaml:2: An acknowledgement can take"],
  ["# mine\rdriver: kiss\rmtu: 1", "a.yaml:3: mtu is 1"],
  ["driver: kiss\ndutyCycle:\n  percent:\u00a01\n  windowMs: 60000", "a.yaml:3: This line has a no-break space"],
  ["", 'a.yaml:1: A profile needs "driver:"'],
])("%j is refused with its file and line", (text, words) => {
  const others = { "back.yaml": "mtu: 99\nextends: a.yaml", "short.yaml": "driver: kiss\nmaxBurstMs: 5000" };
  expect(() => describeProfile("a.yaml", tempDirWith({ "a.yaml": text, ...others }))).toThrow(words);
});

test("a broken profile is listed with its fault, beside the good ones", () => {
  const [bad, ...rest] = listProfiles(tempDirWith({ "profiles/bad.yaml": "driver: kis" }));
  expect(bad).toMatchObject({ name: "bad", fault: expect.stringContaining('Did you mean "kiss"?') });
  expect(rest.filter((profile) => "fault" in profile)).toEqual([]);
});

test("a link's fault names the line of the profile that it comes from", () => {
  const home = tempDirWith({
    "profiles/short.yaml": "driver: kiss\nmaxBurstMs: 5000",
    "wilco.yaml": "links:\n  hf: {profile: short, device: /dev/ttyS0, bitRate: 75}",
  });
  expect(() => readConfig(join(home, "wilco.yaml"))).toThrow(/wilco.yaml:2: An ack.* comes from .*short.yaml:2/);
});

test.each([
  ["rnode", ["frequencyHz"]],
  ["rnode-eu868", []],
  ["kiss-ax25", ["callSign"]],
  ["ardop", ["callSign"]],
  ["stanag5066", ["tcp"]],
])("%s leaves %j to the link, and still has airtimes", (name, needs) => {
  expect(describeProfile(name, tempDir())).toMatchObject({ needs, figures: { fullFrameMs: expect.any(Number) } });
});

test("a profile that leaves a setting open is still checked", () => {
  const home = tempDirWith({ "a.yaml": "extends: rnode\nspreadingFactor: 12\ndutyCycle: {percent: 0.01}" });
  expect(() => describeProfile("a.yaml", home)).toThrow("a.yaml:3: This duty cycle allows");
});

test("two files with one name are refused", () => {
  const home = tempDirWith({ "profiles/my-tnc.yaml": "driver: kiss", "profiles/MyTnc.yml": "driver: udp" });
  expect(() => loadProfile("my-tnc", home)).toThrow("Rename one of them");
});

test.each([
  ["peers", "192.0.2.1:1, [::1]:2", ["192.0.2.1:1", "[::1]:2"]],
  ["peers", "[::1]:2", ["[::1]:2"]],
  ["peers", "[192.0.2.1:1, 192.0.2.2:1]", ["192.0.2.1:1", "192.0.2.2:1"]],
  ["peers", "[]", []],
  ["listen", '"[::]:1"', "[::]:1"],
  ["MTU", " 500", 500],
  ["mtu", "1,200", "1,200"],
  ["mtu", "null", "null"],
])("%s=%s is read by the setting's type", (name, text, value) => {
  expect(valueFromText(findSetting(describeSettings("udp"), name)[0]!, text)).toEqual(value);
});

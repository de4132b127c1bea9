import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkLinkChange, profileListings, readLink, saveLinkChange } from "../../../src/config/link-form.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const YAML = `links:
  vhf: # the roof aerial
    profile: kiss
    device: /dev/ttyWILCO0
    keyUpMs: 300 # measured
    startup: ["KISS ON", "A,B"]
    dutyCycle: { percent: 10, windowMs: 3600000 }
`;

function station(yaml = YAML) {
  const home = tempDir();
  const file = join(home, "wilco.yaml");
  writeFileSync(file, yaml);
  const { profile, ...written } = readLink(home, "vhf");
  const change = (settings: object, rest = {}) => ({
    ...written,
    profile: profile.name,
    settings: { ...written.settings, ...settings },
    ...rest,
  });
  return { home, change, text: () => readFileSync(file, "utf8") };
}

test.each([
  ["plain", (text: string) => text],
  ["a BOM and CRLF", (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
])("saving changes only what was changed, in a file with %s text", (_, saved) => {
  const { home, change, text } = station(saved(YAML));
  expect(checkLinkChange(home, change({ keyUpMs: " 450 " }))).toEqual({});
  expect(text()).toBe(saved(YAML));
  saveLinkChange(home, change({ keyUpMs: " 450 " }));
  expect(text()).toBe(saved(YAML.replace("300", "450")));
  expect(() => saveLinkChange(home, change({ keyUpMs: "500" }))).toThrow("has changed");
});

test("a blank setting goes back to the profile, and a part keeps the rest of its section", () => {
  const { home, change } = station();
  saveLinkChange(home, change({ keyUpMs: "", "dutyCycle.percent": "20" }));
  const { settings } = readLink(home, "vhf");
  expect(settings).toMatchObject({ "dutyCycle.percent": "20", "dutyCycle.windowMs": "3600000" });
  expect(settings).not.toHaveProperty("keyUpMs");
});

test.each([
  ["mtu", { mtu: "5" }, {}],
  ["bitRate", { bitRate: "fast" }, {}],
  ["dutyCycle.percent", { "dutyCycle.percent": "500" }, {}],
  ["tcp", { tcp: "127.0.0.1:1" }, {}],
  ["device", { device: "wilco.yaml" }, {}],
  ["Profile", { Profile: "wilco.yaml" }, {}],
  ["profile", {}, { profile: "kis" }],
  ["link", {}, { revision: undefined, link: "VHF" }],
  ["link", {}, { revision: undefined, link: "a b" }],
])("a fault is laid at %s, and nothing is saved", (setting, settings, rest) => {
  const { home, change, text } = station();
  expect(checkLinkChange(home, change(settings, rest))).toMatchObject({ fault: { setting } });
  expect(() => saveLinkChange(home, change(settings, rest))).toThrow(expect.objectContaining({ code: "bad_config" }));
  expect(text()).toBe(YAML);
});

test("a profile's path is refused unread, unless the link already has it", () => {
  const own = join(tempDir(), "own.yaml");
  writeFileSync(own, "extends: kiss\n");
  const { home, change } = station();
  const faults = [own, `${own}.missing`, "wilco.yaml", "..\\x"].map(
    (profile) => checkLinkChange(home, change({}, { profile })).fault?.message,
  );
  expect([...new Set(faults)]).toEqual([expect.stringContaining("by its name")]);
  const other = station(YAML.replace("kiss", own));
  expect(checkLinkChange(other.home, other.change({ keyUpMs: "400" }))).toEqual({});
});

test("every value that a profile shows can be typed back into its form", async () => {
  const { home } = station();
  const profiles = await profileListings(home);
  expect(profiles.map(({ name }) => name)).toContain("udp");
  for (const { name, settings } of profiles) {
    const check = (texts: object) => checkLinkChange(home, { link: "new", profile: name, settings: { ...texts } });
    const shown = Object.fromEntries(settings.map(({ name, inherited = "" }) => [name, inherited]));
    expect(check(shown), name).toEqual(check({}));
  }
});

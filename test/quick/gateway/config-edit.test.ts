import {
  chmodSync,
  chownSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { SettingError } from "../../../firmware-bridge/settings/setting-error.js";
import { addLink, listLinks, removeLink, setLink } from "../../../src/config/config-edit.js";
import { editYaml } from "../../../src/config/yaml-edit.js";
import { STARTER_CONFIG } from "../../../src/home/starter-config.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

function homeWith(text: string | Buffer) {
  const home = tempDir();
  const file = join(home, "wilco.yaml");
  writeFileSync(file, text);
  return { home, file, text: () => readFileSync(file, "utf8") };
}

function after(text: string, change: (home: string) => void) {
  const station = homeWith(text);
  change(station.home);
  return station.text();
}

const LAN = { profile: "udp", listen: "[::]:4700", peers: ["[::1]:4701", "192.0.2.1:4700"] };
const KEPT = `# Truck 4
Links:   # all of them
    # On the roof
    vhf:
        profile: kiss     # the grey box
        device:  '/dev/ttyS0'
        KEY_UP_MS: 300    # slow relay

    hf: {profile: transparent, tcp: "127.0.0.1:4001"}  # spare

# Keep this
relay:    false
`;

test.each([
  ["as typed", (text: string) => text],
  ["saved on Windows", (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["with bare CRs", (text: string) => text.replaceAll("\n", "\r")],
  ["with no last line break", (text: string) => text.trimEnd()],
])("each change touches only its own text, in a file %s", (_, saved) => {
  const expectChange = (change: (home: string) => void, from: string | RegExp, to: string) =>
    expect(after(saved(KEPT), change)).toBe(saved(KEPT.replace(from, to)));
  expectChange((home) => setLink(home, "vhf", { keyUpMs: 450 }), "300", "450");
  expectChange((home) => setLink(home, "vhf", { mtu: 128 }), "relay\n", "relay\n        mtu: 128\n");
  expectChange((home) => setLink(home, "vhf", { keyupms: null }), /.*KEY_UP.*\n/, "");
  expectChange((home) => setLink(home, "hf", { baud: 1200 }), '4001"', '4001", baud: 1200');
  expectChange((home) => setLink(home, "hf", { device: "/dev/ttyS1" }), 'tcp: "127.0.0.1:4001"', "device: /dev/ttyS1");
  expectChange((home) => removeLink(home, "hf"), /\n.*# spare\n/, "");
  expectChange((home) => removeLink(home, "vhf"), / {4}vhf:.*relay\n/s, "");
  expectChange(
    (home) => addLink(home, "vhf", { profile: "kiss", device: "/dev/ttyS0" }, { replace: true }),
    /.*KEY_UP.*\n/,
    "",
  );
  expectChange(
    (home) => addLink(home, "lan", LAN),
    "# spare\n",
    '# spare\n    lan:\n        profile: udp\n        listen: "[::]:4700"\n        peers: ["[::1]:4701", 192.0.2.1:4700]\n',
  );
});

test.each([
  "",
  "# nothing yet",
  "---\n",
  "links:",
  "links: # none\n",
  "links: {}\n",
  "links: ~\n",
  "{relay: false}",
  "  relay: false\n",
  "---\nlog:\n  level: warn\n...\n",
  "links:\n  old:\n    profile: udp\n    peers:\n    - 192.0.2.9:1 # last\n",
  '{\n\t"links": {}\n}\n',
  STARTER_CONFIG,
])("a link can be added to, changed in and removed from %j", (text) => {
  const { home, text: now } = homeWith(text);
  addLink(home, "1", LAN);
  setLink(home, "1", { mtu: 500, peers: null });
  expect(listLinks(home).find(({ name }) => name === "1")!.own).toEqual({ listen: LAN.listen, mtu: 500 });
  removeLink(home, "1");
  expect(listLinks(home).map(({ name }) => name)).not.toContain("1");
  for (const comment of text.match(/#.*/g) ?? []) expect(now()).toContain(comment);
});

test("the starter is itself again, and its examples still work beside a new link", () => {
  const { home, file, text } = homeWith(STARTER_CONFIG);
  addLink(home, "wan", LAN);
  const added = text();
  removeLink(home, "wan");
  expect(text()).toBe(STARTER_CONFIG);
  writeFileSync(file, added.replace(/^# /gm, ""));
  expect(listLinks(home).map(({ name }) => name)).toEqual(["wan", "vhf", "hf", "lan"]);
});

test("JSON stays JSON", () => {
  const text = after('{\n  "relay": false\n}\n', (home) => addLink(home, "lan", LAN));
  expect(text).toBe(`${JSON.stringify({ relay: false, links: { lan: LAN } }, null, 2)}\n`);
});

test("any text is written so that it reads back the same", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a1 :#,[]{}&*!|>'\"%@-~\\\n\r\té") });
  fc.assert(
    fc.property(fc.oneof(text, fc.array(text)), fc.constantFrom("a:\n  b: 1 # c\n", "a: {b: 1}"), (value, file) => {
      expect(parse(editYaml(file, { a: { b: value } })!)).toEqual({ a: { b: value } });
    }),
    { seed: 6, numRuns: 500 },
  );
});

test("one part of a section keeps the profile's other parts", () => {
  const { home } = homeWith("links:\n  eu: {profile: eu, device: /dev/ttyS0}\n");
  mkdirSync(join(home, "profiles"));
  writeFileSync(join(home, "profiles/eu.yaml"), "driver: kiss\ndutyCycle: {percent: 10, windowMs: 60000}\n");
  setLink(home, "eu", { "dutycycle.percent": 20 });
  expect(listLinks(home)[0]!.settings).toMatchObject({ dutyCycle: { percent: 20, windowMs: 60_000 } });
});

test("a broken link can be mended or removed", () => {
  const broken = "links:\n  vhf:\n    profile: kiss\n    device: /dev/ttyS0\n    bitRat: 300\n";
  expect(after(broken, (home) => setLink(home, "vhf", { bitRat: null }))).toBe(broken.replace(/.*bitRat.*\n/, ""));
  expect(after(broken, (home) => removeLink(home, "vhf"))).toBe("links:\n");
});

test.each<[string, string | Buffer, (home: string) => void]>([
  ['already a link "vhf"', KEPT, (home) => addLink(home, "vhf", LAN)],
  ['already a link "vhf"', KEPT, (home) => addLink(home, "VHF", LAN, { replace: true })],
  ["cannot name a link", KEPT, (home) => addLink(home, "__proto__", LAN)],
  ['Did you mean "vhf"?', KEPT, (home) => removeLink(home, "vfh")],
  ["There is no link", KEPT, (home) => removeLink(home, "constructor")],
  ['Did you mean "bitRate"?', KEPT, (home) => setLink(home, "vhf", { bitRat: 300 })],
  ["--unset device", KEPT, (home) => setLink(home, "vhf", { profile: "udp" })],
  ["mtu is 5", KEPT, (home) => setLink(home, "vhf", { mtu: 5 })],
  ["nothing to unset", KEPT, (home) => setLink(home, "vhf", { mtu: null })],
  ["needs its modem", KEPT, (home) => setLink(home, "vhf", { device: null })],
  ["both device and tcp", KEPT, (home) => setLink(home, "vhf", { device: "/dev/ttyS2", tcp: "127.0.0.1:1" })],
  ['Link "hf" already uses', KEPT, (home) => setLink(home, "vhf", { tcp: "127.0.0.1:4001" })],
  ["is not a setting here", KEPT, (home) => setLink(home, "vhf", { extends: "kiss" })],
  ["wilco.yaml:12: relay is", KEPT.replace("false", "perhaps"), (home) => addLink(home, "lan", LAN)],
  ["UTF-8", Buffer.from("# caf\xe9\n", "latin1"), (home) => addLink(home, "lan", LAN)],
  [
    "in an editor",
    "links:\n  a: &a {profile: kiss, device: /dev/ttyS0}\n  b: {<<: *a, device: /dev/ttyS1}\n",
    (home) => setLink(home, "a", { mtu: 100 }),
  ],
])("a change is refused with %j, and the file stays", (words, text, change) => {
  const { home, file } = homeWith(text);
  expect(() => change(home)).toThrow(words);
  expect(() => change(home)).toThrow(SettingError);
  expect(readFileSync(file)).toEqual(Buffer.from(text));
  expect(readdirSync(home)).toEqual(["wilco.yaml"]);
});

test("a port that another link has under another name is refused", () => {
  const { home } = homeWith("links:\n  a: {profile: kiss, device: port}\n");
  writeFileSync(join(home, "port"), "");
  symlinkSync("port", join(home, "alias"));
  expect(() => addLink(home, "b", { profile: "kiss", device: "alias" })).toThrow('Link "a" already uses this port');
});

test("the file keeps its mode, its owner and a symbolic link to it", () => {
  const [{ file, text }, home] = [homeWith(""), tempDir()];
  symlinkSync(file, join(home, "wilco.yaml"));
  chmodSync(file, 0o660);
  if (process.getuid!() === 0) chownSync(file, 1234, 2345);
  const { mode, uid, gid } = statSync(file);
  addLink(home, "lan", LAN);
  expect(statSync(file)).toMatchObject({ mode, uid, gid });
  expect(lstatSync(join(home, "wilco.yaml")).isSymbolicLink()).toBe(true);
  expect(text()).toContain("lan:");
});

test.each(["a", "b"])("removing link %s leaves the comment lines around it as they are", (name) => {
  const link = (name: string) => `  ${name}:\n    profile: udp\n    peers: [192.0.2.1:1]\n`;
  const text = `links:\n  # first\n${link("a")}    # mtu: 100\n#   old:\n#     profile: kiss\n${link("b")}    # last\n`;
  expect(after(text, (home) => removeLink(home, name))).toBe(text.replace(link(name), ""));
});

const PEERS = "links:\n  lan:\n    profile: udp\n    listen: 0.0.0.0:4700\n    peers:\n";

test.each([
  "      - 192.0.2.1:1\n      # - 192.0.2.2:1\n",
  "      - 192.0.2.1:1 # goes with its line\n        # - 192.0.2.2:1\n",
  "      [192.0.2.1:1]\n        # - 192.0.2.2:1\n",
])("the comment line under a setting stays when the setting or its link goes: %j", (list) => {
  const comment = / *# - .*\n/.exec(list)![0];
  expect(after(PEERS + list, (home) => removeLink(home, "lan"))).toBe(`links:\n${comment}`);
  expect(after(PEERS + list, (home) => setLink(home, "lan", { peers: null }))).toBe(
    PEERS.replace("    peers:\n", comment),
  );
});

test.each(["    ", "      "])(
  "a list that is indented by %j keeps its form, and its items their comments",
  (indent) => {
    const list = (...lines: string[]) => PEERS + lines.map((line) => `${indent}${line}\n`).join("");
    const kept = ["- 192.0.2.1:1 # truck 1", "# - 192.0.2.2:1", "- 192.0.2.3:1 # truck 3"];
    const peers = ["192.0.2.1:1", "192.0.2.3:1", "192.0.2.5:1"];
    expect(after(list(...kept, "- 192.0.2.4:1"), (home) => setLink(home, "lan", { peers }))).toBe(
      list(...kept, "- 192.0.2.5:1"),
    );
  },
);

test("tabs and the spaces that end the last comment stay where they are", () => {
  const text = "links:\n  lan:\n    profile:\tudp\n    listen: 0.0.0.0:4700\t#\tall  \n";
  expect(after(text, (home) => setLink(home, "lan", { mtu: 500 }))).toBe(`${text}    mtu: 500\n`);
});

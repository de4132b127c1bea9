import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readConfig } from "../../../src/config/config.js";
import { STARTER_CONFIG } from "../../../src/home/starter-config.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

function read(text: string | Buffer, otherFiles: Record<string, string> = {}) {
  const home = tempDir();
  for (const [name, content] of Object.entries({ "wilco.yaml": text, ...otherFiles })) {
    writeFileSync(join(home, name), content);
  }
  return readConfig(join(home, "wilco.yaml"));
}

/** The given lines start at line 5. */
const vhf = (...lines: string[]) =>
  ["links:", "  vhf:", "    profile: kiss", "    device: /dev/ttyS0", ...lines.map((line) => `    ${line}`)].join("\n");
const lan = (...lines: string[]) => ["links:\n  lan:\n    profile: udp", ...lines].join("\n    ");

test.each(["", "# nothing yet\n", "links:\n", "links:\nstore:\nlog:\n", '{"links": {}}', STARTER_CONFIG])(
  "a file with no links gives the defaults (%#)",
  (text) => {
    expect(read(text)).toEqual({
      links: new Map(),
      applications: new Map(),
      journal: {},
      relay: true,
      metrics: {},
      store: { maxBytes: 1 << 30 },
      log: { level: "info" },
    });
  },
);

test("the starter's examples work once uncommented", () => {
  const { links } = read(STARTER_CONFIG.replace(/^# /gm, ""));
  expect([...links].map(([name, { driver }]) => `${name} ${driver}`)).toEqual([
    "vhf kiss",
    "hf transparent",
    "lan udp",
  ]);
});

test("the manual's example is a working file", () => {
  const [, example] = /```yaml\n([^`]+)```/.exec(readFileSync("docs/configuration.md", "utf8"))!;
  expect([...read(example!).links.keys()]).toEqual(["vhf", "hf", "lan"]);
});

test("a link's settings override its profile's", () => {
  expect(read(vhf("mtu: 500")).links.get("vhf")).toMatchObject({ driver: "kiss", mtu: 500, bitRate: 1200 });
});

test.each([
  ["JSON", JSON.stringify({ links: { vhf: { profile: "kiss", device: "/dev/ttyS0", bitRate: 9600 } } }, null, "\t")],
  ["a BOM and CRLF", `\ufeff${vhf("bitRate: 9600").replaceAll("\n", "\r\n")}\r\n`],
  ["other letter case", "Links:\n  vhf:\n    PROFILE: KISS\n    Device: /dev/ttyS0\n    bit_rate: 9600"],
  ["a quoted number", vhf('bitRate: "9600"')],
  ["a merge key", vhf("<<: {bitRate: 9600}")],
])("%s reads the same", (_name, text) => {
  expect(read(text)).toEqual(read(vhf("bitRate: 9600")));
});

test("link names stay as typed, and one peer needs no brackets", () => {
  const { links } = read("links:\n  007:\n    profile: udp\n    listen: 127.0.0.1:4700\n    peers: Alpha.local:4700");
  expect(links.get("007")).toMatchObject({ peers: ["Alpha.local:4700"] });
});

test.each([
  ["512 MiB", 512 << 20],
  ["1.5gib", 1536 << 20],
  ["20 MB", 20e6],
  ["2000000", 2e6],
])("a store of %s", (size, bytes) => {
  expect(read(`store:\n  maxBytes: ${size}`).store.maxBytes).toBe(bytes);
});

test("a profile beside wilco.yaml needs only what differs, and its faults name its own line", () => {
  const text = "links:\n  hf:\n    profile: hf.yaml\n    tcp: modem:4001";
  const { links } = read(text, { "hf.yaml": "driver: transparent\nblockMs: 4800\ndevice: /dev/ttyS1" });
  expect(links.get("hf")).toMatchObject({ driver: "transparent", blockMs: 4800, mtu: 256, tcp: "modem:4001" });
  expect(links.get("hf")).not.toHaveProperty("device");
  expect(() => read(text, { "hf.yaml": "driver: transparent\nblokMs: 1" })).toThrow(/hf\.yaml:2: .*"blockMs"\?/);
  expect(() => read(text, { "hf.yaml": "mtu: 100" })).toThrow(/hf\.yaml:1: A profile needs "driver:"/);
});

test.each([
  ["link:\n", 1, 'Did you mean "links"?'],
  [vhf("bitRat: 9600"), 5, 'Did you mean "bitRate"?'],
  [vhf("baudRate: 9600"), 5, 'Did you mean "baud"?'],
  [vhf("colour: red"), 5, "Choose from: device, tcp, baud"],
  [vhf("__proto__: 1"), 5, "is not a setting here"],
  [vhf().replace("kiss", "kis"), 3, 'There is no profile "kis". Did you mean "kiss"?'],
  [vhf().replace("kiss", "./gone.yaml"), 3, "gone.yaml does not exist"],
  [vhf().replace("profile", "profiel"), 3, 'Did you mean "profile"?'],
  [vhf("MTU: 20"), 5, "mtu is 20. It must be from 64 to 16384 bytes"],
  [vhf("mtu: 100.5"), 5, "It must be a whole number"],
  [vhf("mtu:\u00a0100"), 5, "no-break space"],
  [vhf("mtu:"), 5, "mtu has no value"],
  [vhf("bitRate: 50"), 5, "It must be from 75"],
  [vhf("bitRate: 9,600"), 5, 'bitRate is "9,600". It must be a plain number'],
  [vhf("persistence: 0"), 5, "the modem would never transmit"],
  [vhf("mtu: 100", "mtu: 200"), 6, "used twice"],
  [vhf("mtu: 100", "Mtu: 200"), 6, "mtu is set twice"],
  [vhf("tcp: modem:8001"), 5, "cannot have both device and tcp"],
  [vhf("dutyCycle:", "  percnt: 1"), 6, 'Did you mean "percent"?'],
  [vhf("dutyCycle: 1"), 5, "dutyCycle is 1. It must be a section, such as {percent: 1}"],
  [vhf("dutyCycle:"), 5, "percent is missing"],
  [vhf("dutyCycle: {percent: 0.01}"), 5, "allows 360 ms on air in a window, and one full frame takes 2034 ms"],
  [`${vhf()}\n  uhf: {profile: kiss, device: /dev/ttyS0}`, 5, 'Link "vhf" already uses /dev/ttyS0'],
  [`${vhf()}\n\tmtu: 100`, 5, "tab"],
  ["links:\n  vhf:\n    profile: kiss", 2, 'Add "device: /dev/ttyUSB0"'],
  ["links:\n  profile: kiss", 2, "Indent settings under their link's name"],
  ["links:\n  - profile: kiss", 1, 'Expected indented "name: value" lines here, not a list'],
  ["links:\n  my radio:\n    profile: kiss", 2, "cannot name a link"],
  [lan(), 2, 'Add "listen: '],
  [lan("multicast: 192.0.2.1:4747"), 4, "It must be a multicast group"],
  [lan('multicast: "[ff02::4747]:4747"'), 4, "with its interface"],
  [lan("listen: 127.0.0.1:4700", "multicast: 239.255.47.1:4700"), 5, "a port of its own"],
  [lan('listen: "[::1]:4700"', "multicast: 239.255.47.1:4747"), 5, "Give listen an IPv4 address"],
  [lan("listen: 4700"), 4, "It must be a host and a port"],
  [lan("listen: [::1]:4700"), 4, "Put an IPv6 address in quotes"],
  [lan("listen: 127.0.0.1:4700", "peers:", "- a:1", "- 10.0.0.256:1"), 7, 'An entry of peers is "10.0.0.256:1"'],
  [lan("listen: 127.0.0.1:4700", 'peers: ["[::1]:4700"]'), 5, 'Listen on "[::]:4700"'],
  ["store:\n  maxBytes: 512", 2, "at least 1 MiB"],
  ["store:\n  maxBytes: 1.500 MB", 2, "a size such as 512 MiB"],
  ["log:\n  level: loud", 2, "one of: debug, info"],
  ["```yaml\nrelay: false\n```\n", 1, "code fence"],
  [Buffer.from(`\ufeff${vhf()}`, "utf16le"), 1, "Save the file as UTF-8"],
])("a bad file is refused in one line (%#)", (text, line, advice) => {
  expect(() => read(text)).toThrow(new RegExp(`^\\S+/wilco\\.yaml:${line}: .+$`));
  expect(() => read(text)).toThrow(advice);
});

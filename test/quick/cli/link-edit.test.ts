import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listPorts, settleDevice } from "../../../src/config/serial-ports.js";
import { listLinks } from "../../../src/config/config-edit.js";
import { createStations, freeUdpAddresses, tempDir, until, wilco, WILCO } from "../../rigs/gateways/gateways.js";

function homeWith(text = "links:\n  old: {profile: kiss, device: /nowhere/old}\n") {
  const home = tempDir();
  writeFileSync(join(home, "wilco.yaml"), text);
  return home;
}

const ON_A_PTY = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

/** Types each answer once its question is on the screen. */
async function converse(args: string[], talk: [awaited: string, typed: string][]) {
  const child = spawn("python3", ["-c", ON_A_PTY, process.execPath, WILCO, ...args]);
  onTestFinished(() => void child.kill("SIGKILL"));
  const closed = once(child, "close");
  let [screen, seen] = ["", 0];
  child.stdout.on("data", (text) => (screen += text));
  for (const [awaited, typed] of talk) {
    await until(() => screen.includes(awaited, seen) || child.exitCode !== null);
    expect(screen.slice(seen)).toContain(awaited);
    seen = screen.indexOf(awaited, seen) + awaited.length;
    child.stdin.write(typed);
  }
  const [code] = await closed;
  return { code, screen };
}

test("on a terminal, link add asks, and asks again after a bad answer", async () => {
  const home = homeWith();
  const { code, screen } = await converse(
    ["link", "add", "--home", home],
    [
      ["Profile: ", "999\r"],
      ["Give a number from 1 to", "kis\r"],
      ['Did you mean "kiss"?', "KISS\r"],
      ["Name for the link", "old\r"],
      ["already a link", "vhf\r"],
      ["Port (", "/nowhere/old\r"],
      ['Link "old" already uses', "/nowhere/new\r"],
      ["baud [9600]", "fast\r"],
      ['baud is "fast"', "38400\r"],
      ["Other settings", "bitRate=9600 maxBurstMs=100\r"],
      ["An acknowledgement can take", "maxBurstMs=5000\r"],
    ],
  );
  expect(code).toBe(0);
  expect(screen).toContain("takes effect at the next start");
  const own = { device: "/nowhere/new", baud: 38400, bitRate: 9600, maxBurstMs: 5000 };
  expect(listLinks(home)[1]).toMatchObject({ name: "vhf", profile: "kiss", own });
});

test("link add asks for what the profile leaves open, and for nothing that was given", async () => {
  const home = homeWith("");
  await converse(
    ["link", "add", "lora", "--profile", "rnode", "--device", "/nowhere/lora", "--home", home],
    [
      ["frequencyHz: ", "869.525\r"],
      ["frequencyHz is 869.525", "869525000\r"],
      ["Other settings", "\r"],
    ],
  );
  await converse(
    [
      "link",
      "add",
      "uhf",
      "--profile",
      "sik",
      "--device",
      "/nowhere/uhf",
      "--set",
      "registers.MIN_FREQ=915000",
      "--home",
      home,
    ],
    [],
  );
  expect(listLinks(home).map(({ own }) => own)).toEqual([
    { device: "/nowhere/lora", frequencyHz: 869_525_000 },
    { device: "/nowhere/uhf", registers: { MIN_FREQ: 915_000 } },
  ]);
});

test("answers can be pasted ahead of their questions", async () => {
  const home = homeWith("");
  await converse(["link", "add", "lan", "--home", home], [["Profile: ", "udp\r\r192.0.2.1:4700\r\r"]]);
  expect(listLinks(home)[0]!.own).toEqual({ listen: "0.0.0.0:4700", peers: ["192.0.2.1:4700"] });
});

test.each(["\x03", "\x04"])("%j at the last question changes nothing", async (key) => {
  const home = homeWith("# mine\n");
  const { code, screen } = await converse(
    ["link", "add", "vhf", "--profile", "kiss", "--home", home],
    [
      ["Port (", "127.0.0.1:8001\r"],
      ["Other settings", key],
    ],
  );
  expect({ code, text: readFileSync(join(home, "wilco.yaml"), "utf8") }).toEqual({ code: 1, text: "# mine\n" });
  expect(screen).toContain("Nothing was changed.");
});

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

test("each port is offered once, by its most stable name", () => {
  const root = tempDir();
  const put = (path: string, make: (at: string) => void) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    make(join(root, path));
  };
  for (const name of ["USB0", "USB1", "ACM0", "S0", "S1", "1"]) put(`dev/tty${name}`, (at) => writeFileSync(at, ""));
  const links = { "by-id/ftdi": "USB1", "by-id/gone": "USB7", "by-path/1.1": "USB0", "by-path/1.2": "USB1" };
  for (const [name, to] of Object.entries(links)) put(`dev/serial/${name}`, (at) => symlinkSync(`../../tty${to}`, at));
  for (const [name, text] of Object.entries({
    "ttyS0/type": "4\n",
    "ttyS1/type": "0\n",
    "console/active": "tty0 ttyS0\n",
  }))
    put(`sys/class/tty/${name}`, (at) => writeFileSync(at, text));
  expect(listPorts(root).map(({ path, console }) => path.slice(root.length) + (console ? " console" : ""))).toEqual([
    "/dev/serial/by-id/ftdi",
    "/dev/serial/by-path/1.1",
    "/dev/ttyACM0",
    "/dev/ttyS0 console",
  ]);

  put("dev/ttyUSB5", (at) => symlinkSync("/dev/null", at));
  expect(settleDevice("ttyUSB5", root).note).toContain("may name another adapter");
  put("dev/serial/by-id/tnc", (at) => symlinkSync("../../ttyUSB5", at));
  expect(settleDevice(join(root, "dev/ttyUSB5"), root).path).toBe(join(root, "dev/serial/by-id/tnc"));
});

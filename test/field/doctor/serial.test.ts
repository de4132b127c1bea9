import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, realpathSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { encodeKiss, KISS } from "../../../firmware-bridge/kiss/kiss-framing.js";
import { parseFill } from "../../../protocol/fill.js";
import { encodeFrame } from "../../../protocol/frame.js";
import { BLANK_FRAME } from "../../../src/engine/link/frame-writer.js";
import { Keyring } from "../../../src/engine/membership/keyring.js";
import { bringUp, doctor, FAST_RADIO, MODES, readVerdict, repeat } from "../../rigs/gateways/doctor.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { kissChannel } from "../../rigs/drivers/kiss-relay.js";
import { WILCO } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { onTestFinished, runSideBySide } from "../../rigs/system/side-by-side.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

runSideBySide();

const NOBODY = 65534;
const isRoot = process.getuid!() === 0;

async function serialPair() {
  const net = await createStations(["hq", "alpha"]);
  const { modems } = await kissChannel(2, 0, 1);
  net.hq.links.vhf = { profile: "kiss", device: modems[0]!.device, ...FAST_RADIO };
  net.alpha.links.vhf = { profile: "kiss", device: modems[1]!.device, ...FAST_RADIO };
  return { ...net, device: modems[0]!.device };
}

/** Root may open anything, so under root the command runs as nobody. */
function unprivileged(home: string, ...args: string[]) {
  const child = spawn(process.execPath, [WILCO, ...args, "--home", home], isRoot ? { uid: NOBODY, gid: NOBODY } : {});
  const output = { stdout: "", stderr: "" };
  child.stdout.on("data", (text) => (output.stdout += text));
  child.stderr.on("data", (text) => (output.stderr += text));
  const exited = once(child, "close").then(([code]) => ({ code, ...output }));
  onTestFinished(async () => void (child.kill("SIGKILL"), await exited));
  return exited;
}

describe.concurrent.each(MODES)("on a serial port with %s, doctor names", (mode) => {
  test("a good link, and does not take its own gateway for a rival", async () => {
    const { hq, alpha } = await serialPair();
    await alpha.start();
    await bringUp(hq, mode);
    expect(await doctor(hq)).toMatchObject({ faults: [], codes: ["good"] });
  });

  test("the program that has locked the port", async () => {
    const { hq, alpha } = await serialPair();
    alpha.links.vhf = hq.links.vhf!;
    await bringUp(alpha, "no gateway");
    const rival = alpha.spawn(["link", "monitor", "vhf"]);
    await until(() => rival.output.stdout.includes("vhf is up"));
    await bringUp(hq, mode);
    const { codes, words } = await doctor(hq);
    expect(codes).toEqual(["port_in_use"]);
    expect(words).toContain(`(pid ${rival.child.pid})`);
  });

  test("a program that reads the port without locking it", async () => {
    const { hq, device } = await serialPair();
    const { child, output } = start("sh", ["-c", 'exec 3<"$0"; echo open; exec cat <&3', device]);
    await until(() => output.stdout.includes("open"));
    await bringUp(hq, mode);
    const { codes, words } = await doctor(hq, "--for", "1s");
    expect(codes).toEqual(["port_in_use"]);
    expect(words).toContain(`cat (pid ${child.pid})`);
  });

  test("no permission, for the gateway's user and not for root", async () => {
    const { hq, device } = await serialPair();
    hq.links.vhf = { ...hq.links.vhf, device: realpathSync(device) };
    await bringUp(hq, "no gateway");
    chmodSync(device, isRoot ? 0o660 : 0o060);
    if (isRoot) execFileSync("chown", ["-R", `${NOBODY}:${NOBODY}`, dirname(hq.home)]);
    if (mode === "a gateway") {
      void unprivileged(hq.home, "run");
      await until(() => existsSync(join(hq.home, "wilco.sock")));
    }
    const [user, group] = [
      execFileSync("stat", ["-c", "%U", hq.home], { encoding: "utf8" }).trim(),
      execFileSync("stat", ["-Lc", "%G", device], { encoding: "utf8" }).trim(),
    ];
    for (const { faults, words } of [readVerdict(await unprivileged(hq.home, "doctor", "--json")), await doctor(hq)]) {
      expect(faults).toEqual(["no_permission"]);
      expect(words).toContain(`belongs to the group ${group}`);
      expect(words).toMatch(new RegExp(`sudo usermod -aG \\S+ ${user}`));
    }
  });

  test("the wrong baud", async () => {
    const { hq, alpha } = await createStations(["hq", "alpha"]);
    const device = join(tempDir(), "radio");
    const server = createServer().listen(`${device}.sock`);
    onTestFinished(() => void server.close());
    await once(server, "listening");
    start("socat", [`pty,raw,echo=0,link=${device}`, `unix-connect:${device}.sock`]);
    const [modem] = (await once(server, "connection")) as [Socket];
    modem.on("error", () => undefined).resume();
    await until(() => existsSync(device));
    // A pty carries bytes at any speed, so the modem looks at the setting and garbles them itself.
    const keyring = new Keyring(parseFill(readFileSync(join(alpha.home, "fill"), "utf8")));
    const terminal = realpathSync(device);
    let counter = 0n;
    hq.links.vhf = { profile: "kiss", device, baud: 9600, ...FAST_RADIO };
    await bringUp(hq, mode);
    const speed = () => spawnSync("stty", ["-F", terminal, "speed"], { encoding: "utf8" }).stdout.trim();
    repeat(() => {
      const bytes = encodeKiss(KISS.data, keyring.sealHop(encodeFrame(BLANK_FRAME), counter++));
      modem.write(speed() === "57600" ? bytes : bytes.map((byte) => (byte << 1) | 1));
    });
    const { codes, words } = await doctor(hq);
    expect(codes).toEqual(["no_frames"]);
    expect(words).toContain(mode === "a gateway" ? "baud (now 9600)" : "wilco link set vhf baud=57600");
  });
});

test.runIf(isRoot)("a user who may not open the gateway's socket is told whom to be", async () => {
  const { hq } = await serialPair();
  await hq.start();
  for (const folder of [dirname(hq.home), hq.home]) chmodSync(folder, 0o755);
  const { faults, words } = readVerdict(await unprivileged(hq.home, "doctor", "--json"));
  expect(faults).toContain("socket_denied");
  expect(words).toContain("sudo -u root wilco doctor");
});

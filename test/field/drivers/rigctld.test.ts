import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { doctor, tcpWire } from "../../rigs/gateways/doctor.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { freeTcpPorts } from "../../rigs/system/ports.js";
import { start } from "../../rigs/system/processes.js";
import { eventually, until } from "../../rigs/system/waiting.js";

/** Hamlib's own dummy radio. */
async function dummyRadio(...flags: string[]) {
  const [port] = (await freeTcpPorts(1)) as [number];
  const { child } = start("rigctld", ["-m", "1", "-P", "RIG", "-T", "127.0.0.1", "-t", `${port}`, ...flags]);
  async function ask(command: string) {
    const socket = connect(port, "127.0.0.1");
    socket.write(`${command}${flags.includes("--vfo") ? " currVFO" : ""}\n`);
    const [answer] = await once(socket, "data").finally(() => socket.destroy());
    return String(answer).trim();
  }
  await eventually(() => ask("t"));
  const keyed = (ptt: boolean) => until(async () => (await ask("t")) === String(Number(ptt)));
  return { child, ask, keyed, address: `127.0.0.1:${port}` };
}

async function pair(settings: object, ...flags: string[]) {
  const [{ hq, alpha }, [near, far], radio] = await Promise.all([
    createStations(["hq", "alpha"]),
    tcpWire(),
    dummyRadio(...flags),
  ]);
  const rig = { address: radio.address, frequencyHz: 7_100_000, mode: "pktusb", passbandHz: 2700 };
  hq.links.hf = { profile: "transparent", tcp: near.tcp, bitRate: 9600, keyUpMs: 0, rig, ...settings };
  alpha.links.hf = { profile: "transparent", tcp: far.tcp, bitRate: 9600, keyUpMs: 100 };
  return { hq, alpha, near, radio };
}

/** A burst lasts a minute, so its own end is never what unkeys the radio. */
async function inMidBurst(...flags: string[]) {
  const { hq, near, radio } = await pair({ tailMs: 60_000 }, ...flags);
  await hq.start();
  await (await hq.connect({ reconnectForMs: 0 })).send({ to: "alpha", topic: "t", body: "hello", precedence: "flash" });
  await until(() => near.bytesWritten > 0);
  expect(await radio.ask("t")).toBe("1");
  const gateway = hq.pid;
  const guard = Number(readFileSync(`/proc/${gateway}/task/${gateway}/children`, "utf8"));
  expect(guard).toBeGreaterThan(1);
  return { hq, radio, guard };
}

const hasEnded = (pid: number) => {
  try {
    return / Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return true;
  }
};

test("a message passes through a radio that rigctld tunes and keys, and EMCON leaves it unkeyed", async () => {
  const { hq, alpha, radio } = await pair({});
  await Promise.all([hq.start(), alpha.start()]);
  await (await hq.connect()).send({ to: "alpha", topic: "t", body: "hello" });
  for await (const message of (await alpha.connect()).consume("t")) {
    await message.pass();
    break;
  }
  expect((await doctor(hq)).codes).toEqual(["good"]);
  expect((await hq.wilco(["emcon", "on"])).code).toBe(0);
  expect([await radio.ask("t"), await radio.ask("f"), await radio.ask("m")]).toEqual(["0", "7100000", "PKTUSB\n2700"]);

  await hq.killAndRestart();
  const client = await hq.connect();
  await until(async () => (await client.info()).links[0]!.up);
  radio.child.kill();
  await until(async () => (await client.info()).links[0]!.fault === "absent");
  expect((await doctor(hq)).faults).toEqual(["rig_control"]);
});

test.each([[[]], [["--vfo"]]])("a gateway that is killed in mid-burst leaves the radio unkeyed %j", async (flags) => {
  const { hq, radio, guard } = await inMidBurst(...flags);
  // systemd sends this to what is left of a service.
  process.kill(guard, "SIGTERM");
  await hq.stop("SIGKILL");
  await radio.keyed(false);
  await until(() => hasEnded(guard));
});

test("a gateway that is stopped in mid-burst has unkeyed the radio when it ends", async () => {
  const { hq, radio } = await inMidBurst();
  expect((await hq.stop()).code).toBe(0);
  expect(await radio.ask("t")).toBe("0");
});

test("a gateway whose guard is killed in mid-burst unkeys the radio", async () => {
  const { radio, guard } = await inMidBurst();
  process.kill(guard, "SIGKILL");
  await radio.keyed(false);
});

test.each(["link remove hf", "zeroize --yes"])("%s in mid-burst leaves the radio unkeyed", async (command) => {
  const { hq, radio, guard } = await inMidBurst();
  expect(await hq.wilco(command.split(" "))).toMatchObject({ code: 0 });
  await until(() => hasEnded(guard));
  expect(await radio.ask("t")).toBe("0");
});

test("a gateway that hangs in mid-burst leaves the radio unkeyed", async () => {
  const { hq, radio } = await inMidBurst();
  hq.signal("SIGSTOP");
  await radio.keyed(false);
});

test("if the guard is killed too, rigctld leaves the radio keyed, and the next start unkeys it", async () => {
  const { hq, radio, guard } = await inMidBurst();
  hq.signal("SIGSTOP");
  process.kill(guard, "SIGKILL");
  await hq.stop("SIGKILL");
  await until(() => hasEnded(guard));
  expect(await radio.ask("t")).toBe("1");
  hq.links.hf = { ...hq.links.hf, tcp: `127.0.0.1:${(await freeTcpPorts(1))[0]}` };
  await hq.start();
  await radio.keyed(false);
});

test("EMCON names the link while a rigctld that hangs has not confirmed the unkeying", async () => {
  const { hq, near, radio } = await pair({ tailMs: 5000 });
  await hq.start();
  const client = await hq.connect({ admin: true });
  const before = near.bytesWritten;
  void client.send({ to: "alpha", topic: "t", body: "hello", precedence: "flash" });
  await until(() => near.bytesWritten > before);
  radio.child.kill("SIGSTOP");
  const reason = expect.stringContaining("has not confirmed that its radio is unkeyed");
  expect(await client.emcon({ on: true })).toEqual({ silent: [], notSilent: [{ link: "hf", reason }] });
  radio.child.kill("SIGCONT");
  await until(async () => !(await client.info()).notSilent);
  expect(await radio.ask("t")).toBe("0");
});

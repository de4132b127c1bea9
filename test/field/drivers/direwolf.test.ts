import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { Client } from "../../../src/client/index.js";
import { createStations, type Station } from "../../rigs/gateways/gateways.js";
import { WILCO } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { until } from "../../rigs/system/waiting.js";
import { direWolves, type DireWolf } from "./direwolf-rig.js";

const permitted = spawnSync("unshare", ["-rn", "ip", "link", "set", "lo", "up"]).status === 0;

/** Resolves once the recipient's application has had each body, once and in order, and the sender has each pass. */
async function carry(from: Client, to: Client, recipient: string, bodies: Buffer[]) {
  const sent = await Promise.all(bodies.map((body) => from.send({ to: recipient, topic: "t", body })));
  const received: unknown[] = [];
  for await (const message of to.consume("t")) {
    received.push(message.body);
    await message.pass();
    if (received.length === bodies.length) break;
  }
  expect(received).toEqual(bodies);
  for (const { id } of sent) expect((await from.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
}

/** Dire Wolf must have dropped the marker unsent, and must stay unkeyed once silence is confirmed. */
async function silenceInMidBurst(client: Client, station: Station, modem: DireWolf) {
  await client.send({ to: "alpha", topic: "t", body: randomBytes(1000) });
  await until(() => modem.keyed);
  await station.output(["emcon", "on"]);
  const { airMs } = modem;
  await sleep(2000);
  expect(modem.airMs).toBe(airMs);
  expect(modem.log).toContain("Text-to-speech script has not been configured");
  expect(modem.log).not.toContain(">SPEECH");
}

/** Gives each station a Dire Wolf on one channel, and starts them all in a network namespace with only loopback. */
async function startOverTcp(stations: Station[]) {
  const holder = start("unshare", ["-rn", "sh", "-c", "ip link set lo up && echo ready && exec sleep 600"]);
  await until(() => holder.output.stdout);
  const inside = ["--target", String(holder.child.pid), "--user", "--net", "--preserve-credentials"];
  const { modems } = await direWolves(stations.length, { namespace: ["nsenter", ...inside] });
  for (const [at, station] of stations.entries()) {
    station.links.vhf = { profile: "direwolf", ...modems[at]!.attachment };
    station.writeConfig();
    start("nsenter", [...inside, process.execPath, WILCO, "run", "--home", station.home]);
  }
  await until(() => stations.every(({ home }) => existsSync(join(home, "wilco.sock"))));
  return modems;
}

/** A gateway's counters at a moment when its modem has sent all that it was given. */
async function countersAtRest(client: Client, modem: DireWolf) {
  for (;;) {
    const { framesSent } = modem;
    // Dire Wolf prints a frame a moment before its sound is heard.
    await sleep(200);
    const { counters } = (await client.info()).links[0]!;
    if (counters.framesSent === framesSent && !modem.keyed) return counters;
  }
}

test("certified messages cross two Dire Wolf modems in AX.25 frames, through noise and a fade", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const channel = await direWolves(2, { snrDb: 0 });
  const [near, far] = channel.modems as [DireWolf, DireWolf];
  hq.links.vhf = {
    profile: "direwolf",
    ...near.attachment,
    ax25: true,
    callSign: "N0CALL-1",
    dutyCycle: { percent: 100 },
  };
  alpha.links.vhf = { profile: "direwolf", ...far.attachment, ax25: true, callSign: "N0CALL-2" };
  await Promise.all([hq.start(), alpha.start()]);
  const [from, to] = [await hq.connect(), await alpha.connect()];

  async function fade() {
    await until(async () => (await to.info()).links[0]!.counters.bytesReceived > 200);
    const untilMs = near.airMs + 1500;
    channel.snrDb = -10;
    await until(() => near.airMs > untilMs);
    channel.snrDb = 0;
  }
  const bodies = [randomBytes(700), Buffer.alloc(40, 0xc0), randomBytes(200)];
  await Promise.all([carry(from, to, "alpha", bodies), fade()]);

  expect(far.framesHeard).toBeLessThan(near.framesSent);
  expect(far.log).toMatch(/^\[0\S*\] N0CALL-1>WILCO:/m);
  expect(near.log).toMatch(/^\[0\S*\] N0CALL-2>WILCO:/m);
  expect(near.log + far.log).not.toContain("Not AX.25");
  const [sender, receiver] = [(await from.info()).links[0]!, (await to.info()).links[0]!];
  expect(near.airMs).toBeLessThanOrEqual(3_600_000 - sender.airtimeLeftMs!);
  expect(sender.counters.repairsSent).toBeGreaterThan(0);
  expect(receiver).toMatchObject({ counters: { damaged: 0, foreign: 0 }, device: { bytesUnframed: 0 } });

  await silenceInMidBurst(from, hq, near);
});

test("over TCP with no header, a gateway finds its Dire Wolf again after the modem is killed", async ({ skip }) => {
  skip(!permitted, "this user may not make network namespaces, or iproute2 is missing");
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const modems = (await startOverTcp([hq, alpha])) as [DireWolf, DireWolf];
  const [from, to] = [await hq.connect(), await alpha.connect()];
  const link = async () => (await to.info()).links[0]!;

  async function restartFarModem() {
    await until(async () => (await link()).counters.bytesReceived > 200);
    await modems[1].kill();
    await until(async () => (await link()).fault === "absent");
    await modems[1].start();
  }
  await Promise.all([carry(from, to, "alpha", [randomBytes(500)]), restartFarModem()]);
  expect(modems[1].log.split("Dire Wolf version")[2]).toContain("KISS protocol set TXDELAY = 30 ");
  await silenceInMidBurst(from, hq, modems[0]);
});

test("three gateways on three Dire Wolf modems carry positions and chat, and reckon their airtime truly", async ({
  skip,
  onTestFinished,
}) => {
  skip(!permitted, "this user may not make network namespaces, or iproute2 is missing");
  const names = ["hq", "alpha", "bravo"];
  const stations = Object.values(await createStations(names));
  const modems = await startOverTcp(stations);
  const clients = await Promise.all(stations.map((station) => station.connect()));

  let step = 0;
  const report = (client: Client, at: number) =>
    client.emit({ source: "gps", type: "position", body: [51 + at, step], replaces: "position" });
  await Promise.all(clients.map(report));
  const moving = setInterval(() => void report(clients[++step % 3]!, step % 3), 5000);
  onTestFinished(() => clearInterval(moving));

  const lines = names.map((name) => [`${name}: radio check`, `${name}: moving to the bridge`]);
  const read = names.map(() => [] as string[]);
  const talk = clients.map(async (client, at) => {
    const to = names.toSpliced(at, 1);
    for (const body of lines[at]!) {
      const { id } = await client.send({ to, topic: "chat", body });
      expect((await client.settled(id)).recipients).toMatchObject([{ status: "pass" }, { status: "pass" }]);
    }
  });
  const listen = clients.map(async (client, at) => {
    for await (const message of client.consume("chat")) {
      read[at]!.push(message.body as string);
      await message.pass();
      if (read[at]!.length === 4) break;
    }
  });
  await Promise.all([...talk, ...listen]);
  for (const [at, heard] of read.entries()) expect(heard.toSorted()).toEqual(lines.toSpliced(at, 1).flat().sort());
  // Only a long burst shows whether the modem keys up once for it.
  await carry(clients[0]!, clients[1]!, "alpha", [randomBytes(1500)]);

  clearInterval(moving);
  step = 1000;
  await Promise.all(clients.map(report));
  for (const client of clients) {
    const latest = async () =>
      (await client.picture({ types: ["position"] })).values.map(({ body }) => body as number[]);
    await until(async () => (await latest()).filter(([, at]) => at === step).length === 3);
  }

  for (const [at, modem] of modems.entries()) {
    const { airtimeMs } = await countersAtRest(clients[at]!, modem);
    expect(airtimeMs).toBeGreaterThan(0.97 * modem.airMs);
    // The reckoning can be over by a key-up and a tail for each frame that did not need them.
    expect(airtimeMs).toBeLessThan(1.03 * modem.airMs + 400 * (modem.framesSent - modem.keyUps));
  }
});

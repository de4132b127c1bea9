import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Client } from "../../../src/client/index.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { WILCO } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { until } from "../../rigs/system/waiting.js";
import { direWolfPair } from "./direwolf-rig.js";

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

test("certified messages cross two Dire Wolf modems in AX.25 frames, through noise and a fade", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const channel = await direWolfPair({ snrDb: 0 });
  const [near, far] = channel.modems;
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
});

test("over TCP with no header, a gateway finds its Dire Wolf again after the modem is killed", async ({ skip }) => {
  skip(!permitted, "this user may not make network namespaces, or iproute2 is missing");
  const holder = start("unshare", ["-rn", "sh", "-c", "ip link set lo up && echo ready && exec sleep 600"]);
  await until(() => holder.output.stdout);
  const inside = ["--target", String(holder.child.pid), "--user", "--net", "--preserve-credentials"];
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const { modems } = await direWolfPair({ namespace: ["nsenter", ...inside] });
  for (const [at, { home }] of [hq, alpha].entries()) {
    const links = { vhf: { profile: "direwolf", ...modems[at]!.attachment } };
    writeFileSync(join(home, "wilco.yaml"), JSON.stringify({ links }));
    start("nsenter", [...inside, process.execPath, WILCO, "run", "--home", home]);
  }
  await until(() => [hq, alpha].every(({ home }) => existsSync(join(home, "wilco.sock"))));
  const [from, to] = [await hq.connect(), await alpha.connect()];
  const link = async () => (await to.info()).links[0]!;

  async function restartFarModem() {
    await until(async () => (await link()).counters.bytesReceived > 200);
    await modems[1].kill();
    await until(async () => (await link()).fault === "absent");
    await modems[1].start();
  }
  await Promise.all([carry(from, to, "alpha", [randomBytes(500)]), restartFarModem()]);
  expect(modems[1].log.match(/KISS protocol set TXDELAY = 30 /g)).toHaveLength(2);
});

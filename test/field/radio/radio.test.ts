import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { carryThroughKills } from "../../rigs/gateways/kill-story.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { kissChannel } from "../../rigs/drivers/kiss-relay.js";
import { WILCO } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

async function onRadio(loss: number) {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const channel = await kissChannel(2, loss, 41);
  [hq, alpha].forEach((station, index) => {
    const { device } = channel.modems[index]!;
    station.links.vhf = { profile: "kiss", device, baud: 115200, bitRate: 19200, keyUpMs: 20, mtu: 250 };
  });
  await Promise.all([hq.start(), alpha.start()]);
  return { hq, alpha, channel };
}

test("through serial ports at 20% loss, with both gateways killed, every message passes once and in order", async () => {
  const { hq, alpha, channel } = await onRadio(0.2);
  await carryThroughKills(hq, alpha, 200);
  expect(channel.framesLost).toBeGreaterThan(0);
});

test("under EMCON a station writes no byte, even after SIGKILL, and settles up when the silence ends", async () => {
  const { hq, alpha, channel } = await onRadio(0.1);
  const [from, to] = [await hq.connect(), await alpha.connect()];
  const modem = channel.modems[1]!;
  expect((await alpha.wilco(["emcon", "on"])).code).toBe(0);
  const writtenBefore = modem.bytesWritten;
  const own = await to.send({ to: "hq", topic: "t", body: "waits for the silence to end", precedence: "flash" });
  await alpha.killAndRestart();

  const body = randomBytes(3000);
  const { id } = await from.send({ to: "alpha", topic: "t", body });
  for await (const message of to.consume("t")) {
    expect(message.body).toEqual(body);
    await message.pass();
    break;
  }
  await alpha.killAndRestart();
  await expect(from.ping("alpha", { timeoutMs: 2000 })).rejects.toMatchObject({ code: "no_answer" });
  expect(modem.bytesWritten).toBe(writtenBefore);
  expect((await from.status(id)).recipients).toMatchObject([{ status: "pending" }]);

  hq.spawn(["receive", "--topic", "t"]);
  expect((await alpha.wilco(["emcon", "off"])).code).toBe(0);
  expect((await from.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
  expect((await to.settled(own.id)).recipients).toMatchObject([{ status: "pass" }]);
});

test("on a terminal, send --wait draws a progress bar", async () => {
  const { hq, alpha } = await onRadio(0);
  const cwd = tempDir();
  writeFileSync(join(cwd, "map"), randomBytes(12_000));
  writeFileSync(join(cwd, "send.sh"), '"$NODE" "$WILCO" send alpha --file map --wait');
  alpha.spawn(["receive"]);
  const env = { NODE: process.execPath, WILCO, WILCO_HOME: hq.home };
  const { stdout } = await start("socat", ["-u", "exec:sh send.sh,pty,stderr", "-"], { cwd, env }).exited;
  expect(stdout).toMatch(/\[#+\.+\] alpha \d+%, about [^]* was passed by alpha\./);
});

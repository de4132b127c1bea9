import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Client, WilcoError } from "../../../src/client/index.js";
import { createStations, joinByUdp, Station } from "../../rigs/gateways/gateways.js";
import { WILCO } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

const MOUNT = 'mount -t tmpfs -o size=16m card "$0"';
const permitted = spawnSync("unshare", ["-rm", "sh", "-c", MOUNT, "/mnt"]).status === 0;

/** The station with its home on a small disk, which only its own mount namespace has. */
async function onSmallDisk(original: Station) {
  const card = tempDir();
  const holder = start("unshare", ["-rm", "sh", "-ec", `${MOUNT}; echo ready; exec sleep 600`, card]);
  await until(() => holder.output.stdout);
  const pid = String(holder.child.pid);
  const station = new Station(original.name, `/proc/${pid}/root${card}`);
  cpSync(join(original.home, "fill"), join(station.home, "fill"));
  const inside = ["--target", pid, "--user", "--mount", "--preserve-credentials"];
  station.spawn = (args) => start("nsenter", [...inside, process.execPath, WILCO, ...args, "--home", card]);
  const junk = join(station.home, "junk");
  return {
    station,
    fill: () => expect(() => writeFileSync(junk, Buffer.alloc(17 * 1024 * 1024))).toThrow(/ENOSPC/),
    free: () => rmSync(junk),
  };
}

function consume(client: Client): string[] {
  const ids: string[] = [];
  void (async () => {
    for await (const message of client.consume("maps")) {
      ids.push(message.id);
      await message.pass();
    }
  })();
  return ids;
}

test.skipIf(!permitted)(
  "a disk that fills refuses work and loses none, and the gateway goes on by itself once there is room",
  async () => {
    const net = await createStations(["hq", "alpha"]);
    const { station: hq, fill, free } = await onSmallDisk(net.hq);
    await joinByUdp([hq, net.alpha]);
    await Promise.all([hq.start(), net.alpha.start()]);
    const [atHq, atAlpha] = [await hq.connect(), await net.alpha.connect()];
    const send = async (from: Client, to: string) =>
      (await from.send({ to, topic: "maps", body: randomBytes(40_000) })).id;
    const [outward, inward] = [[await send(atHq, "alpha")], [await send(atAlpha, "hq")]];
    const [seenAtAlpha, seenAtHq] = [consume(atAlpha), consume(atHq)];

    fill();
    for (let n = 0; n < 20; n++) inward.push(await send(atAlpha, "hq"));
    let refusal: WilcoError | undefined;
    while (!refusal)
      await send(atHq, "alpha").then(
        (id) => outward.push(id),
        (error) => (refusal = error),
      );
    expect(refusal.code).toMatch(/^store_(full|failed)$/);
    await until(() => /could not be saved/.test(hq.log));

    free();
    await until(() =>
      send(atHq, "alpha").then(
        (id) => outward.push(id),
        () => false,
      ),
    );
    for (const id of outward) expect((await atHq.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
    for (const id of inward) expect((await atAlpha.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
    expect([seenAtAlpha, seenAtHq]).toEqual([outward, inward]);
    expect((await atHq.info()).store.damage).toBeUndefined();
    expect(hq.log.match(/gateway is ready/g)).toHaveLength(1);
  },
);

test.skipIf(!permitted)("a gateway that is killed on a full disk starts again, and has what it accepted", async () => {
  const { station: hq, fill, free } = await onSmallDisk((await createStations(["hq"])).hq);
  await hq.start();
  const client = await hq.connect();
  const { id } = await client.send({ to: "hq", topic: "maps", body: "kept" });
  fill();
  await hq.stop("SIGKILL");
  const { child, output } = hq.spawn(["run"]);
  await until(() => child.exitCode !== null || /gateway is ready/.test(output.stdout + output.stderr));
  expect(child.exitCode, output.stderr).toBeNull();
  free();
  consume(client);
  expect((await client.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
});

import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createStations, type Station } from "../../rigs/gateways/gateways.js";
import { WILCO } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { until } from "../../rigs/system/waiting.js";

const permitted =
  spawnSync("unshare", ["-rn", "ip", "link", "add", "left", "type", "veth", "peer", "name", "right"]).status === 0;

/** Two network namespaces, each with an `eth0` on one virtual cable. Returns a process id in each. */
async function cable(): Promise<string[]> {
  const hold = ["sh", "-c", "echo ready; exec sleep 600"];
  const left = start("unshare", ["-rn", ...hold]);
  await until(() => left.output.stdout);
  const right = start("nsenter", [...inside(String(left.child.pid)), "unshare", "-n", ...hold]);
  await until(() => right.output.stdout);
  const ends = [left, right].map(({ child }) => String(child.pid));
  await shell(ends[0]!, `ip link add eth0 type veth peer name eth0 netns ${ends[1]}`);
  for (const [at, end] of ends.entries()) {
    await shell(end, `ip addr add 192.0.2.${at + 1}/24 dev eth0; ip link set eth0 up; ip link set lo up`);
  }
  return ends;
}

const inside = (pid: string) => ["--target", pid, "--user", "--net", "--preserve-credentials"];

async function shell(pid: string, line: string): Promise<string> {
  const { code, stdout, stderr } = await start("nsenter", [...inside(pid), "sh", "-ec", line]).exited;
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

async function runInside(pid: string, station: Station, lan: object): Promise<void> {
  writeFileSync(join(station.home, "wilco.yaml"), JSON.stringify({ links: { lan: { profile: "udp", ...lan } } }));
  start("nsenter", [...inside(pid), process.execPath, WILCO, "run", "--home", station.home]);
  await until(() => existsSync(join(station.home, "wilco.sock")));
}

const NO_NAMESPACES = "this user may not make network namespaces, or iproute2 is missing";

test.for([
  { multicast: "239.255.47.1:4747", listens: ["192.0.2.1:4700", "192.0.2.2:4700", "192.0.2.2:4701"] },
  { multicast: "[ff02::4747%eth0]:4747", listens: ["[::]:4700", "[::]:4700", undefined] },
])("stations with no peers find each other on $multicast", async ({ multicast, listens }, { skip }) => {
  skip(!permitted, NO_NAMESPACES);
  const [left, right] = await cable();
  const { hq, alpha, bravo } = await createStations(["hq", "alpha", "bravo"]);
  await Promise.all(
    [hq, alpha, bravo].map((station, at) =>
      runInside(at ? right! : left!, station, { multicast, listen: listens[at] }),
    ),
  );
  for (const station of [hq, alpha, bravo]) {
    const client = await station.connect();
    await until(async () => (await client.info()).neighbours.filter(({ answering }) => answering).length === 2);
    // Its own datagrams would be counted here.
    expect((await client.info()).links[0]!.counters).toMatchObject({ foreign: 0, damaged: 0 });
  }
  alpha.spawn(["receive"]);
  expect(await hq.output(["send", "alpha", "--text", "Found you", "--wait"])).toContain("passed by alpha");
});

test("a silent link does not join its group, and one that cannot join says why", async ({ skip }) => {
  skip(!permitted, NO_NAMESPACES);
  const [left] = await cable();
  const { hq } = await createStations(["hq"]);
  await hq.start();
  await hq.output(["emcon", "on"]);
  await hq.stop();
  await runInside(left!, hq, { multicast: "239.255.47.1:4747" });
  const client = await hq.connect();
  const link = async () => (await client.info()).links[0]!;
  await until(async () => (await link()).up);
  await hq.output(["emcon", "off"]);
  await until(async () => !(await link()).up);
  expect((await link()).reason).toContain("Put that network's own address in listen");
  await shell(left!, "ip route add default dev eth0");
  await until(async () => (await link()).up);
  expect(await shell(left!, "ip maddr show eth0")).toContain("239.255.47.1");
});

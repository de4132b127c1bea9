import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { FakeMeshCore } from "../../rigs/drivers/fake-meshcore.js";
import { FakeRNode } from "../../rigs/drivers/fake-rnode.js";
import { FakeSisServer, serve } from "../../rigs/drivers/fake-sis-server.js";
import { plugIn } from "../../rigs/drivers/plug-in.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

interface Device {
  link: object;
  appear(): Promise<unknown>;
  vanish(): Promise<unknown>;
  /** It forgets its set-up, and the connection stays open. */
  restart(): void;
  /** Frames that it was given and could not take. */
  refused(): number;
}

function rnodes(): Device[] {
  const air: FakeRNode[] = [];
  return [1, 2].map(() => {
    const [radio, device] = [new FakeRNode(air), join(tempDir(), "rnode")];
    let unplug: () => Promise<void>;
    return {
      link: { profile: "rnode", device, frequencyHz: 433_500_000, bandwidthHz: 500_000, spreadingFactor: 7, mtu: 507 },
      appear: async () => (unplug = await plugIn(radio, device)),
      vanish: () => unplug(),
      restart: () => radio.restart(),
      refused: () => radio.overflowed,
    };
  });
}

function meshCores(): Device[] {
  const air: FakeMeshCore[] = [];
  return [1, 2].map(() => {
    const [radio, device] = [new FakeMeshCore(air), join(tempDir(), "meshcore")];
    let unplug: () => Promise<void>;
    return {
      link: { profile: "meshcore", device, frequencyHz: 433_500_000, bandwidthHz: 250_000, spreadingFactor: 7 },
      appear: async () => (unplug = await plugIn(radio, device)),
      vanish: () => unplug(),
      restart: () => radio.restart(),
      refused: () => radio.refused,
    };
  });
}

function sisServers(): Promise<Device[]> {
  const subnet: FakeSisServer[] = [];
  const fast = { bitRate: 19_200, accessMs: 20, keyUpMs: 20, tailMs: 0, blockMs: 0 };
  return Promise.all(
    [1, 2].map(async (node) => {
      const fake = Object.assign(new FakeSisServer(node, subnet), { mtu: 300, rockwell: node === 2 });
      const { tcp, start, stop } = await serve(fake);
      await stop();
      return {
        link: { profile: "stanag5066", tcp, ...fast },
        appear: start,
        vanish: stop,
        restart: () => fake.unbind(1),
        refused: () => fake.violations,
      };
    }),
  );
}

/** In hundredths of a second. */
function cpuTicks(pid: number) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ").slice(11);
  return Number(user) + Number(system);
}

test.each([
  ["RNodes on ptys", rnodes],
  ["MeshCore modems on ptys", meshCores],
  ["STANAG 5066 servers", sisServers],
])("a message passes through fake %s that are absent at start, vanish in mid-transfer and restart", async (_, make) => {
  const [near, far] = (await make()) as [Device, Device];
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  writeFileSync(join(hq.home, "wilco.yaml"), JSON.stringify({ links: { radio: near.link } }));
  const pid = hq.spawn(["run"]).child.pid!;
  alpha.links.radio = far.link;
  await Promise.all([alpha.start(), until(() => existsSync(join(hq.home, "wilco.sock")))]);
  const [from, to] = [await hq.connect(), await alpha.connect()];
  const link = async (client = to) => (await client.info()).links[0]!;
  const moreArrives = async () => {
    const before = (await link()).counters.bytesReceived;
    await until(async () => (await link()).counters.bytesReceived > before + 1000);
  };

  await until(async () => (await link(from)).fault === "absent");
  const body = randomBytes(12_000);
  const { id } = await from.send({ to: "alpha", topic: "t", body });
  await Promise.all([near.appear(), far.appear()]);
  await moreArrives();

  await near.vanish();
  await until(async () => (await link(from)).fault === "absent");
  const ticksBefore = cpuTicks(pid);
  await sleep(2000);
  // A spin would take most of 200. A busy machine can only make this smaller.
  expect(cpuTicks(pid) - ticksBefore).toBeLessThan(50);
  await near.appear();
  await moreArrives();

  far.restart();
  await until(async () => !(await link()).up);
  for await (const message of to.consume("t")) {
    expect(message.body).toEqual(body);
    await message.pass();
    break;
  }
  expect((await from.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
  expect(near.refused()).toBe(0);
  expect((await link()).counters).toMatchObject({ damaged: 0, foreign: 0 });
});

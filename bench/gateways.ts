import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { connect, type Client } from "../dist/src/client/index.js";

export const WILCO = fileURLToPath(new URL("../dist/src/cli/main.js", import.meta.url));

async function freeAddress(): Promise<string> {
  const socket = createSocket("udp4").bind(0, "127.0.0.1");
  await once(socket, "listening");
  const { port } = socket.address();
  await once(socket.close(), "close");
  return `127.0.0.1:${port}`;
}

async function connectWhenReady(home: string, gateway: ChildProcess): Promise<Client> {
  for (; gateway.exitCode === null; await sleep(50)) {
    const client = await connect({ home, reconnectForMs: 0 }).catch(() => undefined);
    if (client) return client;
  }
  throw new Error(`The gateway in ${home} did not start.`);
}

/** Runs `work` with a client for each of two real gateways, hq and unit, joined by UDP on loopback. */
export async function withGateways<T>(work: (hq: Client, unit: Client, homes: string[]) => Promise<T>): Promise<T> {
  const dir = mkdtempSync(join(tmpdir(), "wilco-bench-"));
  const homes = [join(dir, "hq"), join(dir, "unit")];
  const addresses = [await freeAddress(), await freeAddress()];
  execFileSync(process.execPath, [WILCO, "net", "create", dir, "--stations", "hq,unit"]);
  const gateways = homes.map((home, at) => {
    const lan = { profile: "udp", listen: addresses[at], peers: [addresses[1 - at]] };
    writeFileSync(join(home, "wilco.yaml"), JSON.stringify({ links: { lan }, log: { level: "warn" } }));
    // Flags such as --cpu-prof reach the gateways this way.
    const flags = process.env.BENCH_NODE_FLAGS?.split(" ") ?? [];
    return spawn(process.execPath, [...flags, WILCO, "run", "--home", home], {
      stdio: ["ignore", "ignore", "inherit"],
    });
  });
  const exits = gateways.map((gateway) => once(gateway, "exit"));
  try {
    const clients = await Promise.all(homes.map((home, at) => connectWhenReady(home, gateways[at]!)));
    return await work(clients[0]!, clients[1]!, homes).finally(() =>
      Promise.all(clients.map((client) => client.close())),
    );
  } finally {
    for (const gateway of gateways) gateway.kill();
    await Promise.all(exits);
    rmSync(dir, { recursive: true, force: true });
  }
}

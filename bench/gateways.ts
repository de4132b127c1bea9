import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { connect, type Client } from "../dist/src/client/index.js";

export const WILCO = fileURLToPath(new URL("../dist/src/cli/main.js", import.meta.url));

const HEAP_PROBE = new URL("heap-probe.js", import.meta.url).href;

async function freeAddress(): Promise<string> {
  const socket = createSocket("udp4").bind(0, "127.0.0.1");
  await once(socket, "listening");
  const { port } = socket.address();
  await once(socket.close(), "close");
  return `127.0.0.1:${port}`;
}

/** A real `wilco run`. */
export class Gateway {
  client!: Client;
  private child: ChildProcess | undefined;

  constructor(
    readonly home: string,
    private readonly env: Record<string, string>,
    private readonly application?: string,
  ) {}

  /** In MB: all that is resident, and the part of it that no file backs. */
  get memory(): { resident: number; anonymous: number } {
    const status = readFileSync(`/proc/${this.child!.pid}/status`, "utf8");
    const read = (name: string): number =>
      Math.round(Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)![1]) * 0.001024);
    return { resident: read("VmRSS"), anonymous: read("RssAnon") };
  }

  /** All its threads' time, user and system. Linux counts it in hundredths of a second. */
  get cpuMs(): number {
    const fields = readFileSync(`/proc/${this.child!.pid}/stat`, "utf8").split(") ")[1]!.split(" ");
    return 10 * (Number(fields[11]) + Number(fields[12]));
  }

  /** In MB: the objects that outlive a collection. */
  async heap(): Promise<number> {
    const file = join(this.home, "heap");
    writeFileSync(file, "");
    this.child!.kill("SIGUSR2");
    while (readFileSync(file, "utf8") === "") await sleep(20);
    return Number(readFileSync(file, "utf8")) / 1e6;
  }

  /** Resolves once it has answered a call. */
  async start(): Promise<void> {
    // Flags such as --cpu-prof reach the gateways this way.
    const flags = process.env.BENCH_NODE_FLAGS?.split(" ") ?? [];
    const child = (this.child = spawn(
      process.execPath,
      [...flags, "--import", HEAP_PROBE, WILCO, "run", "--home", this.home],
      {
        stdio: ["ignore", "ignore", "inherit"],
        env: { ...process.env, ...this.env, HEAP_FILE: join(this.home, "heap") },
      },
    ));
    for (; child.exitCode === null; await sleep(20)) {
      const client = await connect({ home: this.home, application: this.application, reconnectForMs: 0 }).catch(
        () => undefined,
      );
      if (!client) continue;
      this.client = client;
      return void (await client.info());
    }
    throw new Error(`The gateway in ${this.home} did not start.`);
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    await this.client?.close();
    if (this.child?.kill(signal)) await once(this.child, "exit");
  }
}

interface Setting {
  env?: Record<string, string>;
  /** The net's other stations, which never run. */
  absent?: string[];
  /** The link of both gateways, in place of UDP on loopback. */
  link?: Record<string, unknown>;
  relay?: boolean;
  /** The clients act as this application, which has the topic of the same name. */
  application?: string;
}

/** Runs `work` with two gateways on one link. */
export async function withGateways<T>(
  work: (hq: Gateway, unit: Gateway) => Promise<T>,
  { env = {}, absent = ["absent"], link, relay = false, application }: Setting = {},
): Promise<T> {
  const dir = mkdtempSync(join(tmpdir(), "wilco-bench-"));
  const addresses = [await freeAddress(), await freeAddress()];
  execFileSync(process.execPath, [WILCO, "net", "create", dir, "--stations", ["hq", "unit", ...absent].join()]);
  const gateways = ["hq", "unit"].map((name, at) => {
    const lan = link ?? { profile: "udp", listen: addresses[at], peers: [addresses[1 - at]] };
    const applications = application && { [application]: { topics: [application], store: "50%" } };
    const config = { links: { lan }, applications, relay, store: { maxBytes: "4 GiB" }, log: { level: "warn" } };
    writeFileSync(join(dir, name, "wilco.yaml"), JSON.stringify(config));
    return new Gateway(join(dir, name), env, application);
  });
  try {
    await Promise.all(gateways.map((gateway) => gateway.start()));
    return await work(gateways[0]!, gateways[1]!);
  } finally {
    await Promise.all(gateways.map((gateway) => gateway.stop()));
    rmSync(dir, { recursive: true, force: true });
  }
}

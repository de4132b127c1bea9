import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { connect, type Client, type ConnectOptions } from "../../../src/client/index.js";
import { WILCO } from "../system/paths.js";
import { freeUdpAddresses } from "../system/ports.js";
import { start, type Exit, type Running, type RunOptions } from "../system/processes.js";
import { onTestFinished } from "../system/side-by-side.js";
import { tempDir } from "../system/temp-dir.js";
import { until } from "../system/waiting.js";

export const startWilco = (args: string[], options?: RunOptions) => start(process.execPath, [WILCO, ...args], options);
export const wilco = (args: string[], options?: RunOptions) => startWilco(args, options).exited;

/** A station whose gateway is a real `wilco run` process. */
export class Station {
  /** Written to wilco.yaml at each start. */
  readonly links: Record<string, object> = {};
  readonly settings: Record<string, unknown> = {};
  private readonly runs: Running[] = [];

  constructor(
    readonly name: string,
    readonly home: string,
  ) {}

  get log(): string {
    return this.runs.map(({ output }) => output.stdout + output.stderr).join("");
  }

  writeConfig(): void {
    writeFileSync(join(this.home, "wilco.yaml"), JSON.stringify({ links: this.links, ...this.settings }, null, 2));
  }

  async start(): Promise<void> {
    this.writeConfig();
    await this.startAsConfigured();
  }

  /** Starts the gateway on the wilco.yaml that the home already has. */
  async startAsConfigured(): Promise<void> {
    const run = this.spawn(["run"]);
    this.runs.push(run);
    await until(async () => {
      if (run.child.exitCode !== null) throw new Error(`${this.name} did not start: ${(await run.exited).stderr}`);
      const client = await connect({ home: this.home }).catch(() => undefined);
      await client?.close();
      return client;
    });
  }

  get exited(): Promise<Exit> {
    return this.runs.at(-1)!.exited;
  }

  /** What a command prints. It must succeed, and warn of nothing. */
  async output(args: string[], input?: string): Promise<string> {
    const { code, stdout, stderr } = await this.wilco(args, { input });
    expect({ code, stderr }, args.join(" ")).toEqual({ code: 0, stderr: "" });
    return stdout.trimEnd();
  }

  get pid(): number {
    return this.runs.at(-1)!.child.pid!;
  }

  signal(signal: NodeJS.Signals): void {
    this.runs.at(-1)!.child.kill(signal);
  }

  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<Exit> {
    const { child, exited } = this.runs.at(-1)!;
    child.kill(signal);
    return exited;
  }

  async killAndRestart(): Promise<void> {
    await this.stop("SIGKILL");
    await this.start();
  }

  async connect(options: ConnectOptions = {}): Promise<Client> {
    const client = await connect({ home: this.home, ...options });
    onTestFinished(() => client.close());
    return client;
  }

  spawn(args: string[], options?: RunOptions): Running {
    return startWilco([...args, "--home", this.home], options);
  }

  wilco(args: string[], options?: RunOptions): Promise<Exit> {
    return this.spawn(args, options).exited;
  }
}

/** Homes with no links, not yet started. */
export async function createStations<const N extends string>(
  names: N[],
  groups: string[] = [],
): Promise<Record<N, Station>> {
  const dir = tempDir();
  const groupFlags = groups.flatMap((group) => ["--group", group]);
  const { code, stderr } = await wilco(["net", "create", dir, "--stations", names.join(","), ...groupFlags]);
  if (code !== 0) throw new Error(stderr);
  return Object.fromEntries(names.map((name) => [name, new Station(name, join(dir, name))])) as Record<N, Station>;
}

/** Joins the stations by a link on UDP loopback. */
export async function joinByUdp(stations: Station[], link = "lan"): Promise<void> {
  const addresses = await freeUdpAddresses(stations.length);
  stations.forEach((station, index) => {
    station.links[link] = { profile: "udp", listen: addresses[index], peers: addresses.toSpliced(index, 1) };
  });
}

/** Running gateways on UDP loopback. */
export async function startNet<const N extends string>(names: N[], groups: string[] = []): Promise<Record<N, Station>> {
  const net = await createStations(names, groups);
  const stations = Object.values<Station>(net);
  await joinByUdp(stations);
  await Promise.all(stations.map((station) => station.start()));
  return net;
}

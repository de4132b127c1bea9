import { spawn, type ChildProcess } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { connect, type Client, type ConnectOptions } from "../../../src/client/index.js";
import { onTestFinished } from "../system/side-by-side.js";

export const ROOT = fileURLToPath(new URL("../../../", import.meta.url));
export const WILCO = join(ROOT, "dist/src/cli/main.js");

export interface Exit {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string | Uint8Array;
  env?: Record<string, string>;
  cwd?: string;
}

export interface Running {
  child: ChildProcess;
  /** Grows as the program prints. */
  output: { stdout: string; stderr: string };
  exited: Promise<Exit>;
}

/** Removed when the test ends. */
export function tempDir(): string {
  const dir = mkdtempSync(join(tmpdir(), "wilco-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** The test's own timeout ends a wait that is hopeless. */
export async function until(holds: () => unknown): Promise<void> {
  let over = false;
  onTestFinished(() => void (over = true));
  while (!(await holds())) {
    if (over) throw new Error("The test ended first.");
    await sleep(10);
  }
}

/** Killed when the test ends, if it is still running. */
export function start(command: string, args: string[], { input, env, cwd }: RunOptions = {}): Running {
  const child = spawn(command, args, { cwd, env: { ...process.env, WILCO_HOME: "", ...env } });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  child.stdin.on("error", () => undefined).end(input);
  const exited = once(child, "close").then(([code]) => ({ code, ...output }));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });
  return { child, output, exited };
}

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

  async start(): Promise<void> {
    writeFileSync(join(this.home, "wilco.yaml"), JSON.stringify({ links: this.links, ...this.settings }, null, 2));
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

export async function freeUdpAddresses(count: number): Promise<string[]> {
  const sockets = Array.from({ length: count }, () => createSocket("udp4").bind(0, "127.0.0.1"));
  await Promise.all(sockets.map((socket) => once(socket, "listening")));
  const addresses = sockets.map((socket) => `127.0.0.1:${socket.address().port}`);
  await Promise.all(sockets.map((socket) => once(socket.close(), "close")));
  return addresses;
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

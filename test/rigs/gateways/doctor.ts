import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { expect } from "vitest";
import type { Finding } from "../../../src/doctor/finding.js";
import type { Exit } from "../system/processes.js";
import { createStations, type Station } from "./gateways.js";
import { onTestFinished } from "../system/side-by-side.js";

export const MODES = ["a gateway", "no gateway"] as const;
export type Mode = (typeof MODES)[number];

export const FAST_RADIO = { bitRate: 100_000, keyUpMs: 0, tailMs: 0 };

export async function bringUp(station: Station, mode: Mode) {
  if (mode === "a gateway") await station.start();
  else station.writeConfig();
}

export function readVerdict({ code, stdout, stderr }: Exit) {
  expect(stdout, stderr).not.toBe("");
  const findings: Finding[] = JSON.parse(stdout).findings;
  const faults = findings.filter(({ level }) => level === "fault").map((each) => each.code);
  expect(code).toBe(faults.length > 0 ? 1 : 0);
  const ofLinks = findings.filter(({ link }) => link);
  return {
    faults,
    codes: ofLinks.map((each) => each.code),
    words: findings.flatMap(({ text, advice }) => [text, ...advice]).join("\n"),
  };
}

/** Also checks that doctor leaves the home as it found it. */
export async function doctor(station: Station, ...flags: string[]) {
  // A running gateway notes what its modems may hold whenever it transmits, as it does for doctor's questions.
  const files = () =>
    readdirSync(station.home).filter((name, _, all) => name !== "emcon.held" || !all.includes("wilco.sock"));
  const before = files();
  const exit = await station.wilco(["doctor", "--json", ...flags]);
  expect(files()).toEqual(before);
  return readVerdict(exit);
}

export interface WireEnd {
  tcp: string;
  bytesWritten: number;
  /** Whether what its station writes reaches the other end. */
  carries: boolean;
  hear(bytes: Uint8Array): void;
}

/** Two modems on TCP, and a channel that passes the bytes of each to the other. */
export async function tcpWire(): Promise<[WireEnd, WireEnd]> {
  const ends: WireEnd[] = [];
  for (const index of [0, 1]) {
    const sockets = new Set<Socket>();
    const server = createServer((socket) => {
      sockets.add(socket.on("error", () => undefined).on("close", () => sockets.delete(socket)));
      socket.on("data", (bytes) => {
        ends[index]!.bytesWritten += bytes.length;
        if (ends[index]!.carries) ends[1 - index]!.hear(bytes);
      });
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const tcp = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    ends.push({ tcp, bytesWritten: 0, carries: true, hear: (bytes) => sockets.forEach((each) => each.write(bytes)) });
  }
  return ends as [WireEnd, WireEnd];
}

export function repeat(act: () => void) {
  const timer = setInterval(act, 100);
  onTestFinished(() => clearInterval(timer));
}

/** Keeps a running station sending on its link, as one with traffic would. */
export async function keepCalling(station: Station, link: string, to: string) {
  const client = await station.connect({ admin: true, reconnectForMs: 0 });
  repeat(() => void client.testLink({ link, to }).catch(() => undefined));
}

export async function radioPair(profiles = ["kiss", "kiss"], farNet?: Station) {
  const net = await createStations(["hq", "alpha"]);
  const [hq, alpha] = [net.hq, farNet ?? net.alpha];
  const [near, far] = await tcpWire();
  hq.links.vhf = { profile: profiles[0], tcp: near.tcp, ...FAST_RADIO };
  alpha.links.vhf = { profile: profiles[1], tcp: far.tcp, ...FAST_RADIO };
  return { hq, alpha, near, far };
}

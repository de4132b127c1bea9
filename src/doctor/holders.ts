import { readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { orUndefined } from "../common/or-undefined.js";
import type { Holder } from "./evidence.js";

const read = (path: string): string => orUndefined(() => readFileSync(path, "utf8")) ?? "";
const list = (path: string): string[] => orUndefined(() => readdirSync(path)) ?? [];
const real = (path: string): string | undefined => orUndefined(() => realpathSync(path));
const filesOf = (pid: number): string[] =>
  list(`/proc/${pid}/fd`).flatMap((fd) => orUndefined(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? []);
const rows = (table: string): string[][] =>
  read(`/proc/net/${table}`)
    .split("\n")
    .map((line) => line.trim().split(/\s+/));

/** Who has what open, as far as /proc shows this user. This process and the station's own gateway are left out. */
export class OpenFiles {
  private readonly processes: { pid: number; files: string[] }[];

  constructor(adminSocket: string) {
    const own = real(adminSocket);
    const gateway = rows("unix")
      .filter((row) => own && row.at(-1)!.endsWith(basename(own)) && real(row.slice(7).join(" ")) === own)
      .map((row) => `socket:[${row[6]}]`);
    this.processes = list("/proc")
      .map(Number)
      .filter((pid) => pid > 0 && pid !== process.pid)
      .map((pid) => ({ pid, files: filesOf(pid) }))
      .filter(({ files }) => !gateway.some((socket) => files.includes(socket)));
  }

  ofDevice(device: string): Holder[] {
    const path = real(device);
    // The program behind a pty is the modem, and keeps our end open too.
    const isModem = (files: string[]): boolean =>
      path!.startsWith("/dev/pts/") && files.some((file) => file.endsWith("/ptmx"));
    return this.holding((files) => path !== undefined && files.includes(path) && !isModem(files));
  }

  ofUdpPort(port: number): Holder[] {
    const sockets = [...rows("udp"), ...rows("udp6")]
      .filter((row) => parseInt(row[1]?.split(":")[1] ?? "", 16) === port)
      .map((row) => `socket:[${row[9]}]`);
    return this.holding((files) => sockets.some((socket) => files.includes(socket)));
  }

  private holding(holds: (files: string[]) => boolean): Holder[] {
    return (
      this.processes
        // A second look, since udev and the like open a port only for a moment.
        .filter(({ pid, files }) => holds(files) && holds(filesOf(pid)))
        .map(({ pid }) => ({ pid, program: read(`/proc/${pid}/comm`).trim() }))
    );
  }
}

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Station } from "../../rigs/gateways/gateways.js";
import { WILCO } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const TRACED = "/^(openat|read|p?write(v|v2|64)?|f(data)?sync|rename(at2?)?)$";

export interface SystemCall {
  name: string;
  /** The descriptor that it used or opened, and that descriptor's file. */
  descriptor: string | undefined;
  path: string | undefined;
  line: string;
}

function parse(line: string): SystemCall {
  const name = /^\d+ +(\w+)/.exec(line)?.[1] ?? "";
  const [, descriptor, path] = (name === "openat" ? /= (\d+)<([^>]*)>/ : /^\d+ +\w+\((\d+)<([^>]*)>/).exec(line) ?? [];
  return { name, descriptor, path, line };
}

/**
 * Runs the station's commands under strace, with syncs made slow so that whatever does not wait for one overtakes it.
 * The function that it returns gives a command's successful calls in the order that they ended, once it has exited.
 */
export function traceCommands(station: Station): (command: string) => SystemCall[] {
  const dir = tempDir();
  station.spawn = (args, options) => {
    const flags = ["-D", "-f", "-y", "-z", "-s", "200", "-o", join(dir, args[0]!), `--trace=${TRACED}`];
    const command = [process.execPath, WILCO, ...args, "--home", station.home];
    return start("strace", [...flags, "--inject=fsync,fdatasync:delay_enter=50ms", ...command], options);
  };
  return (command) => readFileSync(join(dir, command), "utf8").split("\n").map(parse);
}

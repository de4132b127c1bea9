import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { isPassingName, realDevice } from "../../firmware-bridge/link/device-names.js";
import type { SerialPortName } from "../../protocol/api/link-types.js";

const entries = (folder: string): string[] =>
  existsSync(folder)
    ? readdirSync(folder)
        .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
        .map((name) => join(folder, name))
    : [];
const attribute = (file: string): string => (existsSync(file) ? readFileSync(file, "utf8").trim() : "");

/** Each serial port once, by its most stable name. It opens none. */
export function listPorts(root = "/"): SerialPortName[] {
  const about = (name: string, what: string): string => attribute(join(root, "sys/class/tty", name, what));
  // The kernel makes several ttyS whether or not they have hardware. Those without have type 0.
  const isPort = (name: string): boolean =>
    /^tty(USB|ACM|AMA)\d+$/.test(name) || (/^ttyS\d+$/.test(name) && Number(about(name, "type")) > 0);
  const consoles = about("console", "active").split(" ");
  const named = ["by-id", "by-path"].flatMap((kind) => entries(join(root, "dev/serial", kind)));
  return [...named, ...entries(join(root, "dev")).filter((path) => isPort(basename(path)))]
    .filter((path) => existsSync(path))
    .map((path) => ({ path, device: realpathSync(path) }))
    .filter(({ device }, index, all) => all.findIndex((other) => other.device === device) === index)
    .map((port) => ({ ...port, console: consoles.includes(basename(port.device)) }));
}

/** The name to write down for a port that a person named, and what they should know about it. */
export function settleDevice(typed: string, root = "/"): { path: string; note?: string } {
  const path = /^tty\w+$/.test(typed) && !existsSync(typed) ? join(root, "dev", typed) : resolve(typed);
  if (/^com\d+$/i.test(typed)) throw new Error(`${typed} is a Windows name. Here a port is named like /dev/ttyUSB0.`);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isCharacterDevice())
    throw new Error(`${path} is not a serial port. Name one such as /dev/ttyUSB0.`);
  const unstable = isPassingName(path);
  const stable = unstable && listPorts(root).find((port) => port.device === realDevice(path) && port.path !== path);
  if (stable) return { path: stable.path, note: `Using ${stable.path}, which stays the same when ${path} does not.` };
  const notes = [
    !stats && `${path} is not there now. The link comes up when it is.`,
    unstable && `${path} may name another adapter after a restart. Prefer a name under /dev/serial/, once it has one.`,
  ];
  return { path, note: notes.filter(Boolean).join(" ") || undefined };
}

import { Option } from "commander";
import { duration, listenAddress, names } from "../support/arguments.js";
import { GRANT_HELP } from "../support/as-application.js";
import { add, type Declaration } from "../support/declare.js";

const commands = (): Promise<typeof import("./tak-devices.js")> => import("./tak-devices.js");

export function addTak(program: Declaration): void {
  const tak = add(
    program,
    "tak",
    "be a TAK server for ATAK and WinTAK, and carry their events over the net",
    "wilco tak",
    "wilco tak --listen 192.168.1.10:8089 --to coy",
  )
    .option("--listen <address>", "PORT or HOST:PORT, with TLS off loopback (default: 127.0.0.1:8087)", listenAddress)
    .addOption(new Option("--plain", "plain TCP, with no TLS or login, even off loopback").conflicts("tls"))
    .option("--tls", "TLS, even on loopback")
    .option("--to <names>", "the stations or groups that share the picture (default: all)", names)
    .option("--ttl <time>", "how long chat and markers wait for a client (default: 24h)", duration)
    .option("--state <file>", "where to keep contacts and events (default: tak.state in the home)")
    .option("--grant [group]", GRANT_HELP)
    .runs(async () => (await import("./tak.js")).tak);
  add(tak, "enrol <name>", "write the data package with which a device connects", "wilco tak enrol ash")
    .option("--address <address>", "HOST or HOST:PORT for the device to connect to (default: the adapter's)")
    .option("--uid <uid>", "the device's uid (default: the first that it reports)")
    .option("--out <file>", "where to write the package (default: NAME.zip)")
    .runs(async () => (await commands()).enrol);
  add(tak, "devices", "list the enrolled devices", "wilco tak devices").reports(async () => (await commands()).devices);
  add(tak, "revoke <name>", "shut a device out, and end its connection", "wilco tak revoke ash").runs(
    async () => (await commands()).revoke,
  );
}

import { duration, listenAddress, names } from "../support/arguments.js";
import { add, type Declaration } from "../support/declare.js";

export function addTak(program: Declaration): void {
  add(
    program,
    "tak",
    "be a TAK server for ATAK and WinTAK, and carry their events over the net",
    "wilco tak",
    "wilco tak --listen 192.168.1.10:8087 --to coy",
  )
    .option("--listen <address>", "PORT or HOST:PORT, with no TLS or login (default: 127.0.0.1:8087)", listenAddress)
    .option("--to <names>", "the stations or groups that share the picture (default: all)", names)
    .option("--ttl <time>", "how long chat and markers wait for a client (default: 24h)", duration)
    .option("--state <file>", "where to keep contacts and unsent events (default: tak.state in the home)")
    .runs(async () => (await import("./tak.js")).tak);
}

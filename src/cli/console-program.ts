import { Option } from "commander";
import { listenAddress, names } from "./support/arguments.js";
import { add, type Declaration } from "./support/declare.js";

export function addConsole(program: Declaration): void {
  add(
    program,
    "console",
    "serve a web console for a tablet or laptop",
    "wilco console",
    "wilco console --listen 192.168.1.10:4780",
    "wilco console --link",
  )
    .addOption(
      new Option("--listen <address>", "PORT or HOST:PORT, with no TLS")
        .argParser(listenAddress)
        .default({ host: "127.0.0.1", port: 4780 }, "127.0.0.1:4780"),
    )
    .option("--allow-host <names>", "further host names that browsers use for this box, separated by commas", names)
    .option("--link", "print the link with the token, and exit")
    .option("--new-token", "replace the token, which signs every browser out, then do as --link")
    .runs(async () => (await import("./commands/console.js")).runConsole);
}

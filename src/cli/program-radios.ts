import type { Command } from "commander";
import { duration } from "./arguments.js";
import { add, JSON_HELP, lazy } from "./declare.js";

export function addRadios(program: Command): void {
  const link = add(program, "link", "attach, test and watch radios and IP links", "wilco link list");
  addLinkTools(link);
  add(program, "profile", "list, show and check kinds of radio", "wilco profile list");
}

function addLinkTools(link: Command): void {
  add(link, "test <link> [station]", "measure the way to a neighbour, and suggest settings", "wilco link test vhf hq")
    .option("--for <time>", "how long to test, such as 2m (default: 30s on a radio)", duration)
    .option("--json", JSON_HELP)
    .action(lazy(async () => (await import("./radios/link-test.js")).linkTest));
  add(link, "monitor <link>", "show each frame's header, and transmit nothing", "wilco link monitor vhf")
    .option("--for <time>", "stop after this long, such as 30s (default: until Ctrl-C)", duration)
    .option("--json", "print JSON, one frame a line")
    .action(lazy(async () => (await import("./radios/link-monitor.js")).linkMonitor));
}

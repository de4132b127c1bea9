// Loaded before a command that root runs, to do around it what the service's user cannot.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import process from "node:process";

const run = (script) => spawnSync(join(import.meta.dirname, script), { stdio: ["ignore", "ignore", "inherit"] }).status;

// Before the command too: another user's zeroize may be unfinished, and loading a fill forgets it.
run("finish-zeroize");
process.on("exit", () => {
  if (run("finish-zeroize") !== 0) process.exitCode ||= 1;
  // So that the service can use whatever the command has written in its home.
  spawnSync(join(import.meta.dirname, "own-home"));
});

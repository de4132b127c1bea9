// Loaded before a command that root runs, so that the service can use whatever the command writes in its home.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import process from "node:process";

process.on("exit", () => spawnSync(join(import.meta.dirname, "own-home")));

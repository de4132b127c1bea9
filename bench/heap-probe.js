// Loaded into a gateway. At SIGUSR2 it collects its garbage, and writes the bytes that are left to the file HEAP_FILE.
import { writeFileSync } from "node:fs";
import process from "node:process";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

process.on("SIGUSR2", () => {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc(); gc()");
  writeFileSync(process.env.HEAP_FILE, String(process.memoryUsage().heapUsed));
});

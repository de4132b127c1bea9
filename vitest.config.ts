import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { defineConfig } from "vitest/config";

const QUICK = join(import.meta.dirname, "test/quick");

/** A test file needs a process of its own if it replaces a module, or fuzzes, which measures the process's memory. */
const needsOwnProcess = (path: string) => /\bvi\.mock\(|\bfuzz\(/.test(readFileSync(join(QUICK, path), "utf8"));

const isolated = readdirSync(QUICK, { recursive: true, encoding: "utf8" })
  .filter((path) => path.endsWith(".test.ts") && needsOwnProcess(path))
  .map((path) => `test/quick/${path}`);

// The timeouts only end a hung test. Speed is measured in bench/.
const quick = {
  // One worker more than there are cores, because tests that start processes often wait.
  maxWorkers: availableParallelism() + 1,
  testTimeout: 180_000,
  hookTimeout: 60_000,
};
const long = { maxWorkers: Math.max(2, availableParallelism() - 1), sequence: { groupOrder: 1 }, hookTimeout: 300_000 };

export default defineConfig({
  test: {
    projects: [
      // Files that share a process load the product once, and run it already optimised.
      { ...quick, name: "quick", include: ["test/quick/**/*.test.ts"], exclude: isolated, isolate: false },
      { ...quick, name: "quick-isolated", include: isolated },
      { ...long, name: "slow", include: ["test/slow/**/*.test.ts"], testTimeout: 900_000 },
      { ...long, name: "field", include: ["test/field/**/*.test.ts"], testTimeout: 300_000 },
    ].map((test) => ({ test })),
  },
});

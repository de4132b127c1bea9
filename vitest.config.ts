import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// The timeouts only end a hung test. Speed is measured in bench/.
const tier = (name: string, testTimeout: number, hookTimeout: number) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout, hookTimeout },
});

export default defineConfig({
  test: {
    // Most tests that start processes spend their time waiting.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [tier("quick", 180_000, 60_000), tier("slow", 900_000, 60_000), tier("field", 300_000, 300_000)],
  },
});

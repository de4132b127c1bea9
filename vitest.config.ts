import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// The timeouts only end a hung test. Speed is measured in bench/.
export default defineConfig({
  test: {
    // Most tests that start processes spend their time waiting.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      {
        test: {
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: ["test/field/**"],
          testTimeout: 180_000,
          hookTimeout: 60_000,
        },
      },
      { test: { name: "field", include: ["test/field/**/*.test.ts"], testTimeout: 300_000, hookTimeout: 300_000 } },
    ],
  },
});

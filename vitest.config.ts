import { defineConfig } from "vitest/config";

// The timeouts only end a hung test. Speed is measured in bench/.
export default defineConfig({
  test: {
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

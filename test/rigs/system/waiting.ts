import { setTimeout as sleep } from "node:timers/promises";
import { vi } from "vitest";
import { onTestFinished } from "./side-by-side.js";

/** Waits for a true value. The test's own timeout ends a wait that is hopeless. */
export async function until(holds: () => unknown): Promise<void> {
  let over = false;
  onTestFinished(() => void (over = true));
  while (!(await holds())) {
    if (over) throw new Error("The test ended first.");
    await sleep(10);
  }
}

/** Waits until `check` no longer throws. The timeout only ends a hung test. */
export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 10 });

import { AsyncLocalStorage } from "node:async_hooks";
import { aroundEach, onTestFinished as onCurrentTestFinished, type TestContext } from "vitest";

const running = new AsyncLocalStorage<TestContext>();

/** Lets the concurrent tests of a file use helpers that clean up after themselves. */
export function runSideBySide(): void {
  aroundEach((run, context) => running.run(context, run));
}

/** Vitest's own cannot tell which of several concurrent tests is calling. */
export const onTestFinished: typeof onCurrentTestFinished = (...given) =>
  (running.getStore()?.onTestFinished ?? onCurrentTestFinished)(...given);

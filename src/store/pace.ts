import { setImmediate as nextTurn } from "node:timers/promises";
import type { Work } from "../engine/base/index.js";

const SLICE_MS = 50;

/** Does long work in slices, so that timers, sockets and signals are served. `between` may throw to end it. */
export async function pace<T>(work: Work<T>, between: () => unknown = () => undefined): Promise<T> {
  for (;;) {
    for (const untilMs = performance.now() + SLICE_MS; performance.now() < untilMs;) {
      const step = work.next();
      if (step.done) return step.value;
    }
    await between();
    await nextTurn();
  }
}

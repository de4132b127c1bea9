import { setTimeout as sleep } from "node:timers/promises";
import type { Surroundings } from "../adapter.js";
import { Unavailable } from "./database.js";

const PAUSE_MS = { first: 20, longest: 2000 };
/** A lock that is held for less than this is ordinary. */
const QUIET_MS = 2000;

/** Repeats `work` for as long as it throws Unavailable. */
export async function patiently<T>({ log, signal }: Omit<Surroundings, "connect">, work: () => Promise<T>): Promise<T> {
  const sinceMs = performance.now();
  let told: string | undefined;
  for (let pauseMs = PAUSE_MS.first; ; pauseMs = Math.min(2 * pauseMs, PAUSE_MS.longest)) {
    try {
      const result = await work();
      if (told) log.info({}, "the wait is over");
      return result;
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      signal.throwIfAborted();
      if (told !== error.message && performance.now() > sinceMs + QUIET_MS)
        log.warn({}, `waiting: ${(told = error.message)}`);
    }
    await sleep(pauseMs, undefined, { signal });
  }
}

import { setTimeout as sleep } from "node:timers/promises";

const STEPS = 10;
const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Whether `work` settles in time. The clock stands still until `gatewayAnswers`, since waiting for an absent gateway
 * is no fault of the work's.
 */
export async function endsWithin(
  limitMs: number,
  work: Promise<unknown>,
  gatewayAnswers: () => Promise<unknown>,
): Promise<boolean> {
  const ended = new AbortController();
  const countDown = async (): Promise<boolean> => {
    for (let step = 0; step < STEPS; step++) {
      await sleep(Math.min(limitMs / STEPS, MAX_TIMER_MS), undefined, { signal: ended.signal, ref: false });
      await gatewayAnswers();
    }
    return false;
  };
  return Promise.race([Promise.allSettled([work]).then(() => true), countDown()]).finally(() => ended.abort());
}

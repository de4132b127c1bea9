import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs, type Backoff } from "../../protocol/api/backoff.js";

/** Waits, or less long if `signal` aborts. Never rejects. */
export const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});

/** Repeats `attempt` until it succeeds. Rejects if `signal` aborts, or if `onFailure` throws. */
export async function retry<T>(
  { signal, ...backoff }: Backoff & { signal: AbortSignal },
  attempt: () => Promise<T>,
  onFailure: (error: Error, retries: number) => void,
): Promise<T> {
  for (let retries = 0; ; retries++) {
    try {
      return await attempt();
    } catch (error) {
      onFailure(error as Error, retries);
    }
    await sleep(backoffMs(backoff, retries), undefined, { signal });
  }
}

import { retry } from "./retry.js";

const BACKOFF = { firstMs: 50, maxMs: 250 };

/** Tells a gateway that is not running from one that this user may not reach. */
export function isNotRunning(error: unknown): boolean {
  const { code } = ((error as Error).cause ?? {}) as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ECONNREFUSED";
}

/** Repeats `connect` until a gateway is running. Calls `onWait` if the first try finds none. */
export function waitForGateway<T>(
  connect: () => Promise<T>,
  signal: AbortSignal,
  onWait?: (why: Error) => void,
): Promise<T> {
  return retry({ ...BACKOFF, signal }, connect, (error, retries) => {
    if (!isNotRunning(error)) throw error;
    if (retries === 0) onWait?.(error);
  });
}

import { WilcoError, type Client } from "../client/index.js";

/** How long the gateway has to show that it is working. */
export const PATIENCE_MS = 5000;
/** An order that the gateway has not read by then is refused. */
const DEADLINE_MS = 10_000;

/** Fails as `no_gateway` with `text` if the work takes longer. */
export function within<T>(limitMs: number, text: string, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new WilcoError("no_gateway", text)), limitMs).unref();
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/**
 * Readies a new connection for one order. What is written to a socket cannot be taken back, so nothing is written to a
 * gateway that hangs, and one that hangs from now on is told not to obey late.
 */
export async function readyForOrder(client: Client): Promise<void> {
  // `info` waits behind a stuck disk, as an order would. A refusal is an answer too.
  const working = client.info().then(ignore, ignore);
  const ready = working.then(() => client.deadline(DEADLINE_MS));
  await within(PATIENCE_MS, "The gateway does not answer. Nothing was done, and nothing is kept for later.", ready);
}

/** Waits for an order's answer until its deadline has passed. */
export const answerTo = <T>(order: Promise<T>): Promise<T> =>
  within(
    DEADLINE_MS,
    "The gateway has not answered. If it has not begun this, it never will. Check whether it has.",
    order,
  );

const ignore = (): void => undefined;

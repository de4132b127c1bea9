import { setTimeout as sleep } from "node:timers/promises";
import { retry } from "../../common/retry.js";
import type { Surroundings } from "../adapter.js";

const RETRY_MS = 250;

/** A fault that waiting will not cure. It ends the bridge. */
export class Hopeless extends Error {}

/** Retries one job through an outage, and logs each reason once. */
export class Patience {
  private readonly reasons = new Set<string>();

  constructor(
    private readonly job: string,
    private readonly around: Pick<Surroundings, "log" | "signal">,
  ) {}

  async until<T>(attempt: () => Promise<T>): Promise<T> {
    const { signal } = this.around;
    signal.throwIfAborted();
    const result = await retry({ firstMs: RETRY_MS, maxMs: RETRY_MS, signal }, attempt, (error) => this.failed(error));
    this.succeeded();
    return result;
  }

  succeeded(): void {
    if (this.reasons.size > 0) this.around.log.info({}, `${this.job} goes on`);
    this.reasons.clear();
  }

  async wait(error: Error): Promise<void> {
    this.failed(error);
    await sleep(RETRY_MS, undefined, { signal: this.around.signal });
  }

  private failed(error: Error): void {
    if (error instanceof Hopeless) throw error;
    this.around.signal.throwIfAborted();
    const reason = error.message || error.name;
    const kind = reason.replace(/\d+/g, "");
    if (!this.reasons.has(kind)) this.around.log.warn({ reason }, `${this.job} waits`);
    this.reasons.add(kind);
  }
}

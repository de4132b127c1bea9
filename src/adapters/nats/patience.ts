import { setTimeout as sleep } from "node:timers/promises";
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
    for (;;) {
      this.around.signal.throwIfAborted();
      try {
        const result = await attempt();
        this.succeeded();
        return result;
      } catch (error) {
        if (error instanceof Hopeless) throw error;
        await this.wait(error as Error);
      }
    }
  }

  succeeded(): void {
    if (this.reasons.size > 0) this.around.log.info({}, `${this.job} goes on`);
    this.reasons.clear();
  }

  async wait({ message, name }: Error): Promise<void> {
    const { log, signal } = this.around;
    signal.throwIfAborted();
    const reason = message || name;
    const kind = reason.replace(/\d+/g, "");
    if (!this.reasons.has(kind)) log.warn({ reason }, `${this.job} waits`);
    this.reasons.add(kind);
    await sleep(RETRY_MS, undefined, { signal });
  }
}

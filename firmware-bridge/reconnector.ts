import { setTimeout as sleep } from "node:timers/promises";

export interface Connection {
  /** Never rejects. */
  close(): Promise<void>;
}

export interface Attempt {
  /** Ends the connection, with a sentence for a technician. Only the first call counts. */
  lost: (reason: string) => void;
  /** Aborted when the link is closed. */
  signal: AbortSignal;
}

export interface ReconnectorHooks<C> {
  /** Rejects with a sentence for a technician. */
  open(attempt: Attempt): Promise<C>;
  up(connection: C): void;
  /** Called when the reason changes, not on every retry. */
  down(reason: string): void;
}

const RETRY_MS = 500;

/** Keeps one connection open, with a new object for every attempt. */
export class Reconnector<C extends Connection> {
  current: C | undefined;
  private readonly closing = new AbortController();
  private end: ((reason: string) => void) | undefined;
  private running: Promise<void> | undefined;
  private reason: string | undefined;

  constructor(private readonly hooks: ReconnectorHooks<C>) {}

  start(): void {
    this.running ??= this.run();
  }

  /** Gives up the current connection and goes back to retrying. */
  drop(reason: string): void {
    this.current = undefined;
    this.end?.(reason);
  }

  async close(): Promise<void> {
    this.closing.abort();
    this.drop("closed");
    await this.running;
  }

  private async run(): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      await this.connectOnce(signal);
      await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }

  private async connectOnce(signal: AbortSignal): Promise<void> {
    let lost!: (reason: string) => void;
    const ended = new Promise<string>((resolve) => (lost = this.end = resolve));
    let connection: C;
    try {
      connection = await this.hooks.open({ lost, signal });
    } catch (error) {
      return this.reportDown((error as Error).message);
    }
    if (!signal.aborted) {
      this.current = connection;
      this.reason = undefined;
      this.hooks.up(connection);
      const reason = await ended;
      this.current = undefined;
      this.reportDown(reason);
    }
    await connection.close();
  }

  private reportDown(reason: string): void {
    if (reason === this.reason || this.closing.signal.aborted) return;
    this.reason = reason;
    this.hooks.down(reason);
  }
}

import { backoffMs } from "../../protocol/api/backoff.js";
import type { LinkFault } from "../../protocol/api/types.js";
import { LinkError } from "./link-error.js";

export interface Connection {
  /** Never rejects. */
  close(): Promise<void>;
}

export interface Attempt {
  /** Ends the connection. Only the first call counts. Any error but a LinkError is the fault "other". */
  lost: (error: unknown) => void;
  /** Reports why it is not up yet, and goes on. */
  delayed: (error: LinkError) => void;
  /** Aborted when the attempt is over. Its reason is the LinkError. */
  signal: AbortSignal;
}

export interface ReconnectorHooks<C> {
  /** Rejects with a LinkError. */
  open(attempt: Attempt): Promise<C>;
  up(connection: C): void;
  /** Called when the reason changes, not on every retry. */
  down(reason: string, fault: LinkFault): void;
}

const BACKOFF = { firstMs: 500, maxMs: 30_000 };
/** A connection that lasted this long wipes out the failures before it. */
const SETTLED_MS = 60_000;
/** Retrying these disturbs no device. After any other, a retry may reset a radio or key it, so retries slow down. */
const HARMLESS: LinkFault[] = ["absent", "denied", "busy"];

/** Keeps one connection open, with a new object for every attempt. */
export class Reconnector<C extends Connection> {
  current: C | undefined;
  private closed = false;
  private attempt: AbortController | undefined;
  private running: Promise<void> | undefined;
  private reason: string | undefined;
  private failures = 0;
  private wake: (() => void) | undefined;

  constructor(private readonly hooks: ReconnectorHooks<C>) {}

  start(): void {
    this.running ??= this.run();
  }

  /** Gives up the current connection and goes back to retrying. */
  drop(error: LinkError): void {
    this.current = undefined;
    this.attempt?.abort(error);
  }

  /** Cuts short the wait before the next attempt. */
  retryNow(): void {
    this.wake?.();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.drop(new LinkError("other", "The link is closed."));
    this.retryNow();
    await this.running;
  }

  private async run(): Promise<void> {
    while (!this.closed) {
      const { fault } = await this.connectOnce();
      this.failures = HARMLESS.includes(fault) ? 0 : this.failures + 1;
      if (!this.closed) await this.rest(backoffMs(BACKOFF, Math.max(this.failures - 1, 0)));
    }
  }

  private async rest(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => (timer = setTimeout((this.wake = resolve), ms)));
    clearTimeout(timer);
  }

  private async connectOnce(): Promise<LinkError> {
    const attempt = (this.attempt = new AbortController());
    const { signal } = attempt;
    const ended = new Promise((resolve) => signal.addEventListener("abort", resolve));
    const lost = (error: unknown): undefined => void attempt.abort(LinkError.from(error));
    const connection = await this.hooks.open({ lost, delayed: (error) => this.reportDown(error), signal }).catch(lost);
    if (connection && !signal.aborted) {
      const upAtMs = performance.now();
      this.current = connection;
      this.reason = undefined;
      this.hooks.up(connection);
      await ended;
      this.current = undefined;
      if (performance.now() - upAtMs >= SETTLED_MS) this.failures = 0;
    }
    const error = signal.reason as LinkError;
    this.reportDown(error);
    await connection?.close();
    return error;
  }

  private reportDown({ message, fault }: LinkError): void {
    if (message !== this.reason && !this.closed) this.hooks.down(message, fault);
    this.reason = message;
  }
}

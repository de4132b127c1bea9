import type { Subscription } from "./types.js";

interface Reader<T> {
  resolve: (result: IteratorResult<T>) => void;
  reject: (error: Error) => void;
}

export interface FeedSource<T> {
  /** The next item, if there is one now. */
  take(): T | undefined;
  /** Gives up the connection. Called once. */
  release(): Promise<void>;
}

const DONE = { done: true, value: undefined } as const;

/** The `for await` side of a consumer or watcher. Unlike a generator, it can be ended while it waits. */
export class Feed<T> implements Subscription<T> {
  readonly ready: Promise<void>;
  private settleReady: (error?: Error) => void = () => undefined;
  private readonly readers: Reader<T>[] = [];
  private released: Promise<void> | undefined;
  private error: Error | undefined;
  private readonly onAbort = (): void => void this.close();

  constructor(
    private readonly source: FeedSource<T>,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.ready = new Promise((resolve, reject) => {
      this.settleReady = (error) => (error ? reject(error) : resolve());
    });
    // The loop throws the same error, so nobody has to await this.
    this.ready.catch(() => undefined);
    if (signal?.aborted) queueMicrotask(this.onAbort);
    else signal?.addEventListener("abort", this.onAbort);
  }

  get closed(): boolean {
    return this.released !== undefined;
  }

  started(): void {
    this.settleReady();
  }

  /** The source may have something new. */
  wake(): void {
    while (this.readers.length > 0 && !this.closed) {
      const value = this.source.take();
      if (value === undefined) return;
      this.readers.shift()?.resolve({ done: false, value });
    }
  }

  fail(error: Error): void {
    if (this.closed) return;
    this.error = error;
    void this.close();
  }

  throwIfFailed(): void {
    if (this.error) throw this.error;
  }

  close(): Promise<void> {
    this.signal?.removeEventListener("abort", this.onAbort);
    this.released ??= this.source.release().then(() => {
      this.settleReady(this.error);
      for (const { resolve, reject } of this.readers.splice(0)) this.finish().then(resolve, reject);
    });
    return this.released;
  }

  [Symbol.asyncIterator](): AsyncIterator<T> {
    return {
      next: () => this.next(),
      return: () => this.close().then(() => DONE),
    };
  }

  private next(): Promise<IteratorResult<T>> {
    if (this.closed) return this.finish();
    return new Promise((resolve, reject) => {
      this.readers.push({ resolve, reject });
      this.wake();
    });
  }

  private async finish(): Promise<IteratorResult<T>> {
    await this.released;
    if (this.error) throw this.error;
    return DONE;
  }
}

import { Channel, type Endpoint } from "./channel.js";
import type { SubscribeOptions, Subscription } from "./types.js";
import type { Notice } from "./wire.js";

/** What a client gives its subscriptions. */
export interface FeedOwner {
  endpoint: Endpoint;
  /** The connection for calls, which outlives each subscription. */
  main: Channel;
  /** The subscriptions that are open. */
  feeds: Set<Subscription<unknown>>;
}

const DONE = { done: true, value: undefined } as const;

/**
 * A subscription: a connection of its own, which subscribes again each time that it is made, and a `for await` over
 * what arrives. Unlike a generator, it can be ended while it waits.
 */
export abstract class Feed<T, Options extends SubscribeOptions> implements Subscription<T> {
  readonly ready: Promise<void>;
  protected readonly channel: Channel;
  private settleReady: (error?: Error) => void = () => undefined;
  /** Each resumes a call to `next` that waits for an item. */
  private readonly readers: (() => void)[] = [];
  private released: Promise<void> | undefined;
  private error: Error | undefined;
  private readonly onAbort = (): void => void this.close();

  constructor(
    protected readonly owner: FeedOwner,
    protected readonly options: Options,
  ) {
    this.ready = new Promise((resolve, reject) => {
      this.settleReady = (error) => (error ? reject(error) : resolve());
    });
    // The loop throws the same error, so nobody has to await this.
    this.ready.catch(() => undefined);
    if (options.signal?.aborted) queueMicrotask(this.onAbort);
    else options.signal?.addEventListener("abort", this.onAbort);
    this.channel = new Channel(owner.endpoint, {
      subscribes: true,
      opened: () => this.subscribe(),
      notice: (notice, line) => {
        if (notice.method === "reset") options.onReset?.(notice.params.station);
        else this.hear(notice, line);
        this.wake();
      },
      lost: () => this.connectionLost?.(),
      failed: (error) => this.fail(error),
    });
    this.channel.open();
    owner.feeds.add(this);
  }

  protected abstract subscribe(): void;
  protected abstract hear(notice: Notice, line: Buffer): void;
  /** Returns the next item, if there is one now. */
  protected abstract take(): T | undefined;
  protected connectionLost?(): void;

  /** Gives up the connection. Called once. */
  protected release(): Promise<unknown> {
    return this.channel.close();
  }

  protected get closed(): boolean {
    return this.released !== undefined;
  }

  protected started(): void {
    this.settleReady();
  }

  /** Resumes the waiting readers, since `take` may have something new. */
  protected wake(): void {
    for (const resume of this.readers.splice(0)) resume();
  }

  protected fail(error: Error): void {
    if (this.closed) return;
    this.error = error;
    void this.close();
  }

  protected throwIfFailed(): void {
    if (this.error) throw this.error;
  }

  close(): Promise<void> {
    this.options.signal?.removeEventListener("abort", this.onAbort);
    this.released ??= this.release().then(() => {
      this.owner.feeds.delete(this);
      this.settleReady(this.error);
      this.wake();
    });
    return this.released;
  }

  [Symbol.asyncIterator](): AsyncIterator<T> {
    return {
      next: () => this.next(),
      return: () => this.close().then(() => DONE),
    };
  }

  private async next(): Promise<IteratorResult<T>> {
    while (!this.closed) {
      const value = this.take();
      if (value !== undefined) return { done: false, value };
      await new Promise<void>((resume) => this.readers.push(resume));
    }
    await this.released;
    this.throwIfFailed();
    return DONE;
  }
}

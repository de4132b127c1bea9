import type { Method } from "../../../protocol/api/methods.js";
import type { Results } from "../../../protocol/api/methods.js";
import { Channel, type Callbacks, type Endpoint } from "./channel.js";
import type { WilcoError } from "./errors.js";
import { Feed } from "./feed.js";
import { Hand } from "./hand.js";
import type { Answer, Received } from "./received.js";
import type { Notice } from "./wire.js";

const BUSY_RETRY_MS = 100;
const BUSY_RETRIES = 100;

/** Takes hand-overs and gives verdicts on a connection of its own, which is how its topic or name is freed. */
export abstract class Receiver<Item extends Received> {
  readonly feed: Feed<Item>;
  protected readonly channel: Channel;
  protected readonly hand = new Hand<Item>();
  private deferred: (() => void)[] | undefined;
  private busyRetries = 0;
  private busyRetry: NodeJS.Timeout | undefined;

  /** Verdicts go on `main` once this connection is closed. */
  constructor(
    endpoint: Endpoint,
    protected readonly main: Channel,
    signal: AbortSignal | undefined,
    private readonly onClosed: () => void,
  ) {
    this.feed = new Feed<Item>({ take: () => this.take(), release: () => this.release() }, signal);
    this.channel = new Channel(endpoint, {
      subscribes: true,
      opened: () => {
        this.busyRetries = BUSY_RETRIES;
        this.subscribe();
      },
      notice: (notice, line) => {
        if (notice.method === "withdrawn") this.hand.withdraw(notice.params.id, notice.params.cause);
        else this.hear(notice, line);
        this.feed.wake();
      },
      lost: () => {
        clearTimeout(this.busyRetry);
        this.hand.connectionLost();
      },
      failed: (error) => this.feed.fail(error),
    });
    this.channel.open();
  }

  holding(id: string): Item | undefined {
    return this.hand.find(id);
  }

  protected abstract subscribe(): void;

  protected abstract hear(notice: Notice, line: Buffer): void;

  protected take(): Item | undefined {
    return this.hand.take();
  }

  /** For when the gateway may not have noticed yet that our last connection is gone. False once patience has run out. */
  protected subscribeAgainSoon(): boolean {
    if (this.feed.closed || this.busyRetries-- <= 0) return false;
    this.busyRetry = setTimeout(() => this.subscribe(), BUSY_RETRY_MS);
    return true;
  }

  /** Verdicts given from now on wait until `done` settles. */
  protected deferVerdicts(done: Promise<unknown>): void {
    this.deferred ??= [];
    const send = (): void => this.sendDeferred();
    done.then(send, send);
  }

  /** Waiting for the close keeps a call behind the verdicts still on the old connection. */
  protected requestInTurn<M extends Method>(method: M, params: object, callbacks: Callbacks<Results[M]>): void {
    if (this.deferred) this.deferred.push(() => this.requestInTurn(method, params, callbacks));
    else if (this.feed.closed) void this.feed.close().then(() => this.main.request(method, params, callbacks));
    else this.channel.request(method, params, callbacks);
  }

  protected readonly answer: Answer = (message, { method, ...params }) =>
    new Promise((resolve, reject) => {
      if (method === "fail") this.hand.failSent(message);
      const answered = (error?: WilcoError): void => {
        this.hand.settled(message);
        if (method === "fail") this.hand.failAnswered(message, !error);
        if (error) reject(error);
        else resolve();
        this.feed.wake();
      };
      this.requestInTurn(method, { id: message.id, ...params }, { resolve: () => answered(), reject: answered });
    });

  private sendDeferred(): void {
    const { deferred = [] } = this;
    this.deferred = undefined;
    for (const request of deferred) request();
  }

  private async release(): Promise<void> {
    this.sendDeferred();
    clearTimeout(this.busyRetry);
    for (const call of await this.channel.close()) this.main.submit(call);
    this.onClosed();
  }
}

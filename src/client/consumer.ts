import { Channel, type Endpoint } from "./channel.js";
import type { WilcoError } from "./errors.js";
import { Feed } from "./feed.js";
import { Hand } from "./hand.js";
import { Received, type Verdict } from "./received.js";
import type { ConsumeOptions, Message } from "./types.js";
import type { Notice } from "./wire.js";

const BUSY_RETRY_MS = 100;
const BUSY_RETRIES = 100;

/** One topic on a connection of its own, which is how the topic is freed. */
export class Consumer {
  readonly feed: Feed<Message>;
  private readonly channel: Channel;
  private readonly hand = new Hand();
  private hadTopic = false;
  private busyRetry: NodeJS.Timeout | undefined;

  /** Verdicts go on `main` once this consumer's connection is closed. */
  constructor(
    endpoint: Endpoint,
    private readonly main: Channel,
    private readonly topic: string,
    private readonly options: ConsumeOptions,
    private readonly onClosed: () => void,
  ) {
    this.feed = new Feed<Message>({ take: () => this.hand.take(), release: () => this.release() }, options.signal);
    this.channel = new Channel(endpoint, {
      subscribes: true,
      opened: () => this.subscribe(BUSY_RETRIES),
      notice: (notice, line) => this.hear(notice, line),
      lost: () => {
        clearTimeout(this.busyRetry);
        this.hand.connectionLost();
      },
      failed: (error) => this.feed.fail(error),
    });
    this.channel.open();
  }

  holding(id: string): Message | undefined {
    return this.hand.find(id);
  }

  private subscribe(retries: number): void {
    const resolve = (): void => {
      this.hadTopic = true;
      this.feed.started();
    };
    const reject = (error: WilcoError): void => {
      // The gateway may not have noticed yet that our last connection is gone.
      const worthRetrying = error.code === "topic_busy" && this.hadTopic && retries > 0 && !this.feed.closed;
      if (worthRetrying) this.busyRetry = setTimeout(() => this.subscribe(retries - 1), BUSY_RETRY_MS);
      else this.feed.fail(error);
    };
    this.channel.request("consume", { topic: this.topic, window: this.options.window }, { resolve, reject }, false);
  }

  private hear(notice: Notice, line: Buffer): void {
    if (notice.method === "message") this.hand.add(new Received(notice.params, line, this.answer));
    if (notice.method === "withdrawn") this.hand.withdraw(notice.params.id, notice.params.cause);
    if (notice.method === "reset") this.options.onReset?.(notice.params.station);
    this.feed.wake();
  }

  private readonly answer = (message: Received, { method, ...params }: Verdict): Promise<void> =>
    new Promise((resolve, reject) => {
      if (method === "fail") this.hand.failSent(message);
      const answered = (error?: WilcoError): void => {
        this.hand.settled(message);
        if (method === "fail") this.hand.failAnswered(message, !error);
        if (error) reject(error);
        else resolve();
        this.feed.wake();
      };
      const request = (channel: Channel): void =>
        channel.request(method, { id: message.id, ...params }, { resolve: () => answered(), reject: answered });
      // Waiting for the close keeps this verdict behind those still on the old connection.
      if (this.feed.closed) void this.feed.close().then(() => request(this.main));
      else request(this.channel);
    });

  private async release(): Promise<void> {
    clearTimeout(this.busyRetry);
    for (const call of await this.channel.close()) this.main.submit(call);
    this.onClosed();
  }
}

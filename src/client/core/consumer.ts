import type { Channel, Endpoint } from "./channel.js";
import type { WilcoError } from "./errors.js";
import { ReceivedMessage } from "./received-message.js";
import { Receiver } from "./receiver.js";
import type { ConsumeOptions } from "./types.js";
import type { Notice } from "./wire.js";

/** The messages of one topic. */
export class Consumer extends Receiver<ReceivedMessage> {
  private hadTopic = false;

  constructor(
    endpoint: Endpoint,
    main: Channel,
    private readonly topic: string,
    private readonly options: ConsumeOptions,
    onClosed: () => void,
  ) {
    super(endpoint, main, options.signal, onClosed);
  }

  protected subscribe(): void {
    const resolve = (): void => {
      this.hadTopic = true;
      this.feed.started();
    };
    const reject = (error: WilcoError): void => {
      if (error.code !== "topic_busy" || !this.hadTopic || !this.subscribeAgainSoon()) this.feed.fail(error);
    };
    this.channel.request("consume", { topic: this.topic, window: this.options.window }, { resolve, reject }, false);
  }

  protected hear(notice: Notice, line: Buffer): void {
    if (notice.method === "message") this.hand.add(new ReceivedMessage(notice.params, line, this.answer));
    if (notice.method === "reset") this.options.onReset?.(notice.params.station);
  }
}

import type { WilcoError } from "./errors.js";
import { ReceivedMessage } from "./received.js";
import { Receiver } from "./receiver.js";
import type { ConsumeOptions } from "./types.js";
import type { Notice } from "./wire.js";

/** The messages of one topic. */
export class Consumer extends Receiver<ReceivedMessage, ConsumeOptions & { topic: string }> {
  private hadTopic = false;

  protected subscribe(): void {
    const resolve = (): void => {
      this.hadTopic = true;
      this.started();
    };
    const reject = (error: WilcoError): void => {
      if (error.code !== "topic_busy" || !this.hadTopic || !this.subscribeAgainSoon()) this.fail(error);
    };
    this.channel.request(
      "consume",
      { topic: this.options.topic, window: this.options.window },
      { resolve, reject },
      false,
    );
  }

  protected receive(notice: Notice, line: Buffer): void {
    if (notice.method === "message") this.hand.add(new ReceivedMessage(notice.params, line, this.answer));
  }
}

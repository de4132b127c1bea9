import { WilcoError, type Message } from "../../client/index.js";
import type { Archive } from "./archive.js";
import { Intake, isTakenBack } from "../intake.js";
import { Hopeless, Patience } from "./patience.js";
import type { Site } from "./stream.js";

const WINDOW = 256;

const isBehind = (message: Message, front: Message): boolean =>
  message.stream === front.stream && message.seq > front.seq;

/** Carries one topic from Wilco to NATS. */
export class Incoming {
  private readonly patience: Patience;
  private readonly writing: Patience;
  private hadTopic = false;

  constructor(
    private readonly site: Site,
    private readonly topic: string,
    private readonly archive: Archive,
  ) {
    this.patience = new Patience(`publishing the topic ${JSON.stringify(topic)}`, site);
    this.writing = new Patience(`storing the topic ${JSON.stringify(topic)}`, site);
  }

  /** If the gateway refuses a verdict, the topic is consumed afresh, and the archive knows what it already has. */
  run(): Promise<void> {
    return this.patience.until(() => this.consume());
  }

  private async consume(): Promise<void> {
    const messages = this.site.client.consume(this.topic, { window: WINDOW, signal: this.site.signal });
    try {
      await messages.ready.catch((error: unknown) => {
        if (this.hadTopic || !(error instanceof WilcoError)) throw error;
        throw new Hopeless(`Cannot take the topic ${JSON.stringify(this.topic)}. ${error.message}`);
      });
      this.hadTopic = true;
      for await (const batch of new Intake(messages, WINDOW)) await this.carry(batch);
    } finally {
      await messages.close();
    }
  }

  private async carry(batch: Message[]): Promise<void> {
    const done = new Set<Message>();
    for (;;) {
      const left = batch.filter((message) => !done.has(message) && !isTakenBack(message));
      if (left.length === 0) return;
      const outcomes = await this.patience.until(() => this.archive.write(left));
      const stopped = new Set<string>();
      const verdicts: Promise<void>[] = [];
      let trouble: Error | undefined;
      for (const [message, outcome] of outcomes) {
        if (stopped.has(message.stream)) continue;
        if (!("stored" in outcome)) stopped.add(message.stream);
        if ("error" in outcome) {
          trouble ??= outcome.error;
          continue;
        }
        done.add(message);
        verdicts.push("stored" in outcome ? message.pass() : this.fail(message, outcome.refused));
        // A fail takes back the messages behind it. Their own signals do not say so if they were withdrawn first.
        if ("refused" in outcome) for (const other of left) if (isBehind(other, message)) done.add(other);
      }
      await Promise.all(verdicts);
      if (trouble && verdicts.length === 0) await this.writing.wait(trouble);
      else this.writing.succeeded();
    }
  }

  private fail(message: Message, reason: string): Promise<void> {
    this.site.log.warn({ id: message.id, reason }, "failed a message");
    return message.fail(reason);
  }
}

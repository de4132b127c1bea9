import { WilcoError, type SendParams, type WilcoErrorCode } from "../../client/index.js";
import { toToken } from "./escape.js";
import { OutReader } from "./out-reader.js";
import { Patience } from "./patience.js";
import { readRequest, referenceOf, type Published } from "./request.js";
import type { Answer, Statuses } from "./statuses.js";
import type { Stream } from "./stream.js";

const LASTING: WilcoErrorCode[] = ["invalid_params", "too_large", "unknown_station", "no_recipients", "key_conflict"];

/** Carries what applications publish from NATS to Wilco. Each `send` has a key, so any step can be repeated. */
export class Outgoing {
  constructor(
    private readonly stream: Stream,
    private readonly statuses: Statuses,
  ) {}

  async run(): Promise<never> {
    const reader = new OutReader(this.stream);
    const patience = new Patience(`reading ${this.stream.subjects}`, this.stream.site);
    for (;;) await patience.until(() => reader.read((batch) => this.carry(batch)));
  }

  /** A full store can refuse one message and take the next, so each ordered one is chained to the one before. */
  private async carry(batch: Published[]): Promise<void> {
    const lanes = new Map<string, { key?: string; answer: Promise<Answer> }>();
    const answers = batch.map(async (published): Promise<Answer> => {
      let params: SendParams;
      try {
        params = readRequest(published, this.stream.root);
      } catch (error) {
        return this.refuse(published, error);
      }
      if (params.ordered === false) return this.send(published, params);
      const lane = `${params.precedence} ${params.topic}`;
      const before = lanes.get(lane);
      // After a refusal the rest of the lane goes one at a time.
      const answer = this.sendOnce(published, { ...params, afterKey: before?.key }).catch(async () => {
        await before?.answer;
        return this.send(published, params);
      });
      lanes.set(lane, { key: params.key, answer });
      return answer;
    });
    await this.statuses.report(await Promise.all(answers));
  }

  private send(published: Published, params: SendParams): Promise<Answer> {
    return new Patience("sending", this.stream.site).until(() =>
      this.sendOnce(published, params).catch((error: unknown) => this.refuse(published, error)),
    );
  }

  private async sendOnce(published: Published, params: SendParams): Promise<Answer> {
    const { id } = await this.stream.site.client.send(params);
    return { address: addressOf(published), id };
  }

  /** Throws an error again if a retry could cure it. */
  private refuse(published: Published, error: unknown): Answer {
    if (!(error instanceof WilcoError && LASTING.includes(error.code))) throw error;
    const { code, message } = error;
    this.stream.site.log.warn({ seq: published.seq, code }, "refused a message from NATS");
    return { address: addressOf(published), refused: { code, reason: message } };
  }
}

function addressOf(published: Published): string {
  const reference = referenceOf(published);
  return reference === undefined ? `seq.${published.seq}` : `ref.${toToken(reference)}`;
}

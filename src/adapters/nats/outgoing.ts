import { WilcoError, type SendParams, type WilcoErrorCode } from "../../client/index.js";
import { toToken } from "./escape.js";
import { OutReader } from "./out-reader.js";
import { Patience } from "./patience.js";
import { readRequest, referenceOf, type Published } from "./request.js";
import type { Answer, Statuses } from "./statuses.js";
import type { Stream } from "./stream.js";

const LASTING: WilcoErrorCode[] = ["invalid_params", "too_large", "unknown_station", "no_recipients", "key_conflict"];

const isLasting = (error: unknown): error is WilcoError => error instanceof WilcoError && LASTING.includes(error.code);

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
        if (!isLasting(error)) throw error;
        return this.refuse(published, error);
      }
      if (params.ordered === false) return this.send(published, params);
      const lane = `${params.precedence} ${params.topic}`;
      const before = lanes.get(lane);
      const answer = this.stream.site.client.send({ ...params, afterKey: before?.key }).then(
        ({ id }) => ({ address: addressOf(published), id }),
        // After a refusal the rest of the lane goes one at a time.
        () => Promise.resolve(before?.answer).then(() => this.send(published, params)),
      );
      lanes.set(lane, { key: params.key, answer });
      return answer;
    });
    await this.statuses.report(await Promise.all(answers));
  }

  private send(published: Published, params: SendParams): Promise<Answer> {
    return new Patience("sending", this.stream.site).until(async () => {
      try {
        const { id } = await this.stream.site.client.send(params);
        return { address: addressOf(published), id };
      } catch (error) {
        if (!isLasting(error)) throw error;
        return this.refuse(published, error);
      }
    });
  }

  private refuse(published: Published, { code, message }: WilcoError): Answer {
    this.stream.site.log.warn({ seq: published.seq, code }, "refused a message from NATS");
    return { address: addressOf(published), refused: { code, reason: message } };
  }
}

function addressOf(published: Published): string {
  const reference = referenceOf(published);
  return reference === undefined ? `seq.${published.seq}` : `ref.${toToken(reference)}`;
}

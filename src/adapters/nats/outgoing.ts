import { WilcoError, type SendParams, type WilcoErrorCode } from "../../client/index.js";
import { toToken } from "./escape.js";
import { OutReader } from "./out-reader.js";
import { Patience } from "./patience.js";
import { digestOf, entryKeyOf, readRequest, referenceOf, type Published } from "./request.js";
import type { Answer, Refused, Sent, Statuses } from "./statuses.js";
import type { Stream } from "./stream.js";

const LASTING: WilcoErrorCode[] = [
  "invalid_params",
  "too_large",
  "unknown_station",
  "no_recipients",
  "key_conflict",
  "forbidden",
];

const isLasting = (error: unknown): error is WilcoError => error instanceof WilcoError && LASTING.includes(error.code);

/** What a message needs: only its answer, or a `send`. If the gateway has the key already, that sends nothing. */
type Step = { answer: Answer } | { published: Published; params: SendParams; isKeyed: boolean };

/**
 * Carries what applications publish from NATS to Wilco. Each `send` has a key, so any step can be repeated.
 *
 * A Nats-Msg-Id is remembered twice. The gateway's key is stored with the message, but holds only within a topic and
 * goes with the message's status. The status stream is written later, and holds across topics and for longer.
 */
export class Outgoing {
  constructor(
    private readonly stream: Stream,
    private readonly statuses: Statuses,
  ) {}

  async run(): Promise<never> {
    const reader = new OutReader(this.stream);
    const patience = new Patience(`reading ${this.stream.subjects}`, this.stream.site);
    const carry = async (batch: Published[]): Promise<void> => {
      for (const part of splitAtRepeats(batch)) await this.carry(part);
    };
    for (;;) await patience.until(() => reader.read(carry));
  }

  /** A full store can refuse one message and take the next, so each ordered one is chained to the one before. */
  private async carry(batch: Published[]): Promise<void> {
    const earlier = await this.statuses.sentUnder(batch.filter(isNamed).map(addressOf));
    const steps = await Promise.all(batch.map((published) => this.plan(published, earlier.get(addressOf(published)))));
    const lanes = new Map<string, { key?: string; answer: Promise<Answer> }>();
    const answers = steps.map(async (step): Promise<Answer> => {
      if ("answer" in step) return step.answer;
      const { published, params, isKeyed } = step;
      // An old key in the chain would let the next message past one that waits.
      if (params.ordered === false || isKeyed) return this.send(published, params);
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

  private async plan(published: Published, earlier: Sent | undefined): Promise<Step> {
    if (earlier?.digest) {
      const isRetry = earlier.digest === digestOf(published);
      return { answer: isRetry ? { ...placeOf(published), sent: earlier } : this.refuseReuse(published, earlier) };
    }
    let params: SendParams;
    try {
      params = readRequest(published, this.stream.root);
    } catch (error) {
      return { answer: earlier ? this.refuseReuse(published, earlier) : this.refuseFor(published, error) };
    }
    if (!isNamed(published)) return { published, params, isKeyed: false };
    // Up to 0.3.0 every message was keyed by its entry, and one may have been sent but not acknowledged.
    const byEntry = { ...params, key: entryKeyOf(published) };
    const [isKeyed, isKeyedByEntry] = await Promise.all([this.hasKey(params), this.hasKey(byEntry)]);
    if (isKeyedByEntry) return { published, params: byEntry, isKeyed: true };
    return earlier && !isKeyed ? { answer: this.refuseReuse(published, earlier) } : { published, params, isKeyed };
  }

  /** A `send` that must follow its own key never sends, and is out of order only if the key is unknown. */
  private async hasKey({ to, topic, key }: SendParams): Promise<boolean> {
    try {
      await this.stream.site.client.send({ to, topic, body: "", key, afterKey: key });
      return true;
    } catch (error) {
      if (isLasting(error)) return error.code === "key_conflict";
      if (error instanceof WilcoError && error.code === "out_of_order") return false;
      throw error;
    }
  }

  private send(published: Published, params: SendParams): Promise<Answer> {
    return new Patience("sending", this.stream.site).until(() =>
      this.sendOnce(published, params).catch((error: unknown) => this.refuseFor(published, error)),
    );
  }

  private async sendOnce(published: Published, params: SendParams): Promise<Answer> {
    const { id } = await this.stream.site.client.send(params);
    return { ...placeOf(published), sent: { id, digest: isNamed(published) ? digestOf(published) : undefined } };
  }

  /** Throws an error again if a retry could cure it. */
  private refuseFor(published: Published, error: unknown): Answer {
    if (!isLasting(error)) throw error;
    const { code, message, id } = error;
    return this.refuse(published, id ? reuseOf(id, "a different message") : { code, reason: message });
  }

  private refuseReuse(published: Published, earlier: Sent): Answer {
    const what = earlier.digest ? "a different message" : "a message from before the upgrade, which may be the same";
    return { ...this.refuse(published, reuseOf(earlier.id, what)), sent: earlier };
  }

  private refuse(published: Published, refused: Refused): Answer {
    this.stream.site.log.warn({ seq: published.seq, code: refused.code }, "refused a message from NATS");
    return { ...placeOf(published), refused };
  }
}

function reuseOf(id: string, what: string): Refused {
  const reason = `This was not sent: its Nats-Msg-Id was used for ${id}, ${what}. Give each new message a new id.`;
  return { code: "key_conflict", reason, id };
}

const isNamed = (published: Published): boolean => referenceOf(published) !== undefined;
const placeOf = (published: Published): { address: string; seq: number } => ({
  address: addressOf(published),
  seq: published.seq,
});

function addressOf(published: Published): string {
  const reference = referenceOf(published);
  return reference === undefined ? `seq.${published.seq}` : `ref.${toToken(reference)}`;
}

/** No part has an address twice, so a retry finds its first try on record. */
function* splitAtRepeats(batch: Published[]): Generator<Published[]> {
  const part = new Map<string, Published>();
  for (const published of batch) {
    if (part.has(addressOf(published))) {
      yield [...part.values()];
      part.clear();
    }
    part.set(addressOf(published), published);
  }
  yield [...part.values()];
}

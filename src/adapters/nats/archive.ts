import { createHash } from "node:crypto";
import { DiscardPolicy, type StoredMsg, type StreamInfo } from "@nats-io/jetstream";
import type { MsgHdrs } from "@nats-io/transport-node";
import type { Message } from "../../client/index.js";
import { toToken, wilcoHeaders } from "./escape.js";
import type { PowerCheck } from "./power.js";
import { isTooLarge, type Stream } from "./stream.js";
import { Turns } from "../../common/turns.js";

export type Outcome = { stored: "now" | "before" } | { refused: string } | { error: Error };

const ROUND_BYTES = 4 * 1024 * 1024;
/** Enough for the Nats- headers and the framing that a stream counts against its size. */
const RECORD_BYTES = 256;

function headersOf(message: Message): MsgHdrs {
  return wilcoHeaders({
    Id: message.id,
    From: message.from,
    Application: message.application,
    Topic: message.topic,
    Subject: message.subject,
    Headers: message.headers && JSON.stringify(message.headers),
    "Reply-To": message.replyTo,
    Precedence: message.precedence,
    Format: message.format,
    Stream: message.stream,
    Seq: message.seq,
    "Age-Ms": message.ageMs,
    Redelivered: message.redelivered ? "true" : undefined,
  });
}

/** A write that timed out can land after its message has failed. A correction has the same id, and is not what landed. */
function conflictWith({ data, header }: StoredMsg, { bytes, format }: Message): string | undefined {
  const isSame = Buffer.compare(data, bytes) === 0 && header.get("Wilco-Format") === format;
  return isSame ? undefined : "NATS already has another version of this message";
}

/**
 * The server finds duplicates by this alone, so it tells a correction from the body that it replaced, and one station's
 * copy in a shared stream from another's.
 */
function natsIdOf({ id, format, bytes }: Message, root: string): string {
  return `${id}@${createHash("sha256").update(`${root} ${format} `).update(bytes).digest("hex").slice(0, 32)}`;
}

/** A server before 2.10.5 takes a message that nearly fits, and drops the oldest, even if it is to discard new ones. */
function roomIn({ config, state }: StreamInfo): number {
  return config.max_bytes > 0 && config.discard === DiscardPolicy.New ? config.max_bytes - state.bytes : Infinity;
}

/**
 * Writes Wilco's messages to the `in` stream, once each and in order.
 *
 * Once: a message's id ends its subject, so the stream itself says whether it has it, however long ago it came.
 * In order: a round's messages are in flight together, but each names the sequence number that it must follow, so
 * the server refuses those behind one that was lost.
 */
export class Archive {
  private readonly turns = new Turns();

  constructor(
    private readonly stream: Stream,
    private readonly power: PowerCheck,
  ) {}

  /** The stream's present state. Throws unless a message in it may pass. */
  async open(): Promise<StreamInfo> {
    const info = await this.stream.open();
    await this.power.require(info);
    return info;
  }

  /** One round. The outcomes are in the order given, and a message that has none was not tried. */
  write(messages: Message[]): Promise<Map<Message, Outcome>> {
    return this.turns.take(async () => {
      const info = await this.open();
      const outcomes = await this.writeRound(messages, info);
      // The acknowledgements may have come from a stream that was changed or replaced meanwhile.
      const after = await this.open();
      if (after.created !== info.created) throw new Error(`the stream ${info.config.name} was replaced`);
      return outcomes;
    });
  }

  private async writeRound(messages: Message[], info: StreamInfo): Promise<Map<Message, Outcome>> {
    const round = this.choose(messages, info);
    const found = await Promise.all(round.map((message) => this.stream.last(info, this.subjectOf(message))));
    const stopped = new Set<string>();
    const outcomes: Promise<[Message, Outcome]>[] = [];
    let follows = info.state.last_seq;
    let room = roomIn(info);
    let mayOverlap = !this.stream.isSoleWriter(info);
    for (const [at, message] of round.entries()) {
      if (stopped.has(message.stream)) continue;
      const stored = found[at];
      const refused = stored ? conflictWith(stored, message) : this.refusalOf(message, info);
      if (refused) stopped.add(message.stream);
      if (stored || refused) {
        outcomes.push(Promise.resolve([message, refused ? { refused } : { stored: "before" }]));
        continue;
      }
      if (room !== Infinity) room -= this.footprintOf(message);
      if (room < 0) {
        const error = new Error(`the stream ${info.config.name} is at its maximum bytes`);
        outcomes.push(Promise.resolve([message, { error }]));
        break;
      }
      const publishing = this.publish(message, info, follows);
      outcomes.push(publishing.then((outcome) => [message, outcome]));
      if (!mayOverlap) {
        // The first goes alone. If a late write had moved the stream on by one, the second would fit without it.
        const outcome = await publishing;
        if (!("stored" in outcome)) break;
        if (outcome.stored === "before") continue;
        mayOverlap = true;
      }
      follows++;
    }
    return new Map(await Promise.all(outcomes));
  }

  /** Where others write too, sequence numbers cannot be foretold, so only the head of each Wilco stream may go. */
  private choose(messages: Message[], info: StreamInfo): Message[] {
    const chained = this.stream.isSoleWriter(info);
    const seen = new Set<string>();
    const round: Message[] = [];
    let bytes = 0;
    for (const message of messages) {
      if (!chained && seen.has(message.stream)) continue;
      seen.add(message.stream);
      round.push(message);
      bytes += message.bytes.length;
      if (bytes >= ROUND_BYTES) break;
    }
    return round;
  }

  private subjectOf({ topic, from, id }: Message): string {
    return [this.stream.root, ...[topic, from, id].map(toToken)].join(".");
  }

  private refusalOf(message: Message, info: StreamInfo): string | undefined {
    if (message.withdrawn) return `${message.withdrawn} before NATS had it`;
    const { max_bytes } = info.config;
    // A stream that could never hold the message only says that it is full.
    const neverFits =
      message.bytes.length > this.sizeLimit(info) || (max_bytes > 0 && this.footprintOf(message) > max_bytes);
    return neverFits ? this.tooLarge(message, info) : undefined;
  }

  /** No less than the message counts against the stream's max_bytes. */
  private footprintOf(message: Message): number {
    const labels = JSON.stringify([...headersOf(message), this.subjectOf(message)]);
    return message.bytes.length + labels.length + RECORD_BYTES;
  }

  private sizeLimit({ config }: StreamInfo): number {
    const limits = [this.stream.site.nats.info?.max_payload ?? 0, config.max_msg_size, config.max_bytes];
    return Math.min(...limits.filter((limit) => limit > 0));
  }

  private tooLarge({ bytes }: Message, info: StreamInfo): string {
    return `too large for NATS: the body is ${bytes.length} bytes, and the limit is ${this.sizeLimit(info)} with headers`;
  }

  private async publish(message: Message, info: StreamInfo, follows: number): Promise<Outcome> {
    const options = {
      headers: headersOf(message),
      msgID: natsIdOf(message, this.stream.root),
      expect: this.stream.isSoleWriter(info) ? { lastSequence: follows } : {},
    };
    try {
      const { stream, seq, duplicate } = await this.stream.site.manager
        .jetstream()
        .publish(this.subjectOf(message), message.bytes, options);
      if (stream !== info.config.name) throw new Error(`the message went to another stream, ${stream}`);
      if (seq === 0) throw new Error("the stream has not stored the message yet");
      return { stored: duplicate ? "before" : "now" };
    } catch (error) {
      return isTooLarge(error) ? { refused: this.tooLarge(message, info) } : { error: error as Error };
    }
  }
}

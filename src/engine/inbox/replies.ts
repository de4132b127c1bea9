import type { ApplicationTopic } from "../../../protocol/topic.js";
import { ensureIn, numbersIn } from "../base/index.js";
import { placeKey } from "../streams/index.js";
import type { Handover } from "./handover.js";
import { REPLIES, STORED, type InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessages } from "./inbox-messages.js";
import type { Settling } from "./settling.js";

/** A whole reply that has no verdict. */
export interface StoredReply {
  /** The id of its request, as its sender gave it. */
  request: string;
  from: number;
  topic: ApplicationTopic;
  stream: InStream;
  seq: number;
}

/** The replies to this station's requests, by request. No topic's consumer gets them. */
export class Replies {
  private readonly byPlace = new Map<string, StoredReply>();
  private readonly byRequest = new Map<string, Set<StoredReply>>();

  constructor(
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly settling: Settling,
    private readonly handover: Handover,
  ) {
    for (const stream of streams.forConsumer(REPLIES))
      for (const seq of numbersIn(stream.unsettled())) streams.changedReplies.push({ stream, seq });
  }

  to(request: string): StoredReply[] {
    return [...(this.byRequest.get(request) ?? [])];
  }

  readonly isHanded = ({ stream, seq }: StoredReply): boolean => stream.ranges.at(seq) === "handed";

  /** Returns the requests whose replies have come or gone, and the replies that an application has answered. */
  takeChanges(): { arrived: string[]; answered: StoredReply[] } {
    const arrived: string[] = [];
    const answered: StoredReply[] = [];
    for (const { stream, seq } of this.streams.changedReplies.splice(0)) {
      const state = stream.ranges.at(seq)!;
      const known = this.byPlace.get(placeKey(stream.key, seq));
      const isStored = STORED.includes(state);
      if (isStored && !known) arrived.push(this.add(stream, seq).request);
      if (isStored || !known) continue;
      this.forget(known);
      arrived.push(known.request);
      if (state === "pass" || this.messages.at(stream, seq)?.failed) answered.push(known);
    }
    return { arrived, answered };
  }

  /** A reply that has expired or is not valid is settled instead, and one that needs approval stays. */
  handOver(reply: StoredReply, connection: number): void {
    this.handover.handOver(reply.stream, reply.seq, { connection, window: 1 });
  }

  /** Makes a reply that is in hand ready to be handed over again. */
  takeBack(reply: StoredReply): void {
    if (this.isHanded(reply)) this.streams.set(reply.stream, reply.seq, reply.seq, "orphaned");
  }

  /** Its sender is told that nobody was waiting for it. */
  drop(reply: StoredReply): void {
    this.settling.skip(reply.stream, reply.seq, "discarded");
    this.forget(reply);
  }

  private add(stream: InStream, seq: number): StoredReply {
    const { from, topic, ordered } = stream.record;
    // Only a member that breaks the protocol orders its replies. Such a reply names no request, and is dropped.
    const request = (ordered ? undefined : this.messages.need(stream, seq).replyTo) ?? "";
    const reply = { request, from, topic: topic as ApplicationTopic, stream, seq };
    this.byPlace.set(placeKey(stream.key, seq), reply);
    ensureIn(this.byRequest, request, () => new Set()).add(reply);
    return reply;
  }

  private forget(reply: StoredReply): void {
    const others = this.byRequest.get(reply.request)!;
    this.byPlace.delete(placeKey(reply.stream.key, reply.seq));
    others.delete(reply);
    if (others.size === 0) this.byRequest.delete(reply.request);
  }
}

import type { StoredFinding, StreamHeader, StreamId, StreamPosition } from "../../../protocol/records.js";
import { applicationTopic, type Topic } from "../../../protocol/topic.js";
import { URGENT_RANKS } from "../base/index.js";
import { readStreamKey, type RangeMap } from "../streams/index.js";
import type { OwnedLane } from "./message.js";

/**
 * An unsettled place at the sender. `due`: its body is to be sent. `stored`: the recipient has the body. `failed`: the
 * place holds the stream. `blocked`: it waits for the message's earlier place. The rest are tombstones, due or sent.
 */
export type OutState = "due" | "sent" | "stored" | "failed" | "blocked" | Tombstone | `${Tombstone}Sent`;
export type Tombstone = (typeof TOMBSTONES)[number];

export const TOMBSTONES = ["cancel", "expire", "hold"] as const;
/** What a tombstone that was sent becomes when it is due again. */
export const SENT_TOMBSTONES: Partial<Record<OutState, Tombstone>> = {
  cancelSent: "cancel",
  expireSent: "expire",
  holdSent: "hold",
};
export const HOLDING: readonly OutState[] = ["failed", "hold", "holdSent"];
export const WITHDRAWN: readonly OutState[] = ["cancel", "cancelSent", "expire", "expireSent"];

export interface OutStreamRecord extends StreamId, OwnedLane {
  /** Where the stream is sent. Undefined while no station is known to have its listener. */
  station: number | undefined;
  /** The stream's position among the unsettled streams of its recipient and lane. */
  order: number;
  last: number;
  /** For events: the stream's earlier stations, its source's stay (see `SourceCount`), and the stream it follows. */
  tried?: number[];
  stay?: number;
  follows?: StreamPosition["after"];
  /** The places up to here may have been handed over at an earlier station, with no hand-off to say so. */
  seenThrough?: number;
  /** The recipient has no room. Only one message is then sent, and only when `mayTryOne` is set. */
  full?: boolean;
  /** What the recipient last said of its application. */
  attention?: StoredFinding;
  /** The relay or courier that last took over one of the stream's bodies. */
  via?: number | "courier";
  /** For a large body that is due: the next part to send, by seq. */
  parts: Record<string, number>;
}

export class OutStream {
  mayTryOne = false;
  /** A probe is due that asks whether there is room for the next body. */
  asksForRoom = false;
  /** The place that the recipient last had no room for. */
  refusedSeq = 0;
  /** Some bodies were sent with nobody answering, so `unknown` is no sign that the recipient lost them. */
  wasSentBlind = false;
  /** Receipts for flooded messages may be waiting for a ride until then. */
  probesFromMs = -Infinity;
  probe: { first: number; count: number } | undefined;
  recipientLane: string;

  constructor(
    readonly key: string,
    readonly record: OutStreamRecord,
    readonly ranges: RangeMap<OutState>,
  ) {
    this.recipientLane = recipientLaneKey(key, record);
  }

  /** The stream as the wire names it. */
  get header(): StreamHeader {
    const { run, number, topic, ordered } = this.record;
    return { run, number, topic: topic.encoded, ordered };
  }

  get isFull(): boolean {
    return this.record.full === true;
  }

  get floor(): number {
    return this.ranges.from(0)?.first ?? this.record.last + 1;
  }

  /** The place to send next. In an unordered stream, a refused message does not keep the others from being tried. */
  get nextDue(): number {
    const from = this.isFull && !this.record.ordered ? this.refusedSeq + 1 : 0;
    return (this.ranges.find(["due"], from) ?? this.ranges.find(["due"]))!.first;
  }

  get hasBodyDue(): boolean {
    return this.ranges.has("due") && (!this.isFull || this.mayTryOne);
  }

  get hasNoticeDue(): boolean {
    return this.probe !== undefined || this.asksForRoom || this.ranges.hasAny(TOMBSTONES);
  }

  /** Whether a message has not been confirmed, and the recipient is not known to lack room. */
  get isSending(): boolean {
    return !this.isFull && (this.ranges.has("due") || this.ranges.has("sent"));
  }

  get isUrgent(): boolean {
    return this.record.precedence < URGENT_RANKS.length && this.isSending;
  }

  get isDue(): boolean {
    return this.ranges.length > 0 && (this.hasBodyDue || this.hasNoticeDue);
  }
}

/** The topic of a lane's new streams. An event's names no application, since a source has only one. */
export const wireTopic = ({ topic, application }: OwnedLane): Topic =>
  topic.kind === "application" && topic.sender !== application
    ? applicationTopic(topic.name, { ...topic, sender: application })
    : topic;

export const laneKey = (lane: OwnedLane): string =>
  `${lane.precedence}${Number(lane.ordered)}${wireTopic(lane).encoded}`;

/** The lane that a new stream for this message is in. */
export function streamLane(message: OwnedLane): OwnedLane {
  const { precedence, ordered, application } = message;
  return { topic: wireTopic(message), precedence, ordered, ...(application !== undefined && { application }) };
}

/** A key that is equal for all streams of one lane to one recipient, in whichever run. */
export const recipientLaneKey = (streamKey: string, record: OutStreamRecord): string =>
  `${readStreamKey(streamKey).station} ${laneKey(record)}`;

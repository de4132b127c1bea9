import type { StreamHead, StreamId, StreamPosition } from "../../../protocol/records.js";
import type { Topic } from "../../../protocol/topic.js";
import { readStreamKey, type RangeMap } from "../streams/index.js";

/**
 * An unsettled place at the sender. `due`: its body is to be sent. `stored`: the recipient has it. `failed`: it holds
 * the stream. `blocked`: it waits until the message's earlier place is settled. The rest are tombstones, due or sent.
 */
export type OutState = "due" | "sent" | "stored" | "failed" | "blocked" | Tombstone | `${Tombstone}Sent`;
export type Tombstone = "cancel" | "expire" | "hold";

export const TOMBSTONES = ["cancel", "expire", "hold"] as const;
/** What a tombstone that was sent becomes when it is due again. */
export const SENT_TOMBSTONES: Partial<Record<OutState, Tombstone>> = {
  cancelSent: "cancel",
  expireSent: "expire",
  holdSent: "hold",
};
export const HOLDING: readonly OutState[] = ["failed", "hold", "holdSent"];
export const WITHDRAWN: readonly OutState[] = ["cancel", "cancelSent", "expire", "expireSent"];

export interface OutStreamRecord extends StreamId {
  topic: Topic;
  ordered: boolean;
  /** Where it is sent. Undefined while no station is known to have its listener. */
  station: number | undefined;
  precedence: number;
  /** Its position among the unsettled streams of its recipient, topic and precedence. */
  order: number;
  last: number;
  /** For events: every station that it has been sent to, and what is known of its source's earlier streams. */
  tried?: number[];
  stay?: number;
  follows?: Follows;
  /** The places up to here went to a station that has lost the listener without handing it over. */
  seenThrough?: number;
  /** The recipient has no room. Then only one message is sent, and only when `trial` is set. */
  full?: boolean;
  /** Who last took over a body of it, if not the recipient. */
  via?: number | "courier";
  /** For a large body that is due: the next part to send, by seq. */
  parts: Record<string, number>;
}

export type Follows = NonNullable<StreamPosition["after"]>;

export class OutStream {
  mayTryOne = false;
  /** A probe is to ask whether there is room for the next body. */
  asksForRoom = false;
  refused = 0;
  /** Some of it was sent with nobody answering, so `unknown` is no sign that the recipient lost anything. */
  sentBlind = false;
  probe: { first: number; count: number } | undefined;
  readonly recipientLane: string;

  constructor(
    readonly key: string,
    readonly record: OutStreamRecord,
    readonly ranges: RangeMap<OutState>,
  ) {
    this.recipientLane = recipientLaneKey(key, record);
  }

  /** How the wire names it. */
  get head(): StreamHead {
    const { run, number, topic, ordered } = this.record;
    return { run, number, topic: topic.encoded, ordered };
  }

  get full(): boolean {
    return this.record.full === true;
  }

  get floor(): number {
    return this.ranges.from(0)?.first ?? this.record.last + 1;
  }

  /** Out of order, a message that was refused does not keep the others from being tried. */
  get nextDue(): number {
    const from = this.full && !this.record.ordered ? this.refused + 1 : 0;
    return (this.ranges.find(["due"], from) ?? this.ranges.find(["due"]))!.first;
  }

  get bodyDue(): boolean {
    return this.ranges.has("due") && (!this.full || this.mayTryOne);
  }

  get noticeDue(): boolean {
    return this.probe !== undefined || this.asksForRoom || TOMBSTONES.some((state) => this.ranges.has(state));
  }

  get isDue(): boolean {
    return this.ranges.length > 0 && (this.bodyDue || this.noticeDue);
  }
}

/** A lane is one topic, precedence and ordering. Its messages from one run to one recipient are a stream. */
export const laneKey = ({
  precedence,
  ordered,
  topic,
}: Pick<OutStreamRecord, "precedence" | "ordered" | "topic">): string =>
  `${precedence}${Number(ordered)}${topic.encoded}`;

/** The same for all streams of one lane to one recipient, in whichever run. */
export const recipientLaneKey = (streamKey: string, record: OutStreamRecord): string =>
  `${readStreamKey(streamKey).station} ${laneKey(record)}`;

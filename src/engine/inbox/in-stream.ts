import type { StreamId, StreamPosition } from "../../../protocol/records.js";
import type { Topic } from "../../../protocol/topic.js";
import type { Interval } from "../base/index.js";
import { shownTopic, type RangeMap } from "../streams/index.js";

/**
 * A place at the recipient. `handed`: the present consumer has it. `orphaned`: an earlier one had it, and its
 * verdict is still taken. `seen`: it was taken back. `rejected` and `lapsed` hold the stream until a resend.
 */
export type InState = "partial" | "waiting" | "seen" | "handed" | "orphaned" | "rejected" | "lapsed" | Final;
export type Final = "pass" | Skip;
export type Skip = "cancelled" | "expired" | "forgotten" | "discarded";

const FINAL: readonly (InState | undefined)[] = ["pass", "cancelled", "expired", "forgotten", "discarded"];
export const isFinal = (state: InState | undefined): state is Final => FINAL.includes(state);
/** These hold an ordered stream until the sender resends or cancels. */
export const isHolding = (state: InState | undefined): state is "rejected" | "lapsed" =>
  state === "rejected" || state === "lapsed";
export const isInHand = (state: InState | undefined): boolean => state === "handed" || state === "orphaned";

export interface InStreamRecord extends StreamId {
  topic: Topic;
  ordered: boolean;
  from: number;
  precedence: number;
  /** When it was first heard of, in powered time. */
  heardAtMs?: number;
  /** The highest floor that the sender has named. */
  floor: number;
  /** The stream that it waits for, and null once the sender has said that there is none. */
  after?: StreamPosition["after"] | null;
  /** For a listener that has moved here: it may have seen the places up to this one at its last station. */
  seenThrough?: number;
  /** The highest number among its messages. Absent in a stream from before format 3. */
  highest?: number;
  /** Its sender's box has been replaced since it began. */
  replaced?: true;
  /** If its sender was removed or replaced: the places up to here may still be handed over. */
  approved?: number;
  /** The same for single places of an unordered stream. */
  approvedPlaces?: number[];
  /** The largest message that was refused for lack of room, until there is room again. */
  refusedBytes?: number;
  /** Places that the sender has yet to be told about. */
  owed: Interval[];
  /** How many arrivals and details it has, and the room that the arrivals take. */
  arrivals: number;
  details: number;
  bytes: number;
  /** The room that the stream itself takes. */
  charged: number;
}

export class InStream {
  /** What it adds to the inbox's quotas. */
  countedBytes = 0;
  readonly consumerKey: string;
  private watermark = 0;

  constructor(
    readonly key: string,
    readonly record: InStreamRecord,
    readonly ranges: RangeMap<InState>,
  ) {
    this.consumerKey = consumerKey(record.topic.kind, shownTopic(record.topic));
  }

  /** The first place that is not settled. */
  get head(): number {
    for (let range; (range = this.ranges.from(this.watermark + 1)); this.watermark = range.last) {
      if (range.first > this.watermark + 1 || !isFinal(range.state)) break;
    }
    return this.watermark + 1;
  }

  /** The places between two that have a state and are not settled. */
  unsettled(first = this.head, last = Infinity): Interval[] {
    return this.ranges
      .within(first, last)
      .flatMap((range): Interval[] => (isFinal(range.state) ? [] : [[range.first, range.last]]));
  }

  get isOpen(): boolean {
    return this.record.arrivals > 0 || this.record.owed.length > 0;
  }
}

/** One consumer takes one application topic, all the events for one listener, or the gateways' own messages. */
export const consumerKey = (kind: Topic["kind"], name = ""): string => `${kind} ${name}`;

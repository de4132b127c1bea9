import type { StoredFinding, StreamId, StreamPosition } from "../../../protocol/records.js";
import { roleOf, type Topic } from "../../../protocol/topic.js";
import type { Interval } from "../base/index.js";
import { keyOf } from "../storage/index.js";
import { shownTopic, type Lane, type RangeMap } from "../streams/index.js";

/**
 * A place at the recipient. `handed`: the present consumer has its message. `orphaned`: an earlier consumer had it, and
 * a verdict is still taken. `seen`: it was taken back. `rejected` and `lapsed` hold the stream until a resend.
 */
export type InState = "partial" | "waiting" | "seen" | "handed" | "orphaned" | "rejected" | "lapsed" | Final;
type Final = "pass" | Skip;
export type Skip = "cancelled" | "expired" | "forgotten" | "discarded";

export const READY: readonly InState[] = ["waiting", "seen", "orphaned"];
/** The states of a whole message that has no verdict. */
export const STORED: readonly InState[] = ["handed", ...READY];
const FINAL: readonly (InState | undefined)[] = ["pass", "cancelled", "expired", "forgotten", "discarded"];
export const isFinal = (state: InState | undefined): state is Final => FINAL.includes(state);
/** Whether the state holds an ordered stream until the sender resends or cancels. */
export const isHolding = (state: InState | undefined): state is "rejected" | "lapsed" =>
  state === "rejected" || state === "lapsed";
export const isInHand = (state: InState | undefined): boolean => state === "handed" || state === "orphaned";

export interface InStreamRecord extends StreamId, Lane {
  from: number;
  /** When the stream was first heard of, in powered time. */
  heardAtMs?: number;
  /** The highest floor that the sender has named. */
  floor: number;
  /** The stream that this one waits for, and null once the sender has said that there is none. */
  after?: StreamPosition["after"] | null;
  /** The application may have seen the places up to here, before its listener moved or the store was damaged. */
  seenThrough?: number;
  /** The highest number among the stream's messages. Absent in a stream from before format 3. */
  highest?: number;
  /**
   * The stream came in a hand-off, which any member can invent, and its sender has yet to name its topic here. No receipt
   * goes until then, so `owed` keeps the places that need one.
   */
  unconfirmed?: { owed: Interval[] };
  /** The sender's box has been replaced since the stream began. */
  replaced?: true;
  /** If the sender was removed or replaced: the places up to here may still be handed over. */
  approved?: number;
  /** The same for single places of an unordered stream. */
  approvedPlaces?: number[];
  /** The largest message that was refused for lack of room, until there is room again. */
  refusedBytes?: number;
  /** What the latest receipt said of the stored messages. */
  reported?: StoredFinding;
  /** Places that the sender has yet to be told about. */
  owed: Interval[];
  /** How many messages and details the stream has, and the room that the messages take. */
  arrivals: number;
  details: number;
  bytes: number;
  /** The room that the stream itself takes. */
  charged: number;
}

export class InStream {
  /** The bytes that the stream adds to the inbox's quotas, and the application whose quotas they are. */
  countedBytes = 0;
  countedFor: string | undefined;
  readonly consumerKey: string;
  /** An ordered stream's name, as applications see it. */
  readonly shown: string;
  private settledThrough = 0;

  constructor(
    readonly key: string,
    readonly record: InStreamRecord,
    readonly ranges: RangeMap<InState>,
  ) {
    this.shown = `${record.from}-${keyOf(record.run)}-s${record.number}`;
    this.consumerKey =
      roleOf(record.topic) === "reply" ? REPLIES : consumerKey(record.topic.kind, shownTopic(record.topic));
  }

  /** The first place that is not settled. */
  get head(): number {
    let range = this.ranges.from(this.settledThrough + 1);
    while (range && range.first <= this.settledThrough + 1 && isFinal(range.state)) {
      // eslint-disable-next-line no-restricted-syntax -- Only a cache.
      this.settledThrough = range.last;
      range = this.ranges.from(this.settledThrough + 1);
    }
    return this.settledThrough + 1;
  }

  /** Returns the places from `first` to `last` that have a state and are not settled. */
  unsettled(first = this.head, last = Infinity): Interval[] {
    return this.placesWhere(first, last, (state) => !isFinal(state));
  }

  placesWhere(first: number, last: number, test: (state: InState) => boolean): Interval[] {
    const ranges = this.ranges.within(first, last).filter(({ state }) => test(state));
    return ranges.map((range) => [range.first, range.last]);
  }

  get isOpen(): boolean {
    return this.record.arrivals > 0 || this.record.owed.length > 0;
  }
}

/** Stands for the consumer of replies to requests, each of which goes to the connection that waits for it. */
export const REPLIES = "replies";

/** One consumer takes one application topic, all the events for one listener, or the gateways' own messages. */
export const consumerKey = (kind: Topic["kind"], name = ""): string => `${kind} ${name}`;

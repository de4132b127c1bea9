import type { CarriedStream, ForgottenBound, StreamEnd } from "../../../protocol/hand-off.js";
import { eventTopic, type EventTopic } from "../../../protocol/topic.js";
import { numbersIn } from "../base/index.js";
import { nameKey } from "../storage/index.js";
import type { MessageId } from "../streams/index.js";
import type { Forgotten } from "./forgotten.js";
import { consumerKey, isFinal, isHolding, isInHand, type InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessages } from "./inbox-messages.js";
import type { Settling } from "./settling.js";

/** `waiter` comes after a stream that cannot go on until the station `from` sends more of it. */
export interface StreamGap {
  waiter: InStream;
  from: number;
  end: StreamEnd;
}

/** The streams that come to a listener, which go with it when it moves. The events that wait in them do not. */
export class ListenerStreams {
  constructor(
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly settling: Settling,
    private readonly forgotten: Forgotten,
  ) {}

  hasInHand(listener: string): boolean {
    return this.openTo(listener).some(({ ranges }) => ranges.has("handed") || ranges.has("orphaned"));
  }

  gaps(listener: string): StreamGap[] {
    const gaps: StreamGap[] = [];
    const waiters = new Set(this.openTo(listener));
    for (const waiter of waiters) {
      const { after } = waiter.record;
      if (!after) continue;
      const { from = waiter.record.from, run, number, last } = after;
      const earlier = this.streams.find(from, after);
      if (earlier) waiters.add(earlier);
      const next = earlier?.ranges.at(earlier.head);
      const flows = next === "waiting" || next === "seen" || isInHand(next);
      if (!earlier || (earlier.head <= last && !flows)) gaps.push({ waiter, from, end: { run, number, last } });
    }
    return gaps;
  }

  stopWaiting({ waiter }: StreamGap): void {
    this.streams.stopFollowing(waiter);
  }

  /** Whether an event waits here, or a receipt for one is owed. */
  hasOpen(listener: string): boolean {
    return this.openTo(listener).some(({ isOpen }) => isOpen);
  }

  /** One of the listener's streams is being evicted. Ids stay behind in a move, so a bound on them goes along instead. */
  doubt(listener: string, last: MessageId): void {
    this.forgotten.add(last, nameKey(listener));
  }

  /** `id` has the run of the event's stream. */
  mayHaveSeen(listener: string, id: MessageId): boolean {
    return this.forgotten.covers(id, nameKey(listener));
  }

  bounds(listener: string): ForgottenBound[] {
    return this.forgotten.of(nameKey(listener));
  }

  snapshot(listener: string): CarriedStream[] {
    return this.streams.toListener(listener).map((stream) => {
      const { from, run, number, topic, precedence, ordered, floor, after, owed, highest } = stream.record;
      const all = stream.ranges.within(1, Infinity);
      const ranges = all.flatMap(({ first, last, state }): CarriedStream["ranges"] =>
        isFinal(state) || isHolding(state) ? [[first, last, state]] : [],
      );
      const settled = (seq: number): boolean => ranges.some(([first, last]) => seq >= first && seq <= last);
      const details = this.messages
        .detailed(stream, 1, Infinity)
        .filter(settled)
        .map((seq) => ({ seq, ...this.messages.detail(stream, seq)! }));
      const seenThrough = [...numbersIn(stream.unsettled())].reduce(
        (most, seq) => (stream.ranges.at(seq) === "seen" || this.messages.at(stream, seq)?.seen ? seq : most),
        stream.record.seenThrough ?? 0,
      );
      return {
        from,
        run,
        number,
        source: (topic as EventTopic).source,
        precedence,
        ordered,
        floor,
        after,
        seenThrough,
        ranges,
        details,
        owed,
        highest,
      };
    });
  }

  /** Returns the stations that had something unsettled here, or had not been told that it is. */
  remove(listener: string): Set<number> {
    const senders = new Set<number>();
    for (const stream of this.streams.toListener(listener)) {
      if (stream.isOpen) senders.add(stream.record.from);
      for (const seq of numbersIn(stream.unsettled())) this.settling.remove(stream, seq);
      this.messages.dropDetails(stream);

      this.streams.remove(stream);
    }
    for (const { from } of this.bounds(listener)) this.forgotten.remove(from, nameKey(listener));
    return senders;
  }

  install(listener: string, carried: readonly CarriedStream[], bounds: readonly ForgottenBound[]): void {
    for (const bound of bounds) this.forgotten.merge(bound, nameKey(listener));
    for (const {
      from,
      source,
      precedence,
      floor,
      after,
      seenThrough,
      ranges,
      details,
      owed,
      highest,
      ...head
    } of carried) {
      if (this.streams.find(from, head)) continue;
      const stream = this.streams.create(from, precedence, { ...head, topic: eventTopic(listener, source) });
      Object.assign(stream.record, { floor, after, seenThrough, highest });
      for (const [first, last, state] of ranges) {
        if (first <= last && (isFinal(state) || last - first < ranges.length + details.length + 4096))
          this.streams.set(stream, first, last, state);
      }
      for (const { seq, ...detail } of details) if (stream.ranges.at(seq)) this.messages.setDetail(stream, seq, detail);
      for (const [first, last] of owed) if (first <= last) this.streams.owe(stream, first, last);
    }
  }

  /** The listener's streams that have something waiting or owe a receipt. */
  private openTo(listener: string): InStream[] {
    return [...this.streams.forConsumer(consumerKey("event", listener))];
  }
}

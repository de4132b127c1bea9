import { eventTopic, readEventTopic } from "../../../protocol/event-records.js";
import type { CarriedStream, ForgottenBound, StreamEnd } from "../../../protocol/hand-off.js";
import type { Context } from "../base/index.js";
import type { Table } from "../storage/index.js";
import type { MessageId } from "../streams/index.js";
import type { Forgotten } from "./forgotten.js";
import { isFinal, isInHand, type InStream, type InStreams } from "./in-streams.js";
import { idOf, type InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";

export const listenerKey = (listener: string): string => `${encodeURIComponent(listener)}/`;

/** `waiter` comes after a stream that cannot go on until the station `from` sends more of it. */
export interface Gap {
  waiter: InStream;
  from: number;
  end: StreamEnd;
}

/** The streams that come to a listener, which go with it when it moves. The events that wait in them do not. */
export class ListenerStreams {
  private readonly index: Table<true>;

  constructor(
    context: Context,
    private readonly streams: InStreams,
    private readonly arrivals: InboxMessages,
    private readonly ids: KnownIds,
    private readonly forgotten: Forgotten,
  ) {
    this.index = context.tables.table("listenerStreams");
    streams.onCreate = ({ key, record }) => {
      const listener = readEventTopic(record.topic)?.listener;
      if (listener !== undefined) this.index.put(listenerKey(listener) + key, true);
    };
  }

  hasInHand(listener: string): boolean {
    return [...this.streams.onTopic(eventTopic(listener, ""))].some(
      ({ ranges }) => ranges.has("offered") || ranges.has("orphaned"),
    );
  }

  gaps(listener: string): Gap[] {
    const gaps: Gap[] = [];
    const waiters = new Set(this.streams.onTopic(eventTopic(listener, "")));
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

  stopWaiting({ waiter }: Gap): void {
    this.streams.stopFollowing(waiter);
  }

  /** Whether an event waits here, or a receipt for one is owed. */
  hasOpen(listener: string): boolean {
    return [...this.streams.onTopic(eventTopic(listener, ""))].some(({ isOpen }) => isOpen);
  }

  /** One of the listener's streams is being evicted. Ids stay behind in a move, so a bound on them goes along instead. */
  doubt(listener: string, last: MessageId): void {
    this.forgotten.add(last, listenerKey(listener));
  }

  /** `id` has the run of the event's stream. */
  mayHaveSeen(listener: string, id: MessageId): boolean {
    return this.forgotten.covers(id, listenerKey(listener));
  }

  bounds(listener: string): ForgottenBound[] {
    return this.forgotten.of(listenerKey(listener));
  }

  unlist({ key, record }: InStream): void {
    const listener = readEventTopic(record.topic)?.listener;
    if (listener !== undefined) this.index.delete(listenerKey(listener) + key);
  }

  snapshot(listener: string): CarriedStream[] {
    return this.of(listener).map((stream) => {
      const { from, run, number, topic, precedence, ordered, floor, after, owed, highest } = stream.record;
      const all = stream.ranges.within(1, Infinity);
      const ranges = all.flatMap(({ first, last, state }): CarriedStream["ranges"] =>
        isFinal(state) || state === "rejected" || state === "lapsed" ? [[first, last, state]] : [],
      );
      const settled = (seq: number): boolean => ranges.some(([first, last]) => seq >= first && seq <= last);
      const details = this.arrivals
        .detailed(stream, 1, Infinity)
        .filter(settled)
        .map((seq) => ({ seq, ...this.arrivals.detail(stream, seq)! }));
      const seenThrough = this.liveSeqs(stream).reduce(
        (most, seq) => (stream.ranges.at(seq) === "seen" || this.arrivals.at(stream, seq)?.seen ? seq : most),
        stream.record.seenThrough ?? 0,
      );
      return {
        from,
        run,
        number,
        source: readEventTopic(topic)!.source,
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
    for (const stream of this.of(listener)) {
      if (stream.isOpen) senders.add(stream.record.from);
      for (const seq of this.liveSeqs(stream)) {
        const arrival = this.arrivals.at(stream, seq);
        const known = arrival && this.ids.get(idOf(stream, arrival));
        const seen = arrival?.seen || isInHand(stream.ranges.at(seq));
        if (arrival && known?.stream === stream.key && known.seq === seq) {
          this.ids.settle(idOf(stream, arrival), {
            stream: stream.key,
            seq,
            verdict: arrival.failed ? "fail" : "none",
            seen,
          });
        }
        if (arrival) this.arrivals.remove(stream, seq, arrival);
      }
      this.arrivals.dropDetails(stream);
      this.unlist(stream);
      this.streams.remove(stream);
    }
    for (const { from } of this.bounds(listener)) this.forgotten.remove(from, listenerKey(listener));
    return senders;
  }

  install(listener: string, carried: readonly CarriedStream[], bounds: readonly ForgottenBound[]): void {
    for (const bound of bounds) this.forgotten.merge(bound, listenerKey(listener));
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
      for (const { seq, ...detail } of details) if (stream.ranges.at(seq)) this.arrivals.setDetail(stream, seq, detail);
      for (const [first, last] of owed) if (first <= last) this.streams.owe(stream, first, last);
    }
  }

  private of(listener: string): InStream[] {
    return this.index
      .keys(listenerKey(listener))
      .map((key) => this.streams.load(key.slice(listenerKey(listener).length))!);
  }

  private liveSeqs(stream: InStream): number[] {
    const live = stream.ranges.within(stream.head, Infinity).filter(({ state }) => !isFinal(state));
    return live.flatMap(({ first, last }) => Array.from({ length: last - first + 1 }, (_, at) => first + at));
  }
}

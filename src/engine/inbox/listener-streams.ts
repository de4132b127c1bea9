import { MAX_UINT } from "../../../protocol/cbor.js";
import type { CarriedStream, HandOff, StreamEnd } from "../../../protocol/hand-off.js";
import type { StreamHeader } from "../../../protocol/records.js";
import { eventTopic, type EventTopic } from "../../../protocol/topic.js";
import { numbersIn } from "../base/index.js";
import type { MessageId } from "../streams/index.js";
import type { Forgotten } from "./forgotten.js";
import { isFinal, isHolding, isInHand, type InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessages } from "./inbox-messages.js";
import type { Settling } from "./settling.js";

/** A stream, `waiter`, that follows another which cannot go on until the station `from` sends more of it. */
interface StreamGap {
  waiter: InStream;
  from: number;
  end: StreamEnd;
}

/** The streams to a listener, which go with the listener when it moves. The events that wait in them do not. */
export class ListenerStreams {
  constructor(
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly settling: Settling,
    private readonly forgotten: Forgotten,
  ) {}

  hasInHand(listener: string): boolean {
    return this.streams.openTo(listener).some(({ ranges }) => ranges.has("handed") || ranges.has("orphaned"));
  }

  gaps(listener: string): StreamGap[] {
    const gaps: StreamGap[] = [];
    const waiters = new Set(this.streams.openTo(listener));
    for (const waiter of waiters) {
      const { after } = waiter.record;
      if (!after) continue;
      const { from = waiter.record.from, run, number, last } = after;
      const earlier = this.streams.findEarlier(waiter, from, after);
      if (earlier) waiters.add(earlier);
      const next = earlier?.ranges.at(earlier.head);
      const canGoOn = next === "waiting" || next === "seen" || isInHand(next);
      if (!earlier || (earlier.head <= last && !canGoOn)) gaps.push({ waiter, from, end: { run, number, last } });
    }
    return gaps;
  }

  /** Ends the wait for a stream, because its sender has nothing more to send of it. */
  closeGap(listener: string, from: number, { run, number, last }: StreamEnd): void {
    for (const gap of this.gaps(listener)) {
      const isThatStream = gap.from === from && gap.end.run === run && gap.end.number === number;
      if (isThatStream && gap.end.last <= last) this.streams.stopFollowing(gap.waiter);
    }
  }

  /** Whether an event waits here, or a receipt for one is owed. */
  hasOpen(listener: string): boolean {
    return this.streams.openTo(listener).some(({ isOpen }) => isOpen);
  }

  /** Has the events that wait here marked as redelivered. */
  markSeen(listener: string): void {
    for (const stream of this.streams.openTo(listener))
      for (const { first, last } of stream.ranges.findAll(["waiting"], 1))
        this.streams.set(stream, first, last, "seen");
  }

  /** Drops the events that have no verdict. Receipts that are owed still go. */
  dropWaiting(listener: string): void {
    for (const stream of this.streams.openTo(listener)) {
      const ranges = [...stream.ranges.within(1, Infinity)].filter(({ state }) => !isFinal(state) && !isHolding(state));
      for (const seq of numbersIn(ranges.map(({ first, last }) => [first, last]))) this.settling.empty(stream, seq);
    }
  }

  /** Whether the listener may have seen the event in a stream that was evicted. `id` has the run of the stream. */
  mayHaveSeen(listener: string, id: MessageId): boolean {
    return this.forgotten.covers(id, listener);
  }

  /** Returns what the listener's hand-off says of its streams. */
  snapshot(listener: string): Pick<HandOff, "streams" | "forgotten"> {
    const streams = this.streams.toListener(listener).map((stream) => this.carried(stream));
    const bounds = this.forgotten.of(listener);
    return { streams, forgotten: bounds.length > 0 ? bounds : undefined };
  }

  /** Removes the listener's streams. Returns the senders that had an event waiting here, or were owed a receipt. */
  remove(listener: string): Set<number> {
    const senders = new Set<number>();
    for (const stream of this.streams.toListener(listener)) {
      if (stream.isOpen) senders.add(stream.record.from);
      this.drop(stream);
    }
    for (const { from } of this.forgotten.of(listener)) this.forgotten.remove(from, listener);
    return senders;
  }

  /** Takes a hand-off's streams. Each is unconfirmed until its sender names it. */
  install({ listener, streams, forgotten = [] }: HandOff): void {
    for (const bound of forgotten) this.forgotten.merge(bound, listener);
    for (const carried of streams) {
      const { from, run, source, floor, after, seenThrough, ranges, details, owed, highest } = carried;
      const topic = eventTopic(listener, source);
      const held = this.streams.find(from, carried);
      // One of two topics for a stream is invented. The listener's events are then repeats, as after an eviction.
      if (held && held.record.topic.encoded !== topic.encoded)
        this.forgotten.add({ station: from, run, number: highest ?? MAX_UINT }, listener);
      if (held) continue;
      const stream = this.streams.create(from, carried, { ...carried, topic });
      Object.assign(stream.record, { floor, after, seenThrough, highest, unconfirmed: { owed: [] } });
      for (const [first, last, state] of ranges) {
        // Later work visits each place of a hold, so a range of holds must not be absurdly long.
        const isPlausible = isFinal(state) || last - first < ranges.length + details.length + 4096;
        if (first <= last && isPlausible) this.streams.set(stream, first, last, state);
      }
      for (const { seq, ...detail } of details) if (stream.ranges.at(seq)) this.messages.setDetail(stream, seq, detail);
      for (const [first, last] of owed) if (first <= last) this.streams.owe(stream, first, last);
    }
  }

  /** Compares an unconfirmed stream with its sender's own header. A stream with another topic was invented, and goes. */
  confirm(from: number, header: StreamHeader): void {
    const stream = this.streams.find(from, header);
    if (!stream?.record.unconfirmed) return;
    if (stream.record.topic.encoded !== header.topic) return this.drop(stream);
    const { owed } = stream.record.unconfirmed;
    delete stream.record.unconfirmed;
    this.streams.markChanged(stream);
    for (const [first, last] of owed) this.streams.owe(stream, first, last);
  }

  private drop(stream: InStream): void {
    for (const seq of numbersIn(stream.unsettled())) this.settling.remove(stream, seq);
    this.messages.dropDetails(stream);
    this.streams.remove(stream);
  }

  private carried(stream: InStream): CarriedStream {
    const { from, run, number, topic, precedence, ordered, floor, after, highest } = stream.record;
    const { owed } = stream.record.unconfirmed ?? stream.record;
    const ranges: CarriedStream["ranges"] = [];
    for (const { first, last, state } of stream.ranges.within(1, Infinity))
      if (isFinal(state) || isHolding(state)) ranges.push([first, last, state]);
    const details = this.messages
      .detailed(stream, 1, Infinity)
      .filter((seq) => ranges.some(([first, last]) => seq >= first && seq <= last))
      .map((seq) => ({ seq, ...this.messages.detail(stream, seq)! }));
    const lastSeen = [...numbersIn(stream.unsettled())].findLast((seq) => this.messages.wasSeen(stream, seq));
    const seenThrough = Math.max(lastSeen ?? 0, stream.record.seenThrough ?? 0);
    const names = { from, run, number, source: (topic as EventTopic).source };
    return { ...names, precedence, ordered, floor, after, seenThrough, ranges, details, owed, highest };
  }
}

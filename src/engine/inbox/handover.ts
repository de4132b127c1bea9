import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import { PRECEDENCES, type Body, type MessageHead } from "../../../protocol/api/types.js";
import { readEventTopic } from "../../../protocol/event-records.js";
import type { Connections, Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { keyOf } from "../storage/index.js";
import { formatId, isWellFormed, shownTopic } from "../streams/index.js";
import { isFinal, isInHand, type InState, type InStream, type InStreams, type Skip } from "./in-streams.js";
import type { InboxMessage, KnownId } from "./inbox-message.js";
import { idOf, type InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";
import type { Settling } from "./settling.js";
import { behindEarlierStreams } from "./stream-order.js";

const READY: readonly InState[] = ["waiting", "seen", "orphaned"];
/** Expired messages take no room on the connection, so the work of one step needs a bound of its own. */
const PLACES_A_STEP = 4096;

/** Unordered messages have no window. One waits only if this many of its sender's, or of its size, are unanswered. */
const UNORDERED_IN_HAND = { count: 4096, bytes: 256 * 1024 * 1024 };

/** A message as it is handed over. `source` and `mark` are an event's. */
export interface Offered {
  head: MessageHead;
  body: Body;
  from: number;
  source: string;
  mark: number;
}

interface Consumer {
  connection: number;
  window: number;
  /** While this is true, it is given only what it had in hand before. */
  closing?(): boolean;
  /** Returns a reason to reject the message unseen. */
  take(offered: Offered): string | undefined;
}

const causeOf = (withdrawn: Skip | "lapsed"): "cancelled" | "expired" =>
  withdrawn === "expired" || withdrawn === "lapsed" ? "expired" : "cancelled";

/** Hands messages to their topic's consumer: in order, within its window, and never past a hold. */
export class Handover {
  private readonly consumers = new Map<string, Consumer>();
  private readonly latest = new Map<number, { stream: InStream; atMs: number }>();
  private placesLeft = 0;
  /** Settling a place can free a stream that was looked at already. */
  private settledHere = false;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly connections: Connections,
    private readonly streams: InStreams,
    private readonly arrivals: InboxMessages,
    private readonly ids: KnownIds,
    private readonly settling: Settling,
  ) {}

  get consuming(): number[] {
    return [...this.consumers.values()].map(({ connection }) => connection).filter((connection) => connection >= 0);
  }

  isConsumed(topic: string): boolean {
    return this.consumers.has(topic);
  }

  consume(connection: number, { topic, window }: Params["consume"]): void {
    if (this.consumers.has(topic))
      throw new Refusal("topic_busy", "This topic already has a consumer. Stop that one first.");
    const take = ({ head, body }: Offered): undefined =>
      void this.connections.notify(
        connection,
        { method: "message", params: Object.assign(head, { body }) },
        body.bytes.length,
      );
    this.attach(topic, { connection, window, take });
  }

  attach(channel: string, consumer: Consumer): void {
    this.consumers.set(channel, consumer);
    this.streams.stirred.add(channel);
    this.streams.invite(channel);
  }

  detach(channel: string): void {
    if (this.consumers.delete(channel)) for (const stream of this.streams.onTopic(channel)) this.streams.orphan(stream);
  }

  drained(connection: number): void {
    for (const [topic, consumer] of this.consumers)
      if (consumer.connection === connection) this.streams.stirred.add(topic);
  }

  closed(connection: number): void {
    for (const [channel, consumer] of this.consumers) if (consumer.connection === connection) this.detach(channel);
  }

  handedAtMs(station: number): number | undefined {
    const latest = this.latest.get(station);
    return latest?.stream.ranges.has("offered") ? latest.atMs : undefined;
  }

  /** Marks a message that is in hand, and tells its consumer. Only the verdict settles it. */
  withdraw(stream: InStream, seq: number, how: Skip | "lapsed"): void {
    const arrival = this.arrivals.at(stream, seq)!;
    const topic = shownTopic(stream.record.topic);
    const before = arrival.withdrawn;
    if (before !== undefined && (before !== "lapsed" || how === "lapsed")) return;
    this.arrivals.update(stream, seq, Object.assign(arrival, { withdrawn: how }));
    const consumer = this.consumers.get(stream.channel);
    if (!consumer || stream.ranges.at(seq) !== "offered") return;
    this.connections.notify(consumer.connection, {
      method: "withdrawn",
      params: { id: formatId(idOf(stream, arrival)), topic, cause: causeOf(how) },
    });
  }

  run(): void {
    this.placesLeft = PLACES_A_STEP;
    const { stirred } = this.streams;
    for (const topic of [...stirred]) {
      const consumer = this.consumers.get(topic);
      this.settledHere = false;
      if (consumer) this.serve(topic, consumer);
      if (this.placesLeft > 0 && !this.settledHere) stirred.delete(topic);
      else this.context.wake(this.context.nowMs);
    }
  }

  head(stream: InStream, seq: number, arrival: InboxMessage): MessageHead {
    const { from, run, number, topic, precedence, ordered } = stream.record;
    const id = formatId(idOf(stream, arrival));
    const state = stream.ranges.at(seq);
    return {
      id,
      from: this.directory.name(from),
      topic: shownTopic(topic),
      subject: arrival.subject,
      precedence: PRECEDENCES[precedence]!,
      stream: ordered ? `${from}-${keyOf(run)}-s${number}` : id,
      seq: ordered ? seq : 1,
      ageMs: this.context.poweredMs - arrival.bornAtMs,
      redelivered: arrival.seen || state === "seen" || state === "orphaned",
      withdrawn: arrival.withdrawn && causeOf(arrival.withdrawn),
    };
  }

  /** The box that sent it may have been captured, so only an operator can let it go to an application. */
  needsApproval({ record }: InStream, seq: number): boolean {
    const isApproved = seq <= (record.approved ?? 0) || record.approvedPlaces?.includes(seq) === true;
    return (record.replaced === true || !this.directory.has(record.from)) && !isApproved;
  }

  /** The earlier stream that this one waits for, if there is one. */
  awaited({ record }: InStream): InStream | "unheard" | undefined {
    const visited = new Set<InStream>();
    let waitsFor: InStream | undefined;
    for (let { after, from } = record; after;) {
      from = after.from ?? from;
      // What a moved source left unsettled at a removed station will never come.
      if (from !== record.from && !this.directory.has(from)) break;
      const earlier = this.streams.find(from, after);
      if (!earlier || visited.has(earlier)) return "unheard";
      visited.add(earlier);
      if (earlier.head <= after.last) waitsFor = earlier;
      ({ after } = earlier.record);
    }
    return waitsFor;
  }

  private serve(topic: string, consumer: Consumer): void {
    const all = this.streams.onTopic(topic);
    const behind = behindEarlierStreams(all, (stream) => this.canGoOn(stream));
    const ready = [...all].filter((stream) => !behind.has(stream) && READY.some((state) => stream.ranges.has(state)));
    for (const stream of ready.sort((a, b) => a.record.precedence - b.record.precedence)) {
      if (!this.hasRoom(consumer)) return;
      if (stream.record.ordered) this.serveInOrder(stream, consumer);
      else this.serveAny(stream, consumer);
      // To the back of the line, in case the connection fills before every stream has had a turn.
      if (all.delete(stream)) all.add(stream);
    }
  }

  /** One that needs approval counts, or approving it would hand old messages over after newer ones. */
  private canGoOn(stream: InStream): boolean {
    const state = stream.ranges.at(stream.head);
    return state !== undefined && (state === "offered" || READY.includes(state)) && !this.awaited(stream);
  }

  private hasRoom({ connection }: Consumer): boolean {
    return this.placesLeft > 0 && this.connections.hasRoom(connection);
  }

  private serveInOrder(stream: InStream, consumer: Consumer): void {
    if (this.awaited(stream)) return;
    let inHand = 0;
    for (let seq = stream.head; inHand < consumer.window && this.hasRoom(consumer);) {
      const range = stream.ranges.from(seq);
      if (!range || range.first > seq) return;
      if (range.state === "offered") inHand += range.last - seq + 1;
      if (range.state === "offered" || isFinal(range.state)) seq = range.last + 1;
      else if (!READY.includes(range.state) || !this.offer(stream, seq, consumer)) return;
    }
  }

  private serveAny(stream: InStream, consumer: Consumer): void {
    const { ranges } = stream;
    let inHand = ranges.placesIn("offered");
    for (let range = ranges.find(READY, stream.head); range && this.hasRoom(consumer);) {
      const weight = Math.max(
        this.arrivals.at(stream, range.first)!.size / UNORDERED_IN_HAND.bytes,
        1 / UNORDERED_IN_HAND.count,
      );
      if (inHand > 0 && (inHand + 1) * weight > 1) return;
      if (this.needsApproval(stream, range.first)) return this.serveApproved(stream, consumer);
      this.offer(stream, range.first, consumer);
      if (ranges.at(range.first) === "offered") inHand++;
      range = ranges.find(READY, range.first + 1);
    }
  }

  private serveApproved(stream: InStream, consumer: Consumer): void {
    for (const seq of stream.record.approvedPlaces ?? [])
      if (READY.includes(stream.ranges.at(seq)!) && this.hasRoom(consumer)) this.offer(stream, seq, consumer);
  }

  /** Hands a message over, or settles it if it must not be. False if it has to wait. */
  private offer(stream: InStream, seq: number, consumer: Consumer): boolean {
    if (this.needsApproval(stream, seq)) return false;
    if (consumer.closing?.() && stream.ranges.at(seq) !== "orphaned") return false;
    const arrival = this.arrivals.at(stream, seq)!;
    const id = idOf(stream, arrival);
    const known = this.ids.get(id);
    const elsewhere = known?.stream !== stream.key || known.seq !== seq;
    // Two copies of a sender's store can give one message two places. A verdict names only the id.
    if (known && elsewhere && !known.verdict && isInHand(this.streams.load(known.stream)?.ranges.at(known.seq)))
      return false;
    this.placesLeft--;
    const expired = (arrival.deadlineMs ?? Infinity) <= this.context.poweredMs;
    const how = arrival.holdOnExpiry ? "lapsed" : "expired";
    const orphaned = stream.ranges.at(seq) === "orphaned";
    if (known?.verdict === "pass") this.settling.passedBefore(stream, seq, known.revision ?? 0);
    else if (expired && !orphaned) this.settling.withdraw(stream, seq, how, arrival.attempt);
    else {
      if (expired) this.withdraw(stream, seq, how);
      if (known && elsewhere && this.wasSeen(known))
        this.arrivals.update(stream, seq, Object.assign(arrival, { seen: true }));
      const body = this.arrivals.body(stream, seq, arrival);
      const { from, topic } = stream.record;
      const offered = {
        head: this.head(stream, seq, arrival),
        body,
        from,
        source: readEventTopic(topic)?.source ?? "",
        mark: arrival.mark ?? seq,
      };
      const text = isWellFormed(body) ? consumer.take(offered) : "the body is not valid JSON";
      if (text === undefined) {
        if (elsewhere) this.ids.put(id, { stream: stream.key, seq });
        this.streams.set(stream, seq, seq, "offered");
        this.latest.set(from, { stream, atMs: this.context.nowMs });
        return true;
      }
      this.settling.hold(stream, seq, "rejected", { attempt: arrival.attempt, revision: arrival.revision, text });
    }
    return (this.settledHere = true);
  }

  /** A store that was restored or cloned can get a message's new place before it hears the end of the old one. */
  private wasSeen({ stream: key, seq, verdict, seen }: KnownId): boolean {
    if (verdict) return seen === true;
    const stream = this.streams.load(key);
    return stream !== undefined && (stream.ranges.at(seq) === "seen" || this.arrivals.at(stream, seq)?.seen === true);
  }
}

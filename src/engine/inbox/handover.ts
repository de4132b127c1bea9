import { Refusal } from "../../../protocol/api/errors.js";
import { headerBytes } from "../../../protocol/api/headers.js";
import type { Params, Results } from "../../../protocol/api/methods.js";
import { PRECEDENCES, type Body, type MessageHead, type Notifications } from "../../../protocol/api/types.js";
import { roleOf, type EventTopic, type Topic } from "../../../protocol/topic.js";
import type { Connections, Timers } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { formatId, isValidBody, shownTopic } from "../streams/index.js";
import { consumerKey, isFinal, isInHand, READY, REPLIES, STORED, type InStream, type Skip } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessage, KnownId } from "./inbox-message.js";
import { idOf, type InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";
import type { Settling } from "./settling.js";
import { behindEarlierStreams } from "./stream-order.js";

/** Bounds the work of one step. The connection's room does not, because expired messages take none of it. */
const PLACES_A_STEP = 4096;

/** Unordered messages have no window. A stream waits only when this many messages or bytes are in hand. */
const MAX_UNORDERED_IN_HAND = { count: 4096, bytes: 256 * 1024 * 1024 };

/** A message that another gateway sent to this one. It needs a verdict like any other. */
export interface GatewayDelivery {
  id: string;
  from: number;
  body: Body;
}

export interface Consumer {
  /** The application's connection, or undefined if the consumer is the gateway itself. */
  connection: number | undefined;
  window: number;
  /** For a listener: the sources whose events it takes, or `*` for any. */
  sources?: readonly string[];
  /** A listener that is about to move is given only what it had in hand before. */
  isClosing?: boolean;
}

const causeOf = (withdrawn: Skip | "lapsed"): "cancelled" | "expired" =>
  withdrawn === "expired" || withdrawn === "lapsed" ? "expired" : "cancelled";

/** Returns why the consumer must not be given the message, or undefined if it may be. */
function reasonToReject({ sources = [] }: Consumer, topic: Topic, body: Body): string | undefined {
  if (!isValidBody(body)) return "the body is not valid JSON";
  const isTaken = topic.kind !== "event" || sources.includes("*") || sources.includes(topic.source);
  return isTaken ? undefined : "the listener takes no unicast events from this source";
}

function asEvent(head: MessageHead, { listener, source }: EventTopic, seq: number, body: Body): Notifications["event"] {
  const { id, from: station, subject: type = "", redelivered, stream, withdrawn } = head;
  return { id, listener, source, station, type, seq, unicast: true, redelivered, stream, withdrawn, body };
}

/** Hands messages to their topic's consumer: in order, within its window, and never past a hold. */
export class Handover {
  private readonly consumers = new Map<string, Consumer>([
    [consumerKey("gateway"), { connection: undefined, window: 1 }],
  ]);
  private readonly forGateway: GatewayDelivery[] = [];
  private readonly latest = new Map<number, { stream: InStream; atMs: number }>();
  private placesLeft = 0;
  /** Whether `serve` has settled a place, which can free a stream that it had looked at already. */
  private hasSettledAny = false;

  constructor(
    private readonly timers: Timers,
    private readonly directory: Directory,
    private readonly connections: Connections,
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly ids: KnownIds,
    private readonly settling: Settling,
  ) {}

  get consuming(): number[] {
    return [...this.consumers.values()].flatMap(({ connection }) => connection ?? []);
  }

  /** The applications' topics that have a consumer. */
  get topics(): { topic: string; connection: number }[] {
    const start = consumerKey("application");
    return [...this.consumers]
      .filter(([key]) => key.startsWith(start))
      .map(([key, { connection }]) => ({ topic: key.slice(start.length), connection: connection! }));
  }

  isConsumed(key: string): boolean {
    return key === REPLIES || this.consumers.has(key);
  }

  consume(connection: number, { topic, window }: Params["consume"]): Results["consume"] {
    const key = consumerKey("application", topic);
    if (this.consumers.has(key))
      throw new Refusal("topic_busy", "This topic already has a consumer. Stop that one first.");
    this.attach(key, { connection, window });
    return {};
  }

  attach(key: string, consumer: Consumer): void {
    this.consumers.set(key, consumer);
    this.streams.toServe.add(key);
    this.streams.inviteRetries(key);
  }

  detach(key: string): void {
    this.consumers.delete(key);
    this.streams.toServe.add(key);
    for (const stream of this.streams.forConsumer(key)) this.streams.orphan(stream);
  }

  setClosing(listener: string, isClosing: boolean): void {
    const key = consumerKey("event", listener);
    const consumer = this.consumers.get(key);
    if (consumer) consumer.isClosing = isClosing;
    if (!isClosing) this.streams.toServe.add(key);
  }

  drained(connection: number): void {
    for (const [key, consumer] of this.consumers) if (consumer.connection === connection) this.streams.toServe.add(key);
  }

  closed(connection: number): void {
    for (const [key, consumer] of this.consumers) if (consumer.connection === connection) this.detach(key);
  }

  /** When a message from that station was last handed over, if its stream still has one in hand. */
  handedAtMs(station: number): number | undefined {
    const latest = this.latest.get(station);
    return latest?.stream.ranges.has("handed") ? latest.atMs : undefined;
  }

  /** Marks a message that is in hand as withdrawn, and tells its consumer. Only the verdict settles it. */
  withdraw(stream: InStream, seq: number, how: Skip | "lapsed"): void {
    const message = this.messages.need(stream, seq);
    const topic = shownTopic(stream.record.topic);
    const before = message.withdrawn;
    if (before !== undefined && (before !== "lapsed" || how === "lapsed")) return;
    this.messages.update(stream, seq, Object.assign(message, { withdrawn: how }));
    const connection = this.consumers.get(stream.consumerKey)?.connection;
    if (connection === undefined || stream.ranges.at(seq) !== "handed") return;
    const params = { id: formatId(idOf(stream, message)), topic, cause: causeOf(how) };
    this.connections.notify(connection, { method: "withdrawn", params });
  }

  /** Hands over what has become ready. Returns the messages that are for the gateway itself. */
  advance(): GatewayDelivery[] {
    this.placesLeft = PLACES_A_STEP;
    const { toServe } = this.streams;
    for (const key of [...toServe]) {
      const consumer = this.consumers.get(key);
      this.hasSettledAny = false;
      if (consumer) this.serve(key, consumer);
      if (this.placesLeft > 0 && !this.hasSettledAny) toServe.delete(key);
      else this.timers.wakeNow();
    }
    return this.forGateway.splice(0);
  }

  head(stream: InStream, seq: number, message: InboxMessage): MessageHead {
    const { from, topic, precedence, ordered } = stream.record;
    const id = formatId(idOf(stream, message));
    const state = stream.ranges.at(seq);
    return {
      id,
      from: this.directory.name(from),
      application: topic.kind === "application" ? topic.sender : undefined,
      topic: shownTopic(topic),
      subject: message.subject,
      headers: message.headers,
      replyTo: message.replyTo,
      request: roleOf(topic) === "request" || undefined,
      precedence: PRECEDENCES[precedence]!,
      stream: ordered ? stream.shown : id,
      seq: ordered ? seq : 1,
      ageMs: this.timers.poweredMs - message.bornAtMs,
      redelivered: message.seen || state === "seen" || state === "orphaned",
      withdrawn: message.withdrawn && causeOf(message.withdrawn),
    };
  }

  /** Whether an operator must approve the message, because its box was removed or replaced, and may be captured. */
  needsApproval({ record }: InStream, seq: number): boolean {
    const isApproved = seq <= (record.approved ?? 0) || record.approvedPlaces?.includes(seq) === true;
    return (record.replaced === true || !this.directory.has(record.from)) && !isApproved;
  }

  /** Returns the earlier stream that this one waits for, or "unheard" if nothing of that stream has come yet. */
  awaitedStream(stream: InStream): InStream | "unheard" | undefined {
    const { record } = stream;
    const visited = new Set<InStream>();
    let waitsFor: InStream | undefined;
    for (let { after, from } = record; after;) {
      from = after.from ?? from;
      // What a moved source left unsettled at a removed station will never come.
      if (from !== record.from && !this.directory.has(from)) break;
      const earlier = this.streams.findEarlier(stream, from, after);
      if (!earlier || visited.has(earlier)) return "unheard";
      visited.add(earlier);
      if (earlier.head <= after.last) waitsFor = earlier;
      ({ after } = earlier.record);
    }
    return waitsFor;
  }

  private serve(key: string, consumer: Consumer): void {
    const all = this.streams.forConsumer(key);
    const behind = behindEarlierStreams(all, (stream) => this.canGoOn(stream));
    const ready = [...all].filter((stream) => !behind.has(stream) && stream.ranges.hasAny(READY));
    for (const stream of ready.sort((a, b) => a.record.precedence - b.record.precedence)) {
      if (!this.hasRoom(consumer)) return;
      if (stream.record.ordered) this.serveInOrder(stream, consumer);
      else this.serveAny(stream, consumer);
      // The stream moves to the back, in case the connection fills before every stream has been served.
      all.delete(stream);
      all.add(stream);
    }
  }

  /** A stream that needs approval counts, or approving it would hand old messages over after newer ones. */
  private canGoOn(stream: InStream): boolean {
    const state = stream.ranges.at(stream.head);
    return state !== undefined && STORED.includes(state) && !this.awaitedStream(stream);
  }

  private hasRoom({ connection }: Consumer): boolean {
    return this.placesLeft > 0 && (connection === undefined || this.connections.hasRoom(connection));
  }

  private serveInOrder(stream: InStream, consumer: Consumer): void {
    if (this.awaitedStream(stream)) return;
    let inHand = 0;
    for (let seq = stream.head; inHand < consumer.window && this.hasRoom(consumer);) {
      const range = stream.ranges.from(seq);
      if (!range || range.first > seq) return;
      if (range.state === "handed") inHand += range.last - seq + 1;
      if (range.state === "handed" || isFinal(range.state)) seq = range.last + 1;
      else {
        const hasGoneOn = READY.includes(range.state) && this.handOver(stream, seq, consumer);
        if (!hasGoneOn) return;
      }
    }
  }

  private serveAny(stream: InStream, consumer: Consumer): void {
    const { ranges } = stream;
    let inHand = ranges.placesIn("handed");
    for (let range = ranges.find(READY, stream.head); range && this.hasRoom(consumer);) {
      const { size } = this.messages.need(stream, range.first);
      const { count, bytes } = MAX_UNORDERED_IN_HAND;
      if (inHand > 0 && (inHand >= count || (inHand + 1) * size > bytes)) return;
      if (this.needsApproval(stream, range.first)) return this.serveApproved(stream, consumer);
      this.handOver(stream, range.first, consumer);
      if (ranges.at(range.first) === "handed") inHand++;
      range = ranges.find(READY, range.first + 1);
    }
  }

  private serveApproved(stream: InStream, consumer: Consumer): void {
    for (const seq of stream.record.approvedPlaces ?? [])
      if (READY.includes(stream.ranges.at(seq)!) && this.hasRoom(consumer)) this.handOver(stream, seq, consumer);
  }

  /** Hands a message over, or settles it if it must not be handed over. Returns false if it has to wait. */
  handOver(stream: InStream, seq: number, consumer: Consumer): boolean {
    if (this.needsApproval(stream, seq)) return false;
    if (consumer.isClosing && stream.ranges.at(seq) !== "orphaned") return false;
    const message = this.messages.need(stream, seq);
    const id = idOf(stream, message);
    const known = this.ids.get(id);
    const isKnownElsewhere = known?.stream !== stream.key || known.seq !== seq;
    // Two copies of a sender's store can give a message two places. A verdict names only the id, so one must wait.
    if (known && isKnownElsewhere && !known.verdict && isInHand(this.streams.load(known.stream)?.ranges.at(known.seq)))
      return false;
    this.placesLeft--;
    const isExpired = this.messages.hasExpired(message);
    const how = message.holdOnExpiry ? "lapsed" : "expired";
    const isOrphaned = stream.ranges.at(seq) === "orphaned";
    if (known?.verdict === "pass") this.settling.passedBefore(stream, seq, known.revision ?? 0);
    else if (isExpired && !isOrphaned) this.settling.withdraw(stream, seq, how, message.attempt);
    else {
      if (isExpired) this.withdraw(stream, seq, how);
      if (known && isKnownElsewhere && this.wasSeen(known))
        this.messages.update(stream, seq, Object.assign(message, { seen: true }));
      const body = this.messages.body(stream, seq, message);
      const { from, topic } = stream.record;
      const text = reasonToReject(consumer, topic, body);
      if (text === undefined) {
        this.give(consumer, stream, this.head(stream, seq, message), body, message.eventSeq ?? seq);
        if (isKnownElsewhere) this.ids.put(id, { stream: stream.key, seq });
        this.streams.set(stream, seq, seq, "handed");
        this.latest.set(from, { stream, atMs: this.timers.nowMs });
        return true;
      }
      this.settling.hold(stream, seq, "rejected", { attempt: message.attempt, revision: message.revision, text });
    }
    this.hasSettledAny = true;
    return true;
  }

  private give({ connection }: Consumer, { record }: InStream, head: MessageHead, body: Body, eventSeq: number): void {
    const { topic, from } = record;
    const length = body.bytes.length + headerBytes(head.headers);
    if (connection === undefined) this.forGateway.push({ id: head.id, from, body });
    else if (topic.kind === "event")
      this.connections.notify(connection, { method: "event", params: asEvent(head, topic, eventSeq, body) }, length);
    else this.connections.notify(connection, { method: "message", params: Object.assign(head, { body }) }, length);
  }

  /** Whether the message was seen at its other place. A restored store can get a new place before the old one ends. */
  private wasSeen({ stream: key, seq, verdict, seen }: KnownId): boolean {
    if (verdict) return seen === true;
    const stream = this.streams.load(key);
    return stream !== undefined && this.messages.wasSeen(stream, seq);
  }
}

import { Refusal, refusalOr } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { Outcome } from "../../../protocol/api/types.js";
import { encodeGatewayMessage, type GatewayMessage, type StreamEnd } from "../../../protocol/hand-off.js";
import { EVERYONE } from "../../../protocol/roster.js";
import { eventTopic, GATEWAY_TOPIC } from "../../../protocol/topic.js";
import { numbersIn } from "../base/index.js";
import type { Reachability } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import { SHARES } from "../storage/index.js";
import { streamKey } from "../streams/index.js";
import type { Admission } from "./admission.js";
import { isEventStream, type EventStream } from "./event-streams.js";
import type { RecipientState, SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import { WITHDRAWN, type OutStreamRecord } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";
import type { Prober } from "./prober.js";
import type { ReceiptReader } from "./receipts.js";
import type { NewMessage, Sending } from "./sending.js";
import type { Transit } from "./transit.js";

const UNRETAINED = { holdOnExpiry: false, retain: false };

/** The parameters of `emit`, and the application that called it. */
export type NewEvent = Params["emit"] & Pick<NewMessage, "application" | "defaultTtlMs">;

/** What the listeners must act on: new streams, which need `direct`, and streams in which an event has passed. */
export interface EventProgress {
  opened: EventStream[];
  passed: EventStream[];
}

/** The outbox as the listeners module uses it: for unicast events, and for the gateways' own messages. */
export class EventOutbox {
  constructor(
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
    private readonly sending: Sending,
    private readonly admission: Admission,
    private readonly transit: Transit,
    private readonly prober: Prober,
    private readonly receipts: ReceiptReader,
    private readonly reach: Reachability,
  ) {}

  /** The streams of events that have unsettled places. */
  get open(): EventStream[] {
    return [...this.streams.open.values()].filter(isEventStream).filter(({ ranges }) => ranges.length > 0);
  }

  streamsTo(listener: string, source?: string): EventStream[] {
    return [...this.streams.events.to(listener, source)];
  }

  firstStreamTo(listener: string): EventStream | undefined {
    const [first] = this.streams.events.to(listener);
    return first;
  }

  /** A new event gets the number `eventSeq`. A repeat, known by its key, returns the number that it had. */
  sendEvent(params: NewEvent, listener: string, eventSeq: number): { id: string; eventSeq: number } {
    const topic = eventTopic(listener, params.source);
    const message = this.sending.send(topic, { ...params, ...UNRETAINED, to: [], subject: params.type, eventSeq });
    return { id: this.messages.idOf(message), eventSeq: message.eventSeq! };
  }

  /**
   * Sends a message to one gateway, or to all as routine traffic. The message settles old work, so it may use the room
   * that is kept for that. Returns its id, or undefined if the store still has no room.
   */
  sendToGateway(station: number | typeof EVERYONE, message: GatewayMessage): string | undefined {
    const params: NewMessage = {
      to: [station === EVERYONE ? EVERYONE : this.directory.name(station)],
      body: encodeGatewayMessage(message),
      precedence: station === EVERYONE ? "routine" : "immediate",
      ordered: false,
      ...UNRETAINED,
    };
    const sent = refusalOr(() => this.sending.send(GATEWAY_TOPIC, params, SHARES.streamHead));
    return sent instanceof Refusal ? undefined : this.messages.idOf(sent);
  }

  /** Refuses unless the store has room for a listener with that much state, and for its hand-off. */
  admitListener(stateBytes: number): void {
    this.admission.admit(2 * stateBytes + 4096, SHARES.receive, undefined);
  }

  /** Returns "pass" for an unknown id, because only settled statuses are evicted. */
  outcomeOf(id: string): Outcome {
    return this.messages.find(id)?.recipients[0]!.status ?? "pass";
  }

  /** Whether a message has yet to reach one of its recipients. */
  isPending(id: string): boolean {
    return this.messages.find(id)?.recipients.some(({ status }) => status === "pending") ?? false;
  }

  /** The events for a listener that are pending, or were rejected. */
  unsettledTo(listener: string): SentMessage[] {
    return this.streamsTo(listener).flatMap((stream) => {
      const ranges = [...stream.ranges.within(1, Infinity)].filter(({ state }) => !WITHDRAWN.includes(state));
      const places = numbersIn(ranges.map(({ first, last }) => [first, last]));
      return [...places].flatMap((seq) => this.messages.ownerOf(stream, seq) ?? []);
    });
  }

  limitLifetime(message: SentMessage, ttlMs: number): void {
    this.sending.limitLifetime(message, ttlMs);
  }

  cancelEvent(message: SentMessage, reason: string): void {
    const [recipient] = message.recipients as [RecipientState];
    this.messages.fail(message, recipient, "cancelled", reason);
    this.sending.withdraw(recipient, "cancel");
    this.messages.save(message, true);
  }

  /** Whether a stream to a listener is settled through `end.last`. */
  isSettled(end: StreamEnd): boolean {
    return (this.streams.open.get(streamKey(undefined, end))?.floor ?? Infinity) > end.last;
  }

  takeProgress(): EventProgress {
    const passed = [...this.receipts.passedEvents].filter(isEventStream);
    this.receipts.passedEvents.clear();
    return { opened: this.streams.undirected.splice(0).filter(isEventStream), passed };
  }

  /** Gives a new or rebuilt stream its station, and the earlier stream that it follows. */
  direct(stream: EventStream, station: number | undefined, origin: Pick<OutStreamRecord, "stay" | "follows">): void {
    Object.assign(stream.record, origin);
    if (station === undefined) return;
    this.streams.retarget(stream, station);
    this.prober.review(stream);
  }

  /** Sends a stream to its listener's new station. `isTakenOver`: the listener got there with no hand-off. */
  redirect(stream: EventStream, station: number, isTakenOver: boolean): void {
    const { record, ranges } = stream;
    if (isTakenOver) {
      record.follows = undefined;
      this.markSeen(stream);
    }
    if (record.station === station && !isTakenOver)
      return this.prober.probeSoon(stream, this.reach.roundTripMs(station));
    for (const { parcel, item } of this.transit.carriers(stream)) this.transit.takeBack(parcel, item.station);
    this.streams.retarget(stream, station);
    for (const { first, last, state } of ranges.within(1, Infinity))
      if (state === "stored") this.streams.set(stream, first, last, "due");
    this.transit.sendAgain(stream);
    this.prober.review(stream);
  }

  /** Marks every unsettled place, since even one that is due may have been sent before. `redirect` saves the mark. */
  markSeen({ record }: EventStream): void {
    record.seenThrough = record.last;
  }

  /** Makes the source's next event for that listener start a new stream. */
  endStream(listener: string, source: string): void {
    this.streams.endLanes(eventTopic(listener, source));
  }
}

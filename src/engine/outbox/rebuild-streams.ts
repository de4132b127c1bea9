import { roleOf } from "../../../protocol/topic.js";
import { ensureIn } from "../base/index.js";
import type { RebuildContext } from "../storage/index.js";
import { placeKey, RangeMap, readRanges, readStreamKey, writeRanges, type Place } from "../streams/index.js";
import { ownerFor, type RecipientState, type SentMessage } from "./message.js";
import { recipientLaneKey, streamLane, WITHDRAWN, type OutState, type OutStreamRecord } from "./out-stream.js";
import { REASONS } from "./receipts.js";
import { OUTBOX_TABLES } from "./tables.js";

interface RebuiltStream {
  record: OutStreamRecord;
  /** The stream's record was lost, and with it the stream's position in its lane. */
  isRecordLost: boolean;
  stored: RangeMap<OutState>;
  kept: RangeMap<OutState>;
  /** The lowest number among its messages that are in their first place. Only those show when the stream began. */
  oldestFresh?: number;
}

const NEEDS_BODY: readonly OutState[] = ["due", "sent", "stored", "blocked"];

/** The sender's streams, rebuilt around the messages that are kept. No place changes its number. */
export class RebuiltStreams {
  private readonly streams = new Map<string, RebuiltStream>();

  constructor(private readonly rebuild: RebuildContext) {
    for (const [key, record] of rebuild.scan(OUTBOX_TABLES.outStreams)) this.add(key, record, false);
  }

  recordOf(stream: string): OutStreamRecord | undefined {
    return this.streams.get(stream)?.record;
  }

  stateOf({ stream, seq }: Place): OutState | undefined {
    return this.streams.get(stream)?.stored.at(seq);
  }

  /** Keeps the recipient's places. `isLost`: this rebuild has failed the message there, because its body is lost. */
  keep(message: SentMessage, recipient: RecipientState, isLost: boolean): void {
    for (const place of recipient.places) {
      const stream = this.streams.get(place.stream) ?? this.replaceLost(place.stream, message);
      const stored = stream.stored.at(place.seq);
      const isTrusted =
        stored &&
        (isLost ? WITHDRAWN.includes(stored) : recipient.status === "pending" || !NEEDS_BODY.includes(stored));
      stream.kept.set(place.seq, place.seq, isTrusted ? stored : stateFrom(message, recipient, place));
      if (!recipient.again) stream.oldestFresh ??= message.number;
      const key = placeKey(place.stream, place.seq);
      // Format 2 kept the number alone, whatever the run.
      const isPlain = this.rebuild.get(OUTBOX_TABLES.owners, key) === message.number;
      this.rebuild.put(OUTBOX_TABLES.owners, key, isPlain ? message.number : ownerFor(message, stream.record.run));
    }
  }

  /** Cancels a place whose message and state are both lost. It may hold the stream, and new messages follow it. */
  cancel({ stream, seq }: Place): void {
    this.streams.get(stream)?.kept.set(seq, seq, "cancel");
  }

  /** Writes the streams. Returns how many unsettled places had lost their messages. */
  finish(): number {
    let lostPlaces = 0;
    this.restoreOrder();
    for (const [key, { record, isRecordLost, stored, kept }] of this.streams) {
      for (const { first, last, state } of stored.within(1, Infinity)) {
        for (const [from, to] of kept.gapsWithin(first, last)) {
          const next = stateWithoutMessage(state, record);
          if (next !== state) lostPlaces += to - from + 1;
          kept.set(from, to, next);
        }
      }
      if (kept.length === 0) continue;
      record.last = Math.max(record.last, kept.lastPlace);
      if (isRecordLost && record.topic.kind === "event") record.seenThrough = record.last;
      for (const seq in record.parts) if (kept.at(Number(seq)) !== "due") delete record.parts[seq];
      this.rebuild.put(OUTBOX_TABLES.outStreams, key, record);
      writeRanges(this.rebuild, OUTBOX_TABLES.outRanges, key, kept);
    }
    return lostPlaces;
  }

  private add(key: string, record: OutStreamRecord, isRecordLost: boolean): RebuiltStream {
    const stored = readRanges(this.rebuild, OUTBOX_TABLES.outRanges, key);
    const stream = { record, isRecordLost, stored, kept: new RangeMap<OutState>() };
    this.streams.set(key, stream);
    return stream;
  }

  private replaceLost(key: string, message: SentMessage): RebuiltStream {
    // A listener's stream gets its station again when the engine starts.
    return this.add(key, { ...readStreamKey(key), ...streamLane(message), order: 0, last: 0, parts: {} }, true);
  }

  /**
   * Gives each stream whose record was lost a position in its lane, by its messages' numbers. A stream with no such
   * number is put last. Put too early, it would stop waiting, and free the streams that the recipient has behind it.
   */
  private restoreOrder(): void {
    const lanes = new Map<string, RebuiltStream[]>();
    for (const [key, stream] of this.streams)
      ensureIn(lanes, recipientLaneKey(key, stream.record), () => []).push(stream);
    for (const streams of lanes.values()) {
      if (!streams.some(({ isRecordLost }) => isRecordLost)) continue;
      const lane = streams.filter(({ isRecordLost }) => !isRecordLost).sort((a, b) => a.record.order - b.record.order);
      for (const stream of streams.filter(({ isRecordLost }) => isRecordLost)) {
        const { oldestFresh } = stream;
        const earlier = lane.findLastIndex(
          (other) => oldestFresh === undefined || (other.oldestFresh ?? Infinity) < oldestFresh,
        );
        lane.splice(earlier + 1, 0, stream);
      }
      for (const [at, { record }] of lane.entries()) record.order = at + 1;
    }
  }
}

/** Returns a safe state for a place whose own state was lost. Sending a body or a tombstone twice changes nothing. */
function stateFrom({ holdOnExpiry, topic }: SentMessage, recipient: RecipientState, place: Place): OutState {
  const { status, cause, text, places } = recipient;
  if (status === "pass" || cause === "cancelled" || text === REASONS.otherPassed) return "cancel";
  if (place !== places.at(-1)) return "expire";
  if (status === "pending") return places.length > 1 ? "blocked" : "due";
  if (cause === "rejected") return roleOf(topic) ? "cancel" : "failed";
  return holdOnExpiry ? "hold" : "expire";
}

/** A lost message that may have arrived is left there, unless its listener could move. Any other is cancelled. */
function stateWithoutMessage(state: OutState, { topic }: OutStreamRecord): OutState {
  if (WITHDRAWN.includes(state)) return state;
  return (state === "sent" || state === "stored") && topic.kind !== "event" ? "stored" : "cancel";
}

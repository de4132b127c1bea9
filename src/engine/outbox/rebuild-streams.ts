import type { RebuildContext } from "../storage/index.js";
import { placeKey, RangeMap, readRanges, readStreamKey, writeRanges, type Place } from "../streams/index.js";
import { ownerFor, type RecipientState, type SentMessage } from "./message.js";
import { recipientLaneKey, WITHDRAWN, type OutState, type OutStreamRecord } from "./out-stream.js";
import { REASONS } from "./receipts.js";
import { OUTBOX_TABLES } from "./tables.js";

interface RebuiltStream {
  record: OutStreamRecord;
  /** Its record was lost, and with it its position among the streams of its lane. */
  rebuilt: boolean;
  stored: RangeMap<OutState>;
  kept: RangeMap<OutState>;
  /** The lowest number among its messages that are in their first place. Others say nothing of when it began. */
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

  /** Keeps the recipient's places. `withdrawn`: the recipient has only now been given up. */
  keep(message: SentMessage, recipient: RecipientState, withdrawn: boolean): void {
    for (const place of recipient.places) {
      const stream =
        this.streams.get(place.stream) ?? this.add(place.stream, this.recordFor(place.stream, message), true);
      const stored = stream.stored.at(place.seq);
      const isTrusted =
        stored &&
        (withdrawn ? WITHDRAWN.includes(stored) : recipient.status === "pending" || !NEEDS_BODY.includes(stored));
      stream.kept.set(place.seq, place.seq, isTrusted ? stored : stateFrom(message, recipient, place));
      if (!recipient.again) stream.oldestFresh ??= message.number;
      const key = placeKey(place.stream, place.seq);
      // Format 2 kept the number alone, whatever the run.
      const isPlain = this.rebuild.get(OUTBOX_TABLES.owners, key) === message.number;
      this.rebuild.put(OUTBOX_TABLES.owners, key, isPlain ? message.number : ownerFor(message, stream.record.run));
    }
  }

  /** For a place whose message and state are both lost. It may hold the stream, and new messages must follow it. */
  cancel({ stream, seq }: Place): void {
    this.streams.get(stream)?.kept.set(seq, seq, "cancel");
  }

  /** Returns how many places were still to be settled for messages that are gone. */
  finish(): number {
    let orphans = 0;
    this.order();
    for (const [key, { record, rebuilt, stored, kept }] of this.streams) {
      for (const { first, last, state } of stored.within(1, Infinity)) {
        for (const [from, to] of kept.gapsWithin(first, last)) {
          const next = orphaned(state, record);
          if (next !== state) orphans += to - from + 1;
          kept.set(from, to, next);
        }
      }
      if (kept.length === 0) continue;
      record.last = Math.max(record.last, kept.lastPlace);
      if (rebuilt && record.topic.kind === "event") record.seenThrough = record.last;
      for (const seq in record.parts) if (kept.at(Number(seq)) !== "due") delete record.parts[seq];
      this.rebuild.put(OUTBOX_TABLES.outStreams, key, record);
      writeRanges(this.rebuild, OUTBOX_TABLES.outRanges, key, kept);
    }
    return orphans;
  }

  private add(key: string, record: OutStreamRecord, rebuilt: boolean): RebuiltStream {
    const stored = readRanges(this.rebuild, OUTBOX_TABLES.outRanges, key);
    const stream = { record, rebuilt, stored, kept: new RangeMap<OutState>() };
    this.streams.set(key, stream);
    return stream;
  }

  private recordFor(key: string, { topic, precedence, ordered }: SentMessage): OutStreamRecord {
    // A listener's stream gets its station again when the engine starts.
    return { ...readStreamKey(key), topic, precedence, ordered, order: 0, last: 0, parts: {} };
  }

  /**
   * Messages are numbered as they were accepted, which gives a rebuilt stream its position again. A stream with no
   * number to go by is put late. Put too early, it would stop waiting, and so free those that the recipient has behind it.
   */
  private order(): void {
    const lanes = new Map<string, RebuiltStream[]>();
    for (const [key, stream] of this.streams) {
      const name = recipientLaneKey(key, stream.record);
      lanes.set(name, [...(lanes.get(name) ?? []), stream]);
    }
    for (const streams of lanes.values()) {
      if (!streams.some(({ rebuilt }) => rebuilt)) continue;
      const lane = streams.filter(({ rebuilt }) => !rebuilt).sort((a, b) => a.record.order - b.record.order);
      for (const stream of streams.filter(({ rebuilt }) => rebuilt)) {
        const { oldestFresh } = stream;
        const earlier = lane.findLastIndex(
          (other) => oldestFresh === undefined || (other.oldestFresh ?? Infinity) < oldestFresh,
        );
        lane.splice(earlier + 1, 0, stream);
      }
      lane.forEach(({ record }, at) => (record.order = at + 1));
    }
  }
}

/** Sending a body or a tombstone twice changes nothing, so each place starts again from there. */
function stateFrom(
  { holdOnExpiry }: SentMessage,
  { status, cause, text, places }: RecipientState,
  place: Place,
): OutState {
  const isLatest = place === places.at(-1);
  if (status === "pass" || cause === "cancelled" || text === REASONS.otherPassed) return "cancel";
  if (!isLatest) return "expire";
  if (status === "pending") return places.length > 1 ? "blocked" : "due";
  return cause === "rejected" ? "failed" : holdOnExpiry ? "hold" : "expire";
}

/** A place with no message. What may have arrived is left to be handed over, unless its listener could move away. */
function orphaned(state: OutState, { topic }: OutStreamRecord): OutState {
  if (WITHDRAWN.includes(state)) return state;
  return (state === "sent" || state === "stored") && topic.kind !== "event" ? "stored" : "cancel";
}

import { readEventTopic, type Location } from "../../../protocol/event-records.js";
import { numberOf, type RebuildContext } from "../storage/index.js";
import { holesIn, lastPlace, noPlaces, placeKey, readPlaces, writePlaces, type RangeMap } from "../streams/index.js";
import { ownerFor, type PlaceRef, type RecipientState, type SentMessage } from "./message.js";
import { WITHDRAWN, type OutState, type OutStream } from "./out-streams.js";
import { REASONS } from "./receipts.js";

type StreamRecord = OutStream["record"];

interface Draft {
  record: StreamRecord;
  /** Its record was lost, and with it its position among the streams of its lane. */
  rebuilt: boolean;
  stored: RangeMap<OutState>;
  kept: RangeMap<OutState>;
  /** The lowest number among its messages that are in their first place. Others say nothing of when it began. */
  oldestFresh?: number;
}

const NEEDS_BODY: readonly OutState[] = ["due", "sent", "stored", "blocked"];

/** The sender's streams, rebuilt around the messages that are kept. No place changes its number. */
export class SentStreams {
  private readonly drafts = new Map<string, Draft>();

  constructor(private readonly site: RebuildContext) {
    for (const [key, record] of site.scan<StreamRecord>("outStreams")) this.add(key, record, false);
  }

  recordOf(stream: string): StreamRecord | undefined {
    return this.drafts.get(stream)?.record;
  }

  stateOf({ stream, seq }: PlaceRef): OutState | undefined {
    return this.drafts.get(stream)?.stored.at(seq);
  }

  /** Keeps the row's places. `withdrawn`: the row has only now been given up. */
  keep(message: SentMessage, row: RecipientState, withdrawn: boolean): void {
    for (const slot of row.slots) {
      const draft = this.drafts.get(slot.stream) ?? this.add(slot.stream, this.recordFor(slot.stream, message), true);
      const stored = draft.stored.at(slot.seq);
      const isTrusted =
        stored && (withdrawn ? WITHDRAWN.includes(stored) : row.status === "pending" || !NEEDS_BODY.includes(stored));
      draft.kept.set(slot.seq, slot.seq, isTrusted ? stored : stateFrom(message, row, slot));
      if (!row.again) draft.oldestFresh ??= message.number;
      const place = placeKey(slot.stream, slot.seq);
      // Format 2 kept the number alone, whatever the run.
      const isPlain = this.site.get("slots", place) === message.number;
      this.site.put("slots", place, isPlain ? message.number : ownerFor(message, draft.record.run));
    }
  }

  /** For a place whose message and state are both lost. It may hold the stream, and new messages must follow it. */
  cancel({ stream, seq }: PlaceRef): void {
    this.drafts.get(stream)?.kept.set(seq, seq, "cancel");
  }

  /** Returns how many places were still to be settled for messages that are gone. */
  finish(): number {
    let orphans = 0;
    this.order();
    for (const [key, { record, rebuilt, stored, kept }] of this.drafts) {
      for (const { first, last, state } of stored.within(1, Infinity)) {
        for (const [from, to] of holesIn(kept, first, last)) {
          const next = orphaned(state, key);
          if (next !== state) orphans += to - from + 1;
          kept.set(from, to, next);
        }
      }
      if (kept.length === 0) continue;
      record.last = Math.max(record.last, lastPlace(kept));
      if (rebuilt && readEventTopic(record.topic)) record.seenThrough = record.last;
      for (const seq in record.parts) if (kept.at(Number(seq)) !== "due") delete record.parts[seq];
      this.site.put("outStreams", key, record);
      writePlaces(this.site, "outRanges", key, kept);
    }
    return orphans;
  }

  private add(key: string, record: StreamRecord, rebuilt: boolean): Draft {
    const stored = readPlaces<OutState>(this.site, "outRanges", key);
    const draft = { record, rebuilt, stored, kept: noPlaces<OutState>() };
    this.drafts.set(key, draft);
    return draft;
  }

  private recordFor(key: string, { topic, precedence, ordered }: SentMessage): StreamRecord {
    const listener = readEventTopic(topic)?.listener;
    const station =
      listener === undefined
        ? numberOf(key.slice(0, 3))
        : (this.site.get<Location>("locations", encodeURIComponent(listener))?.station ?? 0);
    const [run, number] = [numberOf(key.slice(3, 15)), numberOf(key.slice(15))];
    return { run, number, station, topic, precedence, ordered, order: 0, last: 0, parts: {} };
  }

  /**
   * Messages are numbered as they were accepted, which gives a rebuilt stream its position again. A stream with no
   * number to go by is put late. Put too early, it would stop waiting, and so free those that the recipient has behind it.
   */
  private order(): void {
    const lanes = new Map<string, Draft[]>();
    for (const [key, draft] of this.drafts) {
      const { precedence, ordered, topic } = draft.record;
      const name = `${key.slice(0, 3)}${precedence}${Number(ordered)}${topic}`;
      lanes.set(name, [...(lanes.get(name) ?? []), draft]);
    }
    for (const drafts of lanes.values()) {
      if (!drafts.some(({ rebuilt }) => rebuilt)) continue;
      const lane = drafts.filter(({ rebuilt }) => !rebuilt).sort((a, b) => a.record.order - b.record.order);
      for (const draft of drafts.filter(({ rebuilt }) => rebuilt)) {
        const { oldestFresh } = draft;
        const earlier = lane.findLastIndex(
          (other) => oldestFresh === undefined || (other.oldestFresh ?? Infinity) < oldestFresh,
        );
        lane.splice(earlier + 1, 0, draft);
      }
      lane.forEach(({ record }, at) => (record.order = at + 1));
    }
  }
}

/** Sending a body or a tombstone twice changes nothing, so each place starts again from there. */
function stateFrom(
  { holdOnExpiry }: SentMessage,
  { status, cause, text, slots }: RecipientState,
  slot: PlaceRef,
): OutState {
  const isLatest = slot === slots.at(-1);
  if (status === "pass" || cause === "cancelled" || text === REASONS.otherPassed) return "cancel";
  if (!isLatest) return "expire";
  if (status === "pending") return slots.length > 1 ? "blocked" : "due";
  return cause === "rejected" ? "failed" : holdOnExpiry ? "hold" : "expire";
}

/** A place with no message. What may have arrived is left to be handed over, unless its listener could move away. */
function orphaned(state: OutState, stream: string): OutState {
  if (WITHDRAWN.includes(state)) return state;
  return (state === "sent" || state === "stored") && !stream.startsWith("000") ? "stored" : "cancel";
}

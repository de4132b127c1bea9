import { partCount, type Detail } from "../../../protocol/records.js";
import type { Work } from "../base/index.js";
import { stationKey, type RebuildContext } from "../storage/index.js";
import {
  idKey,
  LAST_PLACE,
  partKey,
  placeKey,
  RangeMap,
  readPlaceKey,
  readRanges,
  writeRanges,
} from "../streams/index.js";
import { isFinal, isHolding, type InState, type InStreamRecord } from "./in-stream.js";
import type { InboxMessage, KnownId } from "./inbox-message.js";
import { detailRoom, hasBody, roomFor } from "./inbox-messages.js";
import { INBOX_TABLES } from "./tables.js";

/** What the table of ids says of one stream. */
export interface IdEvidence {
  last: number;
  /** The revision that passed, by place. */
  passes: Map<number, number>;
}

/**
 * One stream at its recipient. A place that is in doubt is left empty: its sender is told so and sends it again,
 * and it is then marked as redelivered. A pass is kept only where a whole record says so.
 */
export class InStreamRebuilder {
  /** The places whose arrivals are kept. */
  readonly arrived = new RangeMap<"kept">();
  private readonly places: RangeMap<InState>;
  private readonly details = new Map<number, Detail>();
  private readonly lacksDetails: boolean;
  private isDamaged: boolean;
  private top: number;

  constructor(
    private readonly rebuild: RebuildContext,
    private readonly key: string,
    readonly record: InStreamRecord,
    private readonly evidence: IdEvidence | undefined,
    /** Ids that were lost and can be told from an message. */
    private readonly foundIds: Map<string, KnownId>,
  ) {
    this.places = readRanges(rebuild, INBOX_TABLES.inRanges, key);
    for (const [place, detail] of rebuild.scan(INBOX_TABLES.details, key))
      this.details.set(readPlaceKey(place).seq, detail);
    this.lacksDetails = this.details.size < record.details;
    this.isDamaged = this.lacksDetails || rebuild.mayLack(INBOX_TABLES.inRanges, key);
    this.top = Math.max(this.places.lastPlace, evidence?.last ?? 0);
  }

  *run(): Work {
    const { rebuild, key, record, places, details } = this;
    const expected = record.arrivals;
    record.arrivals = record.bytes = 0;
    for (const [place, message] of rebuild.scan(INBOX_TABLES.arrivals, key))
      yield this.take(readPlaceKey(place).seq, message);
    this.isDamaged ||= record.arrivals < expected;
    rebuild.losses.received += Math.max(expected - record.arrivals, 0);
    for (const { first, last, state } of places.within(1, Infinity)) {
      if (isFinal(state) || isHolding(state)) continue;
      for (const [from, to] of this.arrived.gapsWithin(first, last)) this.empty(from, to);
    }
    if (this.lacksDetails) this.doubtVerdicts();
    if (this.isDamaged) this.mend();
    for (const [seq, detail] of details) {
      if (places.at(seq) === undefined && details.delete(seq)) continue;
      rebuild.put(INBOX_TABLES.details, placeKey(key, seq), detail);
      rebuild.counters.usedBytes += detailRoom(detail);
    }
    record.details = details.size;
    rebuild.counters.usedBytes += record.bytes + record.charged;
    rebuild.put(INBOX_TABLES.inStreams, key, record);
    writeRanges(rebuild, INBOX_TABLES.inRanges, key, places);
    if (record.arrivals > 0 || record.owed.length > 0) rebuild.put(INBOX_TABLES.openInStreams, key, true);
  }

  private take(seq: number, message: InboxMessage): void {
    const { rebuild, record, places } = this;
    const place = placeKey(this.key, seq);
    this.top = Math.max(this.top, seq);
    const state = places.at(seq) ?? this.stateFrom(seq, message);
    const { missing, size, attempt, revision } = message;
    const keys = Array.from({ length: missing ? partCount(size) : 0 }, (_, part) => part)
      .filter((part) => !missing!.includes(part))
      .map((part) => partKey(place, part));

    const isUnexplained = isHolding(state) && this.lacksDetails && !this.details.has(seq);
    if (isFinal(state)) return;
    if (!state || isUnexplained || !rebuild.copyAll(INBOX_TABLES.arrivalParts, keys)) return this.empty(seq, seq);
    if (places.at(seq) === undefined) places.set(seq, seq, state);
    if (this.lacksDetails && hasBody(message)) this.setDetail(seq, { attempt, revision });
    const id = idKey({ ...message, station: record.from });
    if (rebuild.hasLost(INBOX_TABLES.ids, id)) {
      this.foundIds.set(id, { stream: this.key, seq });
      // The lost record may have said that it passed at another place.
      message.seen = true;
    }

    rebuild.put(INBOX_TABLES.arrivals, place, message);
    rebuild.raise("poweredMs", Math.floor(message.bornAtMs));
    this.arrived.set(seq, seq, "kept");
    record.arrivals++;
    record.bytes += roomFor(message, hasBody(message));
  }

  private stateFrom(seq: number, message: InboxMessage): InState | undefined {
    if (!hasBody(message)) return this.details.get(seq)?.text === undefined ? undefined : "rejected";
    return message.missing?.length ? "partial" : message.withdrawn ? "orphaned" : "seen";
  }

  /** A verdict counts for one attempt and one body, which its detail named. */
  private doubtVerdicts(): void {
    for (const { first, last, state } of this.places.within(1, Infinity)) {
      if (state !== "pass" && !isHolding(state)) continue;
      for (let seq = Math.max(first, this.record.floor); seq <= last; seq++)
        if (!this.details.has(seq)) this.empty(seq, seq);
    }
  }

  private mend(): void {
    const { rebuild, record, places, evidence } = this;
    for (const [seq, revision] of evidence?.passes ?? []) {
      if (places.at(seq) !== undefined) continue;
      places.set(seq, seq, "pass");
      if (!this.details.has(seq)) this.setDetail(seq, { attempt: 0, revision });
    }
    for (const [first, last] of places.gapsWithin(1, record.floor - 1)) places.set(first, last, "forgotten");
    const isEndUnknown =
      rebuild.mayLack(INBOX_TABLES.inRanges, this.key) &&
      (!evidence || rebuild.mayLack(INBOX_TABLES.ids, stationKey(record.from)));
    record.seenThrough = Math.max(record.seenThrough ?? 0, isEndUnknown ? LAST_PLACE : this.top);
    const first = Math.min(record.floor, ...record.owed.map(([from]) => from));
    const last = Math.max(this.top, ...record.owed.map(([, to]) => to));
    if (first <= last) record.owed = [[first, last]];
  }

  private empty(first: number, last: number): void {
    this.places.set(first, last, undefined);
    this.isDamaged = true;
  }

  private setDetail(seq: number, detail: Detail): void {
    if (detail.attempt > 0 || detail.revision !== 0) this.details.set(seq, detail);
  }
}

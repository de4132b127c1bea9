import { partCount, type Detail } from "../../../protocol/records.js";
import { keyOf, numberOf, type RebuildContext, type Work } from "../storage/index.js";
import { holesIn, lastPlace, noPlaces, placeKey, readPlaces, writePlaces, type RangeMap } from "../streams/index.js";
import { isFinal, type InState, type InStream } from "./in-streams.js";
import type { InboxMessage, KnownId } from "./inbox-message.js";
import { detailRoom, hasBody, roomFor } from "./inbox-messages.js";
import { keyFor } from "./known-ids.js";

const EVERY_PLACE = 2 ** 47;

/** What the table of ids says of one stream. */
export interface Witness {
  last: number;
  /** The revision that passed, by place. */
  passes: Map<number, number>;
}

const isHolding = (state: InState | undefined): boolean => state === "rejected" || state === "lapsed";

/**
 * One stream at its recipient. A place that is in doubt is left empty: its sender is told so and sends it again,
 * and it is then marked as redelivered. A pass is kept only where a whole record says so.
 */
export class ReceivedStream {
  /** The places whose arrivals are kept. */
  readonly arrived = noPlaces<"kept">();
  private readonly places: RangeMap<InState>;
  private readonly details = new Map<number, Detail>();
  private readonly lacksDetails: boolean;
  private hurt: boolean;
  private top: number;

  constructor(
    private readonly site: RebuildContext,
    private readonly key: string,
    readonly record: InStream["record"],
    private readonly witness: Witness | undefined,
    /** Ids that were lost and can be told from an arrival. */
    private readonly foundIds: Map<string, KnownId>,
  ) {
    this.places = readPlaces(site, "inRanges", key);
    for (const [place, detail] of site.scan<Detail>("details", key)) this.details.set(this.seqOf(place), detail);
    this.lacksDetails = this.details.size < record.details;
    this.hurt = this.lacksDetails || site.mayLack("inRanges", key);
    this.top = Math.max(lastPlace(this.places), witness?.last ?? 0);
  }

  *rebuild(): Work {
    const { site, key, record, places, details } = this;
    const expected = record.arrivals;
    record.arrivals = record.bytes = 0;
    for (const [place, arrival] of site.scan<InboxMessage>("arrivals", key))
      yield this.take(this.seqOf(place), arrival);
    this.hurt ||= record.arrivals < expected;
    site.losses.received += Math.max(expected - record.arrivals, 0);
    for (const { first, last, state } of places.within(1, Infinity)) {
      if (isFinal(state) || isHolding(state)) continue;
      for (const [from, to] of holesIn(this.arrived, first, last)) this.empty(from, to);
    }
    if (this.lacksDetails) this.doubtVerdicts();
    if (this.hurt) this.mend();
    for (const [seq, detail] of details) {
      if (places.at(seq) === undefined && details.delete(seq)) continue;
      site.put("details", placeKey(key, seq), detail);
      site.counters.usedBytes += detailRoom(detail);
    }
    record.details = details.size;
    site.counters.usedBytes += record.bytes + record.charged;
    site.put("inStreams", key, record);
    writePlaces(site, "inRanges", key, places);
    if (record.arrivals > 0 || record.owed.length > 0) site.put("openInStreams", key, true);
  }

  private take(seq: number, arrival: InboxMessage): void {
    const { site, record, places } = this;
    const place = placeKey(this.key, seq);
    this.top = Math.max(this.top, seq);
    const state = places.at(seq) ?? this.stateFrom(seq, arrival);
    const { missing, size, attempt, revision } = arrival;
    const keys = Array.from({ length: missing ? partCount(size) : 0 }, (_, part) => part)
      .filter((part) => !missing!.includes(part))
      .map((part) => place + keyOf(part, 3));
    const parts = keys.map((key) => site.bytes("arrivalParts", key));
    const isUnexplained = isHolding(state) && this.lacksDetails && !this.details.has(seq);
    if (isFinal(state)) return;
    if (!state || isUnexplained || parts.includes(undefined)) return this.empty(seq, seq);
    if (places.at(seq) === undefined) places.set(seq, seq, state);
    if (this.lacksDetails && hasBody(arrival)) this.setDetail(seq, { attempt, revision });
    const id = keyFor({ ...arrival, station: record.from });
    if (site.mayLack("ids", id) && !site.bytes("ids", id)) {
      this.foundIds.set(id, { stream: this.key, seq });
      // The lost record may have said that it passed at another place.
      arrival.seen = true;
    }
    keys.forEach((key, at) => site.keep("arrivalParts", key, parts[at]!));
    site.put("arrivals", place, arrival);
    site.reach("poweredMs", Math.floor(arrival.bornAtMs));
    this.arrived.set(seq, seq, "kept");
    record.arrivals++;
    record.bytes += roomFor(arrival, hasBody(arrival));
  }

  private stateFrom(seq: number, arrival: InboxMessage): InState | undefined {
    if (!hasBody(arrival)) return this.details.get(seq)?.text === undefined ? undefined : "rejected";
    return arrival.missing?.length ? "partial" : arrival.withdrawn ? "orphaned" : "seen";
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
    const { site, record, places, witness } = this;
    for (const [seq, revision] of witness?.passes ?? []) {
      if (places.at(seq) !== undefined) continue;
      places.set(seq, seq, "pass");
      if (!this.details.has(seq)) this.setDetail(seq, { attempt: 0, revision });
    }
    for (const [first, last] of holesIn(places, 1, record.floor - 1)) places.set(first, last, "forgotten");
    const isEndUnknown = site.mayLack("inRanges", this.key) && (!witness || site.mayLack("ids", this.key.slice(0, 3)));
    record.seenThrough = Math.max(record.seenThrough ?? 0, isEndUnknown ? EVERY_PLACE : this.top);
    const first = Math.min(record.floor, ...record.owed.map(([from]) => from));
    const last = Math.max(this.top, ...record.owed.map(([, to]) => to));
    if (first <= last) record.owed = [[first, last]];
  }

  private empty(first: number, last: number): void {
    this.places.set(first, last, undefined);
    this.hurt = true;
  }

  private setDetail(seq: number, detail: Detail): void {
    if (detail.attempt > 0 || detail.revision !== 0) this.details.set(seq, detail);
  }

  private seqOf(place: string): number {
    return numberOf(place.slice(this.key.length));
  }
}

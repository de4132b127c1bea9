import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import { RESERVED } from "../../../protocol/event-records.js";
import { JOB_CHUNK, type Caller, type Jobs, type Work } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { parseId, type Range } from "../streams/index.js";
import type { Handover } from "./handover.js";
import { isFinal, type InState, type InStream, type InStreams } from "./in-streams.js";
import type { KnownIds } from "./known-ids.js";
import type { Settling } from "./settling.js";

const EVERY_PLACE = 2 ** 47;

const STUCK: readonly InState[] = ["partial", "rejected", "lapsed"];
const isStuck = (state: InState | undefined): boolean => state === undefined || STUCK.includes(state);

function without(range: Range<InState>, seq: number): Range<InState>[] {
  if (seq < range.first || seq > range.last) return [range];
  return [
    { ...range, last: seq - 1 },
    { ...range, first: seq + 1 },
  ].filter(({ first, last }) => first <= last);
}

const placesIn = (ranges: Range<InState>[]): number =>
  ranges.reduce((count, { first, last }) => count + last - first + 1, 0);

/** What an operator does to the inbox: approving the messages of a box that was shut out, and discarding messages. */
export class Approvals {
  constructor(
    private readonly directory: Directory,
    private readonly streams: InStreams,
    private readonly ids: KnownIds,
    private readonly settling: Settling,
    private readonly handover: Handover,
    private readonly jobs: Jobs,
  ) {}

  /** The station's box was removed or replaced, so what it left here needs approval. */
  shutOut(station: number): void {
    for (const stream of [...this.streams.all].filter(({ record }) => record.from === station && record.arrivals > 0)) {
      Object.assign(stream.record, {
        replaced: this.directory.has(station) || undefined,
        approved: undefined,
        approvedPlaces: undefined,
      });
      this.streams.changed(stream);
    }
  }

  /** How many messages need approval, by sender. Undefined if none does. */
  unapproved(): Record<string, number> | undefined {
    const counts = new Map<string, number>();
    for (const stream of this.streams.all) {
      const [name, count] = [this.directory.name(stream.record.from), placesIn(this.unapprovedIn(stream))];
      if (count > 0) counts.set(name, (counts.get(name) ?? 0) + count);
    }
    return counts.size > 0 ? Object.fromEntries(counts) : undefined;
  }

  approve({ id, from }: Params["approve"]): number {
    const places =
      id === undefined ? this.streamsFrom(from!).map((stream) => ({ stream, seq: EVERY_PLACE })) : [this.placeOf(id)];
    let count = 0;
    for (const { stream, seq } of places.filter(({ stream, seq }) => this.handover.needsApproval(stream, seq))) {
      const { record, ranges } = stream;
      const before = placesIn(this.unapprovedIn(stream));
      if (record.ordered || id === undefined) record.approved = seq;
      else
        record.approvedPlaces = [...(record.approvedPlaces ?? []).filter((other) => !isFinal(ranges.at(other))), seq];
      count += before - placesIn(this.unapprovedIn(stream));
      this.streams.changed(stream);
    }
    return count;
  }

  /** For a listener that is leaving, since waiting events do not move. Returns how many were dropped. */
  dropUnapproved(channel: string): number {
    let count = 0;
    for (const stream of [...this.streams.onTopic(channel)]) {
      const ranges = this.unapprovedIn(stream);
      for (const { first, last } of ranges) for (let seq = first; seq <= last; seq++) this.settling.empty(stream, seq);
      count += placesIn(ranges);
    }
    return count;
  }

  /** For what nothing else can free. It is a job on no application's topic, so no send waits for it. */
  discard(caller: Caller, { id, from }: Params["discard"]): undefined {
    if (id === undefined) {
      const held = this.streamsFrom(from!).map((stream) => ({ key: stream.key, ranges: this.unapprovedIn(stream) }));
      return void this.jobs.add(RESERVED, caller, this.skip(held));
    }
    const { stream, seq } = this.placeOf(id);
    const ranges = stream.ranges
      .within(seq, stream.record.ordered ? Infinity : seq)
      .filter(({ state }) => !isFinal(state));
    if (ranges.some(({ state }) => state === "offered"))
      throw new Refusal("busy", "An application has that message, or one behind it, in hand. Wait for its verdict.");
    this.jobs.add(RESERVED, caller, this.skip([{ key: stream.key, ranges }]));
  }

  /** The last goes first, so that none becomes ready for hand-over while the work pauses. */
  private *skip(streams: { key: string; ranges: Range<InState>[] }[]): Work {
    let [count, looked] = [0, 0];
    for (const { key, ranges } of streams) {
      for (const { first, last } of ranges.toReversed()) {
        for (let seq = last; seq >= first; seq--) {
          if (++looked % JOB_CHUNK === 0) yield;
          const stream = this.streams.load(key);
          const state = stream?.ranges.at(seq);
          if (!stream || !state || isFinal(state) || state === "offered") continue;
          this.settling.skip(stream, seq, "discarded");
          count++;
        }
      }
    }
    return { count };
  }

  /** The places that wait for an operator. Approval cannot free those that only their lost sender could. */
  private unapprovedIn(stream: InStream): Range<InState>[] {
    const { record, ranges, head } = stream;
    const { approved = 0, approvedPlaces = [] } = record;
    if (!record.replaced && this.directory.has(record.from)) return [];
    const isAllApproved = approved === EVERY_PLACE;
    const first = isAllApproved ? this.stuckFrom(stream) : Math.max(head, approved + 1);
    const left = ranges.within(first, Infinity).filter(({ state }) => !isFinal(state) && state !== "offered");
    if (isAllApproved) return record.ordered ? left : left.filter(({ state }) => STUCK.includes(state));
    return approvedPlaces.reduce((rest, seq) => rest.flatMap((range) => without(range, seq)), left);
  }

  /** The first place that cannot be handed over unless its sender acts. */
  private stuckFrom(stream: InStream): number {
    const { record, ranges, head } = stream;
    const awaited = this.handover.awaited(stream);
    if (!record.ordered || awaited === "unheard" || (awaited && isStuck(awaited.ranges.at(awaited.head)))) return head;
    let seq = head;
    while (!isStuck(ranges.at(seq))) seq = ranges.from(seq)!.last + 1;
    return seq;
  }

  private streamsFrom(name: string): InStream[] {
    const wanted = name.toLowerCase();
    const streams = [...this.streams.all].filter(({ record }) => this.directory.name(record.from) === wanted);
    // This refuses a name that no station has had.
    if (streams.length === 0 && ![...this.directory.former.values()].includes(wanted)) this.directory.station(name);
    return streams;
  }

  private placeOf(id: string): { stream: InStream; seq: number } {
    const parsed = parseId(id);
    const known = parsed && this.ids.get(parsed);
    if (!known || known.verdict) throw new Refusal("unknown_message", "No message with that id waits in the inbox.");
    return { stream: this.streams.load(known.stream)!, seq: known.seq };
  }
}

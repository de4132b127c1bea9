import assert from "node:assert";
import type { Interval } from "../base/index.js";
import type { RebuildContext, Table, TableSpec } from "../storage/index.js";
import { placeKey, readPlaceKey } from "./stored-form.js";

export interface Range<State> {
  first: number;
  last: number;
  state: State;
}

/** A range is stored under its stream and first place. */
export type StoredRange<State> = [last: number, state: State];

/** The state of every place in a stream, as ranges of equal states. A long backlog is one range. */
export class RangeMap<State extends string> {
  private readonly ranges: Range<State>[] = [];
  private readonly counts = new Map<State, number>();
  /** The first places of the ranges that are stored, and of the ranges that have changed since the last save. */
  private readonly stored = new Set<number>();
  private readonly touched = new Set<number>();

  constructor(stored: Iterable<[key: string, range: StoredRange<State>]> = []) {
    for (const [key, [last, state]] of stored) {
      const { seq: first } = readPlaceKey(key);
      this.ranges.push({ first, last, state });
      this.stored.add(first);
      this.count(state, last - first + 1);
    }
  }

  get length(): number {
    return this.ranges.length;
  }

  /** The highest place that has a state, or 0. */
  get lastPlace(): number {
    return this.ranges.at(-1)?.last ?? 0;
  }

  placesIn(state: State): number {
    return this.counts.get(state) ?? 0;
  }

  has(state: State): boolean {
    return this.placesIn(state) > 0;
  }

  hasAny(states: readonly State[]): boolean {
    for (const state of states) if (this.has(state)) return true;
    return false;
  }

  /** Returns the range at that index. */
  nth(index: number): Range<State> | undefined {
    return this.ranges[index];
  }

  /** The first range that ends at or after `seq`. */
  from(seq: number): Range<State> | undefined {
    return this.ranges[this.indexFrom(seq)];
  }

  at(seq: number): State | undefined {
    const range = this.from(seq);
    return range && range.first <= seq ? range.state : undefined;
  }

  /** Returns the first range in one of these states, without its places before `seq`. */
  find<Wanted extends State>(states: readonly Wanted[], seq = 0): Range<Wanted> | undefined {
    if (!this.hasAny(states)) return undefined;
    for (let index = this.indexFrom(seq); index < this.ranges.length; index++) {
      const range = this.ranges[index] as Range<Wanted>;
      if (states.includes(range.state))
        return { first: Math.max(range.first, seq), last: range.last, state: range.state };
    }
    return undefined;
  }

  /** Yields each range from `seq` on that is in one of these states. The map can change meanwhile. */
  *findAll(states: readonly State[], seq: number): Generator<Range<State>> {
    for (let range = this.find(states, seq); range; range = this.find(states, range.last + 1)) yield range;
  }

  /** Returns copies of the ranges from `first` to `last`, so the map can change while they are walked. */
  within(first: number, last: number): Range<State>[] {
    const found: Range<State>[] = [];
    for (let index = this.indexFrom(first); index < this.ranges.length; index++) {
      const range = this.ranges[index]!;
      if (range.first > last) break;
      found.push({ first: Math.max(range.first, first), last: Math.min(range.last, last), state: range.state });
    }
    return found;
  }

  /** Returns the places from `first` to `last` that have no state. */
  gapsWithin(first: number, last: number): Interval[] {
    const gaps: Interval[] = [];
    let next = first;
    for (const range of first <= last ? this.within(first, last) : []) {
      if (range.first > next) gaps.push([next, range.first - 1]);
      next = range.last + 1;
    }
    return next <= last ? [...gaps, [next, last]] : gaps;
  }

  set(first: number, last: number, state: State | undefined): void {
    if (this.moveBorder(first, last, state)) return;
    const start = this.indexFrom(first - 1);
    let end = start;
    while (end < this.ranges.length && this.ranges[end]!.first <= last + 1) end++;
    const old = this.ranges.slice(start, end);
    const fresh: Range<State>[] = [];
    const append = (range: Range<State>): void => {
      const previous = fresh.at(-1);
      if (previous?.state === range.state && previous.last + 1 === range.first) previous.last = range.last;
      else fresh.push(range);
    };
    const [before, after] = [old[0], old.at(-1)];
    if (before && before.first < first) append({ first: before.first, last: first - 1, state: before.state });
    if (state) append({ first, last, state });
    if (after && after.last > last) append({ first: last + 1, last: after.last, state: after.state });
    this.ranges.splice(start, old.length, ...fresh);
    for (const range of old) this.recordChange(range, -1);
    for (const range of fresh) this.recordChange(range, 1);
  }

  /** Writes the ranges that have changed. */
  save(table: Table<StoredRange<State>>, stream: string): void {
    for (const first of this.touched) {
      const range = this.from(first);
      if (range?.first === first) {
        table.put(placeKey(stream, first), [range.last, range.state]);
        this.stored.add(first);
      } else if (this.stored.delete(first)) table.delete(placeKey(stream, first));
    }
    this.touched.clear();
  }

  /** A fast path for `set`, when it only lengthens one range or shortens the next. Returns whether it applied. */
  private moveBorder(first: number, last: number, state: State | undefined): boolean {
    const index = this.indexFrom(first);
    const previous = index > 0 ? this.ranges[index - 1] : undefined;
    const next = this.ranges[index];
    const shortens = next?.first === first && next.last > last && next.state !== state;
    if (next && !shortens && next.first <= last + 1) return false;
    if (state) {
      if (previous?.state !== state || previous.last + 1 !== first) return false;
      this.ranges[index - 1] = { first: previous.first, last, state };
      this.touched.add(previous.first);
      this.count(state, last - first + 1);
    }
    if (shortens) {
      this.ranges[index] = { first: last + 1, last: next.last, state: next.state };
      if (this.stored.has(first)) this.touched.add(first);
      else this.touched.delete(first);
      this.touched.add(last + 1);
      this.count(next.state, first - last - 1);
    }
    return true;
  }

  check(): void {
    let previous: Range<State> | undefined;
    for (const range of this.ranges) {
      const minFirst = (previous?.last ?? 0) + (previous?.state === range.state ? 2 : 1);
      assert(minFirst <= range.first && range.first <= range.last, "ranges are in order, and equal ones are joined");
      previous = range;
    }
  }

  private recordChange(range: Range<State>, change: number): void {
    this.touched.add(range.first);
    this.count(range.state, change * (range.last - range.first + 1));
  }

  private count(state: State, change: number): void {
    this.counts.set(state, (this.counts.get(state) ?? 0) + change);
  }

  private indexFrom(seq: number): number {
    let [low, high] = [0, this.ranges.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.ranges[middle]!.last < seq) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** Reads a stream's ranges from a damaged store. They are set one by one, because the survivors may overlap. */
export function readRanges<State extends string>(
  rebuild: RebuildContext,
  table: TableSpec<StoredRange<State>>,
  stream: string,
): RangeMap<State> {
  const ranges = new RangeMap<State>();
  for (const [key, [last, state]] of rebuild.scan(table, stream)) ranges.set(readPlaceKey(key).seq, last, state);
  return ranges;
}

export function writeRanges<State extends string>(
  rebuild: RebuildContext,
  table: TableSpec<StoredRange<State>>,
  stream: string,
  ranges: RangeMap<State>,
): void {
  for (const { first, last, state } of ranges.within(1, Infinity))
    rebuild.put(table, placeKey(stream, first), [last, state]);
}

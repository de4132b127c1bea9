import { keyOf, numberOf, type Table } from "../storage/index.js";

export interface Range<State> {
  first: number;
  last: number;
  state: State;
}

/** The state of every place in a stream, as runs of equal states. A long backlog is one run. */
export class RangeMap<State extends string> {
  private readonly ranges: Range<State>[] = [];
  private readonly counts = new Map<State, number>();
  /** Runs are stored under their first place. */
  private readonly stored = new Set<number>();
  private readonly touched = new Set<number>();

  constructor(
    private readonly table: Table<[number, State]>,
    private readonly stream: string,
    exists: boolean,
  ) {
    for (const key of exists ? table.keys(stream) : []) {
      const [last, state] = table.peek(key)!;
      const first = numberOf(key.slice(stream.length));
      this.ranges.push({ first, last, state });
      this.stored.add(first);
      this.count(state, last - first + 1);
    }
  }

  get length(): number {
    return this.ranges.length;
  }

  placesIn(state: State): number {
    return this.counts.get(state) ?? 0;
  }

  has(state: State): boolean {
    return this.placesIn(state) > 0;
  }

  /** The run with this many before it. */
  nth(index: number): Range<State> | undefined {
    return this.ranges[index];
  }

  /** The first run that ends at or after `seq`. */
  from(seq: number): Range<State> | undefined {
    return this.ranges[this.indexFrom(seq)];
  }

  at(seq: number): State | undefined {
    const range = this.from(seq);
    return range && range.first <= seq ? range.state : undefined;
  }

  /** The first places from `seq` on that are in one of these states. */
  find(states: readonly State[], seq = 0): Range<State> | undefined {
    if (!states.some((state) => this.has(state))) return undefined;
    for (let index = this.indexFrom(seq); index < this.ranges.length; index++) {
      const range = this.ranges[index]!;
      if (states.includes(range.state)) return { ...range, first: Math.max(range.first, seq) };
    }
    return undefined;
  }

  /** Copies of the runs between two places, so the map can change while they are walked. */
  within(first: number, last: number): Range<State>[] {
    const found: Range<State>[] = [];
    for (let index = this.indexFrom(first); index < this.ranges.length; index++) {
      const range = this.ranges[index]!;
      if (range.first > last) break;
      found.push({ first: Math.max(range.first, first), last: Math.min(range.last, last), state: range.state });
    }
    return found;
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
    for (const range of old) this.note(range, -1);
    for (const range of fresh) this.note(range, 1);
  }

  save(): void {
    for (const first of this.touched) {
      const range = this.from(first);
      if (range?.first === first) {
        this.table.put(this.stream + keyOf(first), [range.last, range.state]);
        this.stored.add(first);
      } else if (this.stored.delete(first)) this.table.delete(this.stream + keyOf(first));
    }
    this.touched.clear();
  }

  /** Most changes only lengthen one run, shorten the start of the next, or both. False for any other change. */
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
      this.touched.add(first).add(last + 1);
      this.count(next.state, first - last - 1);
    }
    return true;
  }

  private note(range: Range<State>, change: number): void {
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

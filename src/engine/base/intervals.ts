/** The whole numbers from `first` to `last`. A set of them is a list of intervals, in order and without overlaps. */
export type Interval = [first: number, last: number];

const hasAny = ([first, last]: Interval): boolean => first <= last;

/** Adds an interval. A set that has `max` intervals already is joined into one, which also covers its gaps. */
export function withInterval(set: readonly Interval[], added: Interval, max: number): Interval[] {
  const result: Interval[] = [];
  for (const [first, last] of [...set, added].filter(hasAny).sort((a, b) => a[0] - b[0])) {
    const previous = result.at(-1);
    if (previous && (first <= previous[1] + 1 || set.length >= max)) previous[1] = Math.max(previous[1], last);
    else result.push([first, last]);
  }
  return result;
}

export function withoutInterval(set: readonly Interval[], removed: Interval): Interval[] {
  if (!hasAny(removed)) return [...set];
  return set
    .flatMap(([first, last]): Interval[] => [
      [first, Math.min(last, removed[0] - 1)],
      [Math.max(first, removed[1] + 1), last],
    ])
    .filter(hasAny);
}

export const countIn = (set: readonly Interval[]): number =>
  set.reduce((sum, [first, last]) => sum + last - first + 1, 0);

export function* numbersIn(set: readonly Interval[]): Generator<number> {
  for (const [first, last] of set) for (let number = first; number <= last; number++) yield number;
}

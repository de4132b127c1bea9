import { keyOf, numberOf, type RebuildContext, type Table } from "../storage/index.js";
import { RangeMap } from "./range-map.js";

type RangeTable = "inRanges" | "outRanges";

/** A map that is never saved needs no table. */
export const noPlaces = <State extends string>(): RangeMap<State> =>
  new RangeMap(undefined as unknown as Table<[number, State]>, "", false);

export function readPlaces<State extends string>(
  site: RebuildContext,
  table: RangeTable,
  stream: string,
): RangeMap<State> {
  const places = noPlaces<State>();
  for (const [key, [last, state]] of site.scan<[number, State]>(table, stream))
    places.set(numberOf(key.slice(stream.length)), last, state);
  return places;
}

export function writePlaces(site: RebuildContext, table: RangeTable, stream: string, places: RangeMap<string>): void {
  for (const { first, last, state } of places.within(1, Infinity))
    site.put(table, stream + keyOf(first), [last, state]);
}

export const lastPlace = (places: RangeMap<string>): number => places.nth(places.length - 1)?.last ?? 0;

/** The runs between two places that have no state. */
export function holesIn(places: RangeMap<string>, first: number, last: number): [first: number, last: number][] {
  const holes: [number, number][] = [];
  let next = first;
  for (const range of first <= last ? places.within(first, last) : []) {
    if (range.first > next) holes.push([next, range.first - 1]);
    next = range.last + 1;
  }
  return next <= last ? [...holes, [next, last]] : holes;
}

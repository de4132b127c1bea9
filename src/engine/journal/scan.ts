import { codec } from "../storage/index.js";
import type { Book } from "./book.js";
import type { Filter } from "./filter.js";
import type { Chunk, Row } from "./tables.js";

/** What reading a chunk costs, in rows. */
export const CHUNK_COST = 40;
const TRAITS_COST = 3;
const BYTES_A_COST = 400;

export interface Found {
  number: number;
  book: Book;
  chunk: Chunk;
  row: Row;
}

/** An entry that matches, or the end of a chunk with the work that reading the chunk took. */
export type Progress = Found | { number: number; cost: number };

/** Goes through all books together, in the order of their entries' numbers, from the entry next to `from`. */
export function* scan(books: Book[], filter: Filter, from: number, isBackwards: boolean): Generator<Progress> {
  const sign = isBackwards ? -1 : 1;
  const fronts = books
    .map((book) => scanBook(book, filter, from, isBackwards))
    .map((rest) => ({ rest, first: rest.next().value }));
  for (;;) {
    let front: (typeof fronts)[number] | undefined;
    for (const each of fronts)
      if (each.first && (!front || sign * (each.first.number - front.first!.number) < 0)) front = each;
    if (!front) return;
    yield front.first!;
    front.first = front.rest.next().value;
  }
}

function* scanBook(book: Book, filter: Filter, from: number, isBackwards: boolean): Generator<Progress, undefined> {
  for (const chunk of isBackwards ? book.chunksBefore(from) : book.chunksAfter(from)) {
    const matches = chunk.traits.map((traits) => filter.hasTraits(traits));
    const rows = matches.includes(true) ? (codec.decodeMultiple(chunk.rows) as Row[][]).flat() : [];
    for (const row of isBackwards ? rows.reverse() : rows) {
      const number = chunk.first + row[0];
      const isAhead = isBackwards ? number < from : number > from;
      if (isAhead && matches[row[2]] && filter.hasRow(row)) yield { number, book, chunk, row };
    }
    const cost = CHUNK_COST + chunk.rows.length / BYTES_A_COST + TRAITS_COST * matches.length + rows.length;
    yield { number: isBackwards ? chunk.first : chunk.last, cost };
  }
}

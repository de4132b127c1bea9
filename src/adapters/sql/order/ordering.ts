import { is, type Token } from "../text/tokens.js";
import { closeOf, selectRound, type Select, type Term } from "./select.js";

/** A place where a statement's result follows the order of a query's rows. */
export interface Ordering {
  cause: string;
  /** What to do, if that is not to sort by a key. */
  cure?: string;
  /** Undefined if it is of a form that is not understood. */
  select: Select | undefined;
  /** Rows are compared only with those that are alike in these. */
  within?: Token[][];
  /** Rows are compared only with those that update the same row. */
  isWithinTarget?: boolean;
  /** What sorts the rows. */
  terms: Term[];
  /** Rows that are alike in these can change places. */
  values?: Token[][];
  /** Only a tie across one of these counts of rows matters. */
  cuts?: number[];
  /** Nothing sorts the rows, so they come as they are stored. */
  isAsStored?: boolean;
}

export const NUMBERS_ROWS = "keys that are generated for a query's rows in no fixed order";
export const FIRST_ROW = [1];

/** All of a query's rows, in its own order. */
export const rowsOf = (cause: string, select: Select | undefined): Ordering => ({
  cause,
  select,
  terms: select?.order ?? [],
  values: select?.items.length ? select.items.map(({ value }) => value) : undefined,
});

/** The rows that a query's aggregates take, group by group. */
export const groupsOf = (select: Select | undefined): Pick<Ordering, "select" | "within"> => ({
  select: select && { ...select, group: [], having: [], isOneRow: false },
  within: select?.group,
});

/** Rows that nothing sorts come as they are stored, or as a subquery that is their only source has sorted them. */
export function sortedOrNot(ordering: Ordering): Ordering {
  if (ordering.terms.length > 0) return ordering;
  const from = ordering.select?.from ?? [];
  const isLone = !ordering.select?.merged && is(from[0], "(") && from.length <= closeOf(from, 0) + 3;
  const inner = isLone ? selectRound(from, closeOf(from, 0) - 1, true) : undefined;
  return inner?.order.length ? rowsOf(ordering.cause, inner) : { ...ordering, isAsStored: true };
}

import { Rejected } from "../database.js";
import type { Cells, Table } from "./table.js";

/** Starts a record of row changes. It is not SQL, so a release that does not know such records fails them. */
export const CHANGES_MARK = "@[";
export const isChanges = (statement: string): boolean => statement.startsWith(CHANGES_MARK);

/** Small enough that a slow link shows progress, and that a recipient applies one well within its timeout. */
const RECORD_CHARACTERS = 64 * 1024;

const LETTERS = {
  /** Whole rows. It fails if a key is taken. */
  insert: "i",
  /** Whole rows, in place of any with their keys. */
  put: "p",
  /** A key, and then each changed column's index and value. It fails if there is no such row. */
  update: "u",
  /** Digests of the values that were replaced, and then an update. It fails if the recipient has changed those values too. */
  amend: "a",
  /** Keys. It fails if there is no such row. */
  delete: "d",
  /** Digests of the row as it was, and then a key to delete. It fails if the recipient has changed that row. */
  erase: "x",
  /** Keys, whose rows need not be there. */
  clear: "c",
  /** The digest of the row that should be there, or null for none, and then a row to put. It is skipped if another is there. */
  mend: "m",
  /** The same with keys to clear. */
  weed: "w",
  /** Deletes every row. It has no rows itself. */
  truncate: "t",
  /** Starts a copy of the table. Its one row holds the table's definition. */
  begin: "b",
  /** Whole rows of a copy. */
  copy: "r",
  /** Ends a copy. Its one row holds the count of the copy's rows. */
  end: "e",
} as const;

export type Action = keyof typeof LETTERS;
const ACTIONS = new Map(Object.entries(LETTERS).map(([action, letter]) => [letter as unknown, action as Action]));

export interface Change {
  table: Pick<Table, "name" | "shape">;
  action: Action;
  rows: Cells[];
}

/** The statements of the records that carry these changes in order. There are at most `most`, and the last takes the rest. */
export function encodeChanges(changes: Change[], most = Infinity): string[] {
  const records: string[][][] = [];
  let size = Infinity;
  for (const { table, action, rows } of changes) {
    const head = JSON.stringify([table.name, table.shape, LETTERS[action]]).slice(1, -1);
    let part: string[] | undefined;
    for (const text of action === "truncate" ? [""] : rows.map((row) => `,${JSON.stringify(row)}`)) {
      if (size + text.length > RECORD_CHARACTERS && records.length < most) {
        records.push([]);
        [size, part] = [0, undefined];
      }
      if (!part) records.at(-1)!.push((part = [head]));
      part.push(text);
      size += text.length;
    }
  }
  return records.map((parts) => `${CHANGES_MARK}${parts.map((part) => `[${part.join("")}]`).join()}]`);
}

export const notChanges = (index?: number): Rejected =>
  new Rejected("The record is not row changes that this release can read.", index);

/** Adds the version that the record gives its tables, or NEXT_VERSION. */
export const withVersion = (statement: string, version: number): string => `${statement.slice(0, -1)},${version}]`;

/** A repair has no version. */
export function decodeChanges(statement: string): { changes: Change[]; version: number | undefined } {
  try {
    const parts = JSON.parse(statement.slice(1)) as unknown[];
    const version = Number.isSafeInteger(parts.at(-1)) ? (parts.pop() as number) : undefined;
    const changes = (parts as unknown[][]).map(([name, shape, letter, ...rows]) => {
      const action = ACTIONS.get(letter);
      if (typeof name !== "string" || typeof shape !== "string" || !action || !rows.every(Array.isArray))
        throw notChanges();
      return { table: { name, shape }, action, rows: rows as Cells[] };
    });
    return { changes, version };
  } catch {
    throw notChanges();
  }
}

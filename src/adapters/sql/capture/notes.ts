import type { Query } from "../database.js";
import { fromOutbox } from "../records.js";
import { saveCapture, selectCaptures, type Capture } from "./captures.js";

/** Starts a row of the outbox that is not a record yet. The adapter packs such rows into records, in their places. */
export const NOTE_MARK = "~wilco [";
export const isNoteSql = (statement: string): string =>
  `coalesce(substr(${statement}, 1, ${NOTE_MARK.length}) = '${NOTE_MARK}', 1 = 0)`;
/** Of the record r. A note has no settings, which saves reading the start of each long statement. */
export const IS_NOTE = `CASE WHEN r.settings IS NULL THEN ${fromOutbox(isNoteSql("statement"))} END`;

/**
 * A trigger's note has the whole row as it was, or for an insert its key. Then it has the row with that key as it is when
 * the trigger runs, or null. Triggers can run in another order than their changes, but the last note of a key is always
 * right about its row. A `clash` names a row that a REPLACE deleted, and that a `delete` may have named already.
 */
export type RowNote = [id: number, kind: "insert" | "update" | "delete" | "clash", was: string, now: string | null];

export type Note =
  | RowNote
  | [id: number, kind: "truncate" | "stale" | "stop"]
  /** A piece of a copy, as a record. It is for the stations that are joining, or for all if that is null. */
  | [id: number, kind: "copy", joining: string[] | null, statement: string, isLast: boolean];

export const subjectOf = (tables: string[]): string => `Rows of ${tables.join(", ")}`;

export async function addNote(query: Query, { recipient, table }: Capture, note: Note): Promise<void> {
  await query("INSERT INTO wilco_outbox (recipient, statement, subject) VALUES ($1, $2, $3)", [
    recipient,
    NOTE_MARK + JSON.stringify(note).slice(1),
    subjectOf([table.name]),
  ]);
}

export async function noteMissed(
  source: { takeMissed(capture: Capture): Promise<RowNote[]> },
  query: Query,
  captures: Capture[],
): Promise<void> {
  for (const capture of captures) {
    const notes = await source.takeMissed(capture);
    if (notes.length === 0) continue;
    for (const note of notes) await addNote(query, capture, note);
    capture.missedUntil = (await query<{ last: number }>("SELECT max(record_no) AS last FROM wilco_outbox"))[0]!.last;
    await saveCapture(query, capture);
  }
}

/** Whether a row of the table has been deleted here since it was captured. The notes are read first, since packing deletes them. */
export async function hasDeletes(query: Query, name: string): Promise<boolean> {
  const start = "substr(statement, 1, 32)";
  const waiting = await query(
    `SELECT 1 FROM wilco_outbox WHERE subject = $1 AND ${isNoteSql("statement")}
      AND (${start} LIKE '%"delete"%' OR ${start} LIKE '%"truncate"%') LIMIT 1`,
    [subjectOf([name])],
  );
  return (
    waiting.length > 0 || (await selectCaptures(query)).some((each) => each.table.name === name && each.hasDeleted)
  );
}

/** Undefined if it was not written by a trigger or by the adapter. */
export function readNote(statement: string): Note | undefined {
  try {
    return JSON.parse(statement.slice(NOTE_MARK.length - 1)) as Note;
  } catch {
    return undefined;
  }
}

import type { Note, RowNote } from "./notes.js";

/** An application's trigger can have a new row's update noted before its insert, and by up to this many notes. */
const NOTES_APART = 1024;

/**
 * How many of a backlog's first notes can be packed without the rest, which may be none. Notes of one row that are out
 * of order stay together, since only all of them show whether the row was there before.
 */
export function wholeChanges(notes: (Note | undefined)[], rowOf: (note: RowNote) => string): number {
  const latest = new Map<string, { at: number; isThere: boolean }>();
  /** For each note, the earliest one that must be packed with it. */
  const needs = notes.map((note, at) => {
    if (note?.length !== 4) return at;
    const [row, isThere, isInsert] = [rowOf(note), note[3] !== null, note[1] === "insert"];
    const before = latest.get(row);
    latest.set(row, { at, isThere });
    return before && (before.isThere === isInsert || (isInsert && !isThere)) ? before.at : at;
  });
  const most = notes.length - Math.min(NOTES_APART, Math.ceil(notes.length / 2));
  let earliest = notes.length;
  for (let count = notes.length - 1; count > 0; count--) {
    earliest = Math.min(earliest, needs[count]!);
    if (count <= most && earliest === count) return count;
  }
  return 0;
}

import { literal, quoted } from "../rows.js";
import type { Capture } from "./captures.js";
import type { RowNote } from "./notes.js";
import type { RowSql } from "./sqlite-row-sql.js";

export const WATCHED_PREFIX = "wilco_watched_";
export const watchedOf = ({ id }: Capture): string => WATCHED_PREFIX + id;

export interface MissedRow {
  key: string;
  was: string;
  now: string | null;
  count: number;
}

type OldRow = { key: string; row: string };

/** What one AFTER trigger notes, as SQL. A key is text, as in a note. */
interface Noted {
  old?: OldRow;
  deleted?: string;
  inserted?: string;
  /** A query for the keys that a REPLACE has deleted. */
  replaced?: string;
}

/**
 * RAISE(IGNORE) or FAIL in another trigger leaves a row written, and skips capture's AFTER trigger. So BEFORE triggers
 * list each key that may be written, AFTER triggers track what its notes say, and the adapter compares that with the row.
 * `count` is 1 if the notes say that the row is there, `known` is the row as last noted, and `owed` is a noted state
 * from which no note leads on.
 */
export class Watch {
  private readonly name: string;

  constructor(
    capture: Capture,
    private readonly sql: RowSql,
  ) {
    this.name = watchedOf(capture);
  }

  create(): string {
    return `CREATE TABLE ${this.name} (key PRIMARY KEY, known, count, owed, ${this.sql.slots.join()}) WITHOUT ROWID;`;
  }

  /** Lists the keys of these rows of a trigger, and those in a table. */
  list(rows: ("old" | "new")[], table?: string): string {
    const { slots, slotsIn, keyIn, keyText } = this.sql;
    const keys = rows.map(
      (row) =>
        `SELECT ${keyIn(row)
          .map((value, at) => `${value} AS ${slots[at]}`)
          .join()}`,
    );
    if (table) keys.push(`SELECT ${slots.join()} FROM ${table}`);
    return `INSERT INTO ${this.name} (key, known, count, ${slots.join()})
      SELECT key, known, known IS NOT NULL, ${slots.join()} FROM (SELECT w.*, ${this.rowNow("w")} AS known
        FROM (SELECT ${keyText(slotsIn("k"))} AS key, k.* FROM (${keys.join(" UNION ALL ")}) k) w
        WHERE ${this.isUnlisted("w.key")} GROUP BY key);`;
  }

  /** Lists the key that SQLite will generate next, which a BEFORE trigger is not told. */
  listNext(): string {
    const { table, keyIndex } = this.sql;
    if (!keyIndex.isRowid) return "";
    const top = `coalesce((SELECT max(${keyIndex.terms[0]!.sql}) FROM ${quoted(table.name)}), 0)`;
    const counted = `(SELECT max(seq) FROM sqlite_sequence WHERE name = ${literal(table.name)})`;
    return `INSERT INTO ${this.name} (key, count, k0) SELECT 'i' || w.k0, 0, w.k0
      FROM (SELECT max(${top}, coalesce(${counted}, ${top})) + 1 AS k0) w WHERE ${this.isUnlisted("'i' || w.k0")};`;
  }

  /** Before an update. If that is made by another write's trigger, the other write's note will lead on from `owed`. */
  compare({ key, row }: OldRow): string {
    return `UPDATE ${this.name} SET owed = known WHERE key = ${key} AND owed IS NULL AND known <> ${row};`;
  }

  track({ old, deleted = "''", inserted = "''", replaced = "SELECT ''" }: Noted): string {
    const { key = "''", row = "NULL" } = old ?? {};
    const owed = `CASE WHEN key IN (${replaced}) OR key = ${key} AND owed = ${row} OR key = ${inserted} AND count < 1
      THEN NULL ELSE owed END`;
    return `UPDATE ${this.name} SET known = ${this.rowNow(this.name)}, owed = ${owed},
      count = count + (key = ${inserted}) - (key = ${deleted}) - (key IN (${replaced}))
      WHERE key IN (${replaced} UNION ALL SELECT ${key} UNION ALL SELECT ${inserted});`;
  }

  /** The query for each MissedRow. */
  missed(): string {
    return `SELECT key, coalesce(owed, known, key) AS was, now, count FROM (SELECT *, ${this.rowNow("w")} AS now FROM ${this.name} w)
      WHERE owed IS NOT NULL OR known IS NOT now OR count <> (now IS NOT NULL)`;
  }

  private isUnlisted(key: string): string {
    return `NOT EXISTS (SELECT 1 FROM ${this.name} listed WHERE listed.key = ${key})`;
  }

  /** The row with exactly this key, since each spelling of a key is listed apart. */
  private rowNow(entry: string): string {
    const { rowText, rowWith, slotsIn, keyIn, keyText } = this.sql;
    return rowText("t", `${rowWith(slotsIn(entry))} AND ${keyText(keyIn("t"))} = ${entry}.key`);
  }
}

/** They take away the row that earlier notes say is there, and put in the one that is. */
export function notesFor({ id }: Capture, { key, was, now, count }: MissedRow): RowNote[] {
  const deletes = Math.max(count, 0);
  return [
    ...Array.from({ length: deletes }, (): RowNote => [id, "delete", was, now]),
    ...Array.from({ length: deletes - count + Number(now !== null) }, (): RowNote => [id, "insert", key, now]),
  ];
}

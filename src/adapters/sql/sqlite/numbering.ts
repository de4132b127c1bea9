import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import { otherKeys, Rejected, unsureKeys } from "../database.js";
import { UNKNOWN_KEY } from "../heading.js";
import { literal, quoted } from "../rows.js";

/** The function, and the start of the triggers' names, by which a record hears that SQLite has chosen a key. */
export const NUMBERED = "wilco numbered";

/** The query for the key that the next generated one follows. */
export const topKeySql = (table: string, isCounter: boolean): string =>
  isCounter
    ? `SELECT max(seq) FROM main.sqlite_sequence WHERE name = ${literal(table)}`
    : `SELECT max(_rowid_) FROM main.${quoted(table)}`;

/** Compares the last key that SQLite generates for a record with the sender's. Its triggers last for a batch. */
export class Numbering {
  private readonly watched = new Set<string>();
  private readonly generated = new Map<string, string>();
  private readonly choosing = new Set<string>();
  private theirs: Record<string, string> = {};
  private readonly hasRowids: StatementSyncInstance;

  constructor(private readonly db: DatabaseSyncInstance) {
    this.hasRowids = db.prepare(
      "SELECT 1 FROM pragma_table_list(?) WHERE schema = 'main' AND type = 'table' AND NOT wr",
    );
    // Before an insert, a key that SQLite has still to choose reads as -1.
    db.function(NUMBERED, (table: string, key: string, isAfter: number) => {
      if (isAfter && this.choosing.delete(table)) this.generated.set(table, key);
      else if (!isAfter && key === "-1") this.choosing.add(table);
      else this.choosing.delete(table);
      return null;
    });
  }

  start(theirs: Record<string, string> = {}): void {
    this.theirs = theirs;
    this.generated.clear();
    this.watch();
  }

  watch(): void {
    for (const table of Object.keys(this.theirs)) {
      if (this.watched.has(table) || !this.hasRowids.get(table)) continue;
      this.watched.add(table);
      for (const [isAfter, when] of ["BEFORE", "AFTER"].entries())
        this.db
          .exec(`CREATE TEMP TRIGGER ${quoted(`${NUMBERED} ${when} ${table}`)} ${when} INSERT ON main.${quoted(table)}
          BEGIN SELECT "${NUMBERED}"(${literal(table)}, CAST(new._rowid_ AS TEXT), ${isAfter}); END`);
    }
  }

  check(): void {
    for (const [table, ours] of this.generated) {
      const theirs = Object.hasOwn(this.theirs, table) ? this.theirs[table]! : ours;
      if (ours !== theirs)
        throw new Rejected(theirs === UNKNOWN_KEY ? unsureKeys(table) : otherKeys(table, ours, theirs));
    }
  }

  forget(): void {
    for (const table of this.watched)
      for (const when of ["BEFORE", "AFTER"])
        this.db.exec(`DROP TRIGGER IF EXISTS temp.${quoted(`${NUMBERED} ${when} ${table}`)}`);
    this.watched.clear();
  }
}

import { constants as c } from "@photostructure/sqlite";
import { ENDS_TRANSACTION, TOUCHES_WILCO } from "../database.js";

const OURS = /^wilco_/i;
/** These name a column in their second argument, and not a table. */
const ONE_NAME = new Set([c.SQLITE_READ, c.SQLITE_UPDATE]);
const WRITES = new Set([c.SQLITE_INSERT, c.SQLITE_UPDATE, c.SQLITE_DELETE]);
/** They read, or change only what a transaction can undo. Virtual tables ask for data_version and page_size. */
const PRAGMAS =
  /^((user|data)_version|page_size|application_id|defer_foreign_keys|foreign_keys|foreign_key_(check|list)|(table|index)_(x?info|list)|(quick|integrity)_check)$/i;

/** The authorizer is asked nothing about a trigger's body or a table's new name, so this is compared afterwards. */
export const FINGERPRINT = String.raw`
  SELECT group_concat(name || sql) AS fingerprint
  FROM (SELECT type, name, sql FROM sqlite_schema UNION ALL SELECT type, name, sql FROM sqlite_temp_schema)
  WHERE name LIKE 'wilco\_%' ESCAPE '\' OR (type = 'trigger' AND sql LIKE '%wilco\_%' ESCAPE '\')`;

const LONE_PRAGMA =
  "PRAGMA foreign_keys lasts for its own record. Put it before the statements that it is for, in one record.";

/** Follows one record through SQLite's authorizer, which describes each step before it is taken. */
export class Guard {
  objection: string | undefined;
  /** The record starts by switching foreign keys, which SQLite ignores inside a transaction. */
  needsOtherKeys = false;
  private wantsKeys: boolean;
  private hasWritten = false;
  private hasBegun = false;

  constructor(
    private readonly keysByDefault: boolean,
    private readonly keysNow: boolean,
  ) {
    this.wantsKeys = keysByDefault;
  }

  authorize(action: number, first: string | null, second: string | null): number {
    // A record is all or nothing anyway, so a script's own BEGIN and COMMIT can be left out.
    if (action === c.SQLITE_TRANSACTION && first === (this.hasBegun ? "COMMIT" : "BEGIN")) {
      this.hasBegun = !this.hasBegun;
      return c.SQLITE_IGNORE;
    }
    if (action === c.SQLITE_PRAGMA && first?.toLowerCase() === "foreign_keys" && second !== null)
      this.wantsKeys = /^(on|yes|true|[1-9]\d*)$/i.test(second);
    this.objection ??= objection(action, first, second) ?? (WRITES.has(action) ? this.write() : undefined);
    return this.objection ? c.SQLITE_DENY : c.SQLITE_OK;
  }

  /** What is wrong with the record, now that all of it has run. */
  lastObjection(): string | undefined {
    if (this.hasBegun) return ENDS_TRANSACTION;
    return !this.hasWritten && this.wantsKeys !== this.keysByDefault ? LONE_PRAGMA : undefined;
  }

  private write(): string | undefined {
    if (this.wantsKeys === this.keysNow) return void (this.hasWritten = true);
    this.needsOtherKeys = !this.hasWritten;
    return "PRAGMA foreign_keys cannot change in the middle of a record. Split the record there.";
  }
}

function objection(action: number, first: string | null, second: string | null): string | undefined {
  if (action === c.SQLITE_TRANSACTION || action === c.SQLITE_SAVEPOINT) return ENDS_TRANSACTION;
  if (action === c.SQLITE_ATTACH || action === c.SQLITE_DETACH) return "A statement may not attach files.";
  if (action === c.SQLITE_PRAGMA && !PRAGMAS.test(first ?? "")) return `A statement may not use PRAGMA ${first}.`;
  if (action === c.SQLITE_FUNCTION || action === c.SQLITE_ANALYZE) return undefined;
  const names = ONE_NAME.has(action) ? [first] : [first, second];
  return names.some((name) => OURS.test(name ?? "")) ? TOUCHES_WILCO : undefined;
}

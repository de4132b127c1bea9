import { constants as c } from "@photostructure/sqlite";
import { ENDS_TRANSACTION, TOUCHES_WILCO } from "../database.js";

const OURS = /^wilco_/i;
/** These name a column in their second argument, and not a table. */
const ONE_NAME = new Set([c.SQLITE_READ, c.SQLITE_UPDATE]);
/** They read, or change only what a transaction can undo. Inside one, foreign_keys does nothing. */
const PRAGMAS =
  /^(user_version|application_id|defer_foreign_keys|foreign_keys|foreign_key_(check|list)|(table|index)_(x?info|list)|(quick|integrity)_check)$/i;

/** The authorizer is asked nothing about a trigger's body or a table's new name, so this is compared afterwards. */
export const FINGERPRINT = String.raw`
  SELECT group_concat(name || sql) AS fingerprint
  FROM (SELECT type, name, sql FROM sqlite_schema UNION ALL SELECT type, name, sql FROM sqlite_temp_schema)
  WHERE name LIKE 'wilco\_%' ESCAPE '\' OR (type = 'trigger' AND sql LIKE '%wilco\_%' ESCAPE '\')`;

/** Why another station's statement may not take this step, which SQLite's authorizer has described. */
export function objection(action: number, first: string | null, second: string | null): string | undefined {
  if (action === c.SQLITE_TRANSACTION || action === c.SQLITE_SAVEPOINT) return ENDS_TRANSACTION;
  if (action === c.SQLITE_ATTACH || action === c.SQLITE_DETACH) return "A statement may not attach files.";
  if (action === c.SQLITE_PRAGMA && !PRAGMAS.test(first ?? "")) return `A statement may not use PRAGMA ${first}.`;
  if (action === c.SQLITE_FUNCTION || action === c.SQLITE_ANALYZE) return undefined;
  const names = ONE_NAME.has(action) ? [first] : [first, second];
  return names.some((name) => OURS.test(name ?? "")) ? TOUCHES_WILCO : undefined;
}

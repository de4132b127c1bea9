import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { is, statementsOf, type Token } from "../text/tokens.js";
import { withStandardNames } from "./script.js";

const partsOf = (sql: string): Token[][] => [...statementsOf(withStandardNames(sql))].map(({ tokens }) => tokens);

/** The definitions of the triggers and views that have this name. */
export function storedCode(db: DatabaseSyncInstance, name: string): string[] {
  const rows = db
    .prepare(
      `SELECT sql FROM (SELECT * FROM sqlite_schema UNION ALL SELECT * FROM sqlite_temp_schema)
      WHERE type IN ('trigger', 'view') AND name = ? COLLATE NOCASE`,
    )
    .all(name) as { sql: string }[];
  return rows.map(({ sql }) => sql);
}

/** Once a trigger has finished a write of its own, changes() counts that. Until then it counts an earlier statement's. */
export function countsOwnChanges(sql: string): boolean {
  const parts = partsOf(sql);
  const reads = parts.findIndex((tokens) =>
    tokens.some((token, at) => token.value.toLowerCase() === "changes" && is(tokens[at + 1], "(")),
  );
  return parts.slice(0, Math.max(reads, 0)).some((tokens, index) => {
    const verb = index > 0 ? 0 : tokens.findIndex((token) => is(token, "begin")) + 1;
    return is(tokens[verb], "insert", "replace", "update", "delete");
  });
}

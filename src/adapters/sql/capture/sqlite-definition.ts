import type { UseDb } from "../database.js";
import type { Part } from "./writer.js";

/** A string, a quoted name, a comment, or any one character. */
const TOKEN = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|\/\*[^]*?(?:\*\/|$)|[^]/g;

const tokensOf = (sql: string): string[] => sql.match(TOKEN) ?? [];

/** The statements that made a table and its indexes, each from its first bracket on. */
export function sqliteParts(use: UseDb, table: string): Part[] {
  const sql = `SELECT type, name, sql FROM sqlite_schema
    WHERE tbl_name = ? COLLATE NOCASE AND type IN ('table', 'index') AND sql IS NOT NULL
      AND name NOT GLOB 'wilco_capture_*' ORDER BY name`;
  const rows = use((db) => db.prepare(sql).all(table) as { type: "table" | "index"; name: string; sql: string }[]);
  return rows.map(({ type, name, sql }) => {
    const tokens = tokensOf(sql);
    const kind = sql.startsWith("CREATE UNIQUE") ? "unique index" : type;
    return { kind, name, sql: tokens.slice(tokens.indexOf("(")).join("") };
  });
}

/** The columns or expressions of an index, and its condition. */
export function readIndex({ sql }: Part): { terms: string[]; where: string | undefined } {
  const tokens = tokensOf(sql).map((token) => (/^(--|\/\*)/.test(token) ? " " : token));
  const terms = [""];
  let at = 1;
  for (let depth = 0; at < tokens.length && (depth > 0 || tokens[at] !== ")"); at++) {
    depth += tokens[at] === "(" ? 1 : tokens[at] === ")" ? -1 : 0;
    if (depth === 0 && tokens[at] === ",") terms.push("");
    else terms[terms.length - 1] += tokens[at]!;
  }
  const where = /^\s*WHERE\b([^]*)/i.exec(tokens.slice(at + 1).join(""))?.[1];
  return { terms: terms.map((term) => term.replace(/\b(ASC|DESC)\s*$/i, "")), where };
}

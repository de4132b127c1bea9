const HEADING = /^--\r?\n-- PostgreSQL database dump\r?\n/;

/**
 * pg_dump's output, less the two lines that are for psql, and less the setting that would turn a wait for a lock into a
 * statement that takes too long. Any other statement is left as it is.
 */
export function withoutPsqlLines(statement: string): string {
  if (!HEADING.test(statement)) return statement;
  const script = statement.replace(/^SET lock_timeout = 0;$/m, "");
  const key = /^\\restrict (\w+)$/m.exec(script)?.[1];
  return key ? script.replace(`\\restrict ${key}`, "").replace(`\\unrestrict ${key}`, "") : script;
}

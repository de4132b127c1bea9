import { quoted } from "../rows.js";

const TOKEN = /--[^\n]*|\/\*[^]*?(?:\*\/|$)|('[^']*'|(?:"[^"]*")+|`[^`]*`|\[[^\]]*\]|;|\w+)/g;
const TRIGGER = /^create (temp |temporary )?trigger /;

export interface Statement {
  sql: string;
  /** Its first word, in lower case. */
  verb: string;
  /** Its first few words. */
  start: string[];
}

/** A statement ends at a semicolon, and a trigger at "; END;". */
export function* statementsOf(script: string): Generator<Statement> {
  let [from, start, last, beforeLast]: [number, string[], string, string] = [0, [], "", ""];
  for (const { 1: token, index } of script.matchAll(TOKEN)) {
    if (token === undefined) continue;
    if (token === ";" && (!TRIGGER.test(start.join(" ")) || (beforeLast === ";" && /^end$/i.test(last)))) {
      yield { sql: script.slice(from, index + 1), verb: start[0] ?? "", start };
      [from, start] = [index + 1, []];
    } else if (start.length < 4) start.push(token.slice(0, 16).toLowerCase());
    [beforeLast, last] = [last, token];
  }
  if (from < script.length) yield { sql: script.slice(from), verb: start[0] ?? "", start };
}

/** Puts the names that are in square brackets or backticks in double quotes. */
export const withStandardNames = (sql: string): string =>
  sql.replace(TOKEN, (token) => (/^[[`]/.test(token) ? quoted(token.slice(1, -1)) : token));

/** SQLite reads a name in double quotes as text if no column has it. In backticks that is an error. */
export const withStrictNames = (sql: string): string =>
  sql.replace(TOKEN, (token) => (/^"[^`]*"$/.test(token) ? `\`${token.slice(1, -1).replaceAll('""', '"')}\`` : token));

export const changesRows = ({ verb }: Statement): boolean => /^(insert|replace|update|delete|with)$/.test(verb);

/** CREATE TABLE may have AS SELECT. */
export const storesRows = (statement: Statement): boolean =>
  changesRows(statement) || /^create (temp |temporary )?table /.test(statement.start.join(" "));

import { is, statementsOf, type Statement } from "../text/tokens.js";
import { CLOCK_WORD } from "./survey.js";

/** For the server: a value, or a string in JSON or an array, whose first word is a clock word. */
export const STORED_CLOCK_WORD = String.raw`(^|["{,])[^a-z]*(now|today|tomorrow|yesterday)\M`;
const SPOILT = /\b(nqw|tqday|tqmorrow|yqsterday)\b/i;
/** A time has few words beside its clock word: a zone, or AM. */
const MOST_WORDS = 4;

function spoil(text: string): string {
  if (!CLOCK_WORD.test(text)) return text;
  const others = text.replace(new RegExp(CLOCK_WORD, "gi"), "").match(/[a-z]+/gi) ?? [];
  return others.length >= MOST_WORDS
    ? text
    : text.replace(new RegExp(CLOCK_WORD, "gi"), (word) => `${word[0]}q${word.slice(2)}`);
}

function spoilTexts({ sql, tokens }: Statement): string {
  let [spoilt, from] = ["", 0];
  for (const { kind, value, at, end } of tokens) {
    if ((kind !== "text" && kind !== "code") || !CLOCK_WORD.test(value)) continue;
    let text = sql.slice(at, end);
    if (kind === "code" && is(tokens[0], "do"))
      for (const inner of statementsOf(value)) text = text.replace(inner.sql, () => spoilTexts(inner));
    else text = spoil(text);
    [spoilt, from] = [spoilt + sql.slice(from, at) + text, end];
  }
  return spoilt + sql.slice(from);
}

/**
 * The server reads 'now' or 'today' as a time only where it needs one, and elsewhere it is somebody's text. So a trial
 * with those words misspelt tells which: this gives the statement to try, if it has any.
 */
export function withClockWordsSpoilt(statement: Statement): Statement | undefined {
  if (!CLOCK_WORD.test(statement.sql) && !CLOCK_WORD.test(statement.rows ?? "")) return undefined;
  const sql = spoilTexts(statement);
  const rows =
    statement.rows && CLOCK_WORD.test(statement.rows) ? statement.rows.replace(/[^\t\n,]+/g, spoil) : statement.rows;
  return sql === statement.sql && rows === statement.rows ? undefined : { ...statement, sql, rows };
}

/** The word that the trial's error shows to have been read as a time. */
export function clockWordIn(error: string): string | undefined {
  const word = /\b(date|time|timestamp)\b/.test(error) ? SPOILT.exec(error)?.[0].toLowerCase() : undefined;
  return word?.replace("q", word.startsWith("y") ? "e" : "o");
}

import { isChanges } from "./capture/changes.js";
import type { Query } from "./database.js";
import { withRows } from "./rows.js";

/** What a record says of the place where it was written. It goes in front of the statement, as a comment. */
export interface Heading {
  /** The settings of the application's session, less those that have their usual values. */
  set: Record<string, string>;
  /** The sender's last key after this record, by table or sequence. */
  keys?: Record<string, string>;
  /** The version of each table that is captured for the record's stations. */
  versions?: Record<string, number>;
}

/** In place of a key that the sender cannot tell. */
export const UNKNOWN_KEY = "?";

const LINE = /^-- wilco (\{.*\})\n/;

/** Whether the record has the line by which its author says that this may differ between stations. */
export const hasOwn = (what: "keys" | "rows" | "order", statement: string): boolean =>
  new RegExp(`^-- wilco: own ${what}\\s*$`, "im").test(statement);

const isTexts = (value: unknown): boolean =>
  typeof value === "object" && value !== null && Object.values(value).every((each) => typeof each === "string");

/** A record from release 0.3.0, or from another program, has no heading. */
export function headingOf(statement: string): Heading | undefined {
  const json = LINE.exec(statement)?.[1];
  if (json === undefined) return undefined;
  try {
    const { set = {}, keys, versions } = JSON.parse(json) as Partial<Heading>;
    return isTexts(set) && isTexts(keys ?? {})
      ? {
          set,
          keys: keys && !hasOwn("keys", statement) ? keys : undefined,
          versions: versions && !hasOwn("rows", statement) ? versions : undefined,
        }
      : undefined;
  } catch {
    return undefined;
  }
}

/** Captured rows are values, which no setting changes. A byte order mark belongs at the start alone. */
export const withHeading = (heading: string | undefined, statement: string): string =>
  heading && !isChanges(statement) ? heading + statement.replace(/^\ufeff/, "") : statement;

/** The text that goes in front of each record's statement, whenever it is sent. */
export async function readHeadings(query: Query, recordNos: number[]): Promise<Map<number, string>> {
  // A command may meet tables that lack these columns.
  const rows = await withRows<
    { record_no: number } & Partial<Record<"settings" | "top_keys" | "versions", string | null>>
  >(query, "SELECT * FROM wilco_records WHERE record_no IN ($rows)", recordNos);
  const part = (json?: string | null): unknown => (json && json !== "{}" ? JSON.parse(json) : undefined);
  return new Map(
    rows.map(({ record_no, settings, top_keys, versions }) => [
      record_no,
      settings
        ? `-- wilco ${JSON.stringify({ set: part(settings), keys: part(top_keys), versions: part(versions) })}\n`
        : "",
    ]),
  );
}

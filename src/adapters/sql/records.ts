import type { Query, Value } from "./database.js";
import { withRows } from "./rows.js";
import { clipped } from "../../common/clipped.js";

/**
 * `new`: to be handed to the gateway. `open`: handed over, and pending somewhere. `refused`: the gateway would not take
 * it. `held`: behind a refused record for the same recipient.
 */
export type RecordState = "new" | "open" | "settled" | "refused" | "held";

/** The adapter's note of one row of the outbox. `turn` is the order of commit. */
export interface OutboxRecord {
  turn: number;
  record_no: number;
  send_key: string;
  state: RecordState;
  message_id: string | null;
}

export interface StatusRow {
  record_no: number;
  station: string;
  status: "Pending" | "Pass" | "Fail";
  reason: string | null;
  last_attempt_at: string | null;
}

export const NOT_HANDED_OVER = "not handed to the gateway yet";

/** Something of the record r's row in the outbox, or null if that has been deleted. */
export const fromOutbox = (column: string): string =>
  `(SELECT ${column} FROM wilco_outbox WHERE record_no = r.record_no)`;

/** SQLite lets any column hold a BLOB, and an outbox that the application made may allow NULL. */
export const RECIPIENT = "coalesce(CAST(recipient AS TEXT), '')";

/** SQLite uses a partial index only if the query repeats its condition. */
export const inState = (state: RecordState): string => `r.state <> 'settled' AND r.state = '${state}'`;

/** `recipient` is null if the application has deleted the record's row of the outbox. */
export type AddressedRecord = OutboxRecord & { recipient: string | null };

/** The start of a query for addressed records, which are called r. */
export const SELECT_ADDRESSED = `SELECT r.*, ${fromOutbox(RECIPIENT)} AS recipient FROM wilco_records r`;

export const numbersOf = (records: OutboxRecord[]): number[] => records.map(({ record_no }) => record_no);

/** A status that the adapter gives by itself, for a record that the gateway has not sent. */
export function ownStatus(record_no: number, station: string, status: StatusRow["status"], reason: string): StatusRow {
  return { record_no, station, status, reason, last_attempt_at: null };
}

export async function saveRecords(query: Query, records: OutboxRecord[]): Promise<void> {
  await withRows(
    query,
    `INSERT INTO wilco_records (turn, record_no, send_key, state, message_id) VALUES $rows
      ON CONFLICT (turn) DO UPDATE SET send_key = excluded.send_key, state = excluded.state, message_id = excluded.message_id`,
    records.map(({ turn, record_no, send_key, state, message_id }) => [turn, record_no, send_key, state, message_id]),
  );
}

export async function noteRowTables(query: Query, recordNo: number, tables: string[]): Promise<void> {
  const json = JSON.stringify([...new Set(tables)].sort());
  await query("UPDATE wilco_records SET row_tables = $1 WHERE record_no = $2", [json, recordNo]);
}

export async function saveStatuses(query: Query, rows: StatusRow[]): Promise<void> {
  // PostgreSQL stores no NUL and indexes no long text, and a refused record's station is whatever its row said.
  const storable = (text: string | null): Value => text?.replaceAll("\0", " ") ?? null;
  await withRows(
    query,
    `INSERT INTO wilco_status AS s (record_no, station, status, reason, last_attempt_at) VALUES $rows
      ON CONFLICT (record_no, station) DO UPDATE
      SET status = excluded.status, reason = excluded.reason, last_attempt_at = excluded.last_attempt_at
      WHERE (s.status, s.reason, s.last_attempt_at) IS DISTINCT FROM (excluded.status, excluded.reason, excluded.last_attempt_at)`,
    rows.map((row) => [
      row.record_no,
      storable(clipped(row.station)),
      row.status,
      storable(row.reason),
      row.last_attempt_at,
    ]),
  );
}

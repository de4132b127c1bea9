import { randomBytes } from "node:crypto";
import type { Client, Status } from "../../client/index.js";
import type { Database, Query } from "./database.js";
import {
  fromOutbox,
  inState,
  NOT_HANDED_OVER,
  RECORD_COLUMNS,
  saveRecords,
  saveStatuses,
  type OutboxRecord,
  type StatusRow,
} from "./records.js";
import { statusIfKnown, statusRow } from "./statuses.js";

const KEY_BYTES = 12;

export interface Amendment {
  /** Some of the record's stations or, for a record that the gateway never took, its right recipient. */
  to?: string[];
  statement?: string;
}

type Found = OutboxRecord & { recipient: string | null };

export async function resendRecord(
  database: Database,
  client: Client,
  recordNo: number,
  { to, statement }: Amendment,
): Promise<StatusRow[]> {
  const record = await find(database, recordNo);
  const correct = async (query: Query): Promise<void> => {
    if (statement !== undefined)
      await query("UPDATE wilco_outbox SET statement = $1 WHERE record_no = $2", [statement, recordNo]);
  };
  if (record.message_id !== null && (await statusIfKnown(client, record.message_id))) {
    const status = await client.resend(record.message_id, { to, body: statement });
    await database.transaction(correct);
    return rowsOf(recordNo, status);
  }
  if (record.recipient === null)
    throw new Error(`Record ${recordNo} has been deleted from wilco_outbox, so there is nothing to send.`);
  if (record.state === "settled" && record.message_id === null)
    throw new Error(`Record ${recordNo} was cancelled, which is final.`);
  if (to && to.length !== 1) throw new Error(`Record ${recordNo} starts afresh, so give --to one station or group.`);
  await database.transaction(async (query) => {
    await correct(query);
    if (to) await query("UPDATE wilco_outbox SET recipient = $1 WHERE record_no = $2", [to[0]!, recordNo]);
    await query("DELETE FROM wilco_status WHERE record_no = $1", [recordNo]);
    await saveRecords(query, [
      { ...record, state: "new", message_id: null, send_key: randomBytes(KEY_BYTES).toString("hex") },
    ]);
    await releaseHeld(query);
  });
  return [
    {
      record_no: recordNo,
      station: to?.[0] ?? record.recipient,
      status: "Pending",
      reason: NOT_HANDED_OVER,
      last_attempt_at: null,
    },
  ];
}

export async function cancelRecord(
  database: Database,
  client: Client,
  recordNo: number,
  { to }: Amendment,
): Promise<StatusRow[]> {
  const record = await find(database, recordNo);
  if (record.message_id !== null) return rowsOf(recordNo, await client.cancel(record.message_id, { to }));
  if (to)
    throw new Error(`The gateway never took record ${recordNo}, so it can only be cancelled whole. Leave out --to.`);
  const rows: StatusRow[] = [
    {
      record_no: recordNo,
      station: record.recipient ?? "",
      status: "Fail",
      reason: "cancelled",
      last_attempt_at: null,
    },
  ];
  await database.transaction(async (query) => {
    await saveRecords(query, [{ ...record, state: "settled" }]);
    await saveStatuses(query, rows);
    await releaseHeld(query);
  });
  return rows;
}

const rowsOf = (recordNo: number, { recipients }: Status): StatusRow[] =>
  recipients.map((each) => statusRow(recordNo, each));

async function find({ query }: Database, recordNo: number): Promise<Found> {
  const [record] = await query<Found>(
    `SELECT ${RECORD_COLUMNS}, ${fromOutbox("recipient")} AS recipient FROM wilco_records r WHERE r.record_no = $1`,
    [recordNo],
  );
  if (!record) throw new Error(`There is no record ${recordNo}. See wilco sql status.`);
  // The gateway may have it already, with only the adapter's note of that still to come.
  if (record.state === "new")
    throw new Error(`Record ${recordNo} is ${NOT_HANDED_OVER}. Start wilco sql, and try again.`);
  return record;
}

/** The adapter holds them again if their cause remains. */
async function releaseHeld(query: Query): Promise<void> {
  await query(
    `DELETE FROM wilco_status WHERE record_no IN (SELECT record_no FROM wilco_records r WHERE ${inState("held")})`,
  );
  await query(`UPDATE wilco_records AS r SET state = 'new' WHERE ${inState("held")}`);
}

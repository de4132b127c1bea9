import type { Client } from "../../client/index.js";
import { clipped } from "../../common/clipped.js";
import { grouped } from "../../common/grouped.js";
import { isChanges } from "./capture/changes.js";
import { IS_NOTE } from "./capture/notes.js";
import { tablesOf } from "./capture/tables-of.js";
import { LACKS_VERSIONS } from "./capture/versions.js";
import type { Database, Query } from "./database.js";
import { checkAnchor, noteHanding } from "./history/anchor.js";
import { readOutbox, type OutboxRow } from "./outbox-rows.js";
import {
  fromOutbox,
  inState,
  NOT_HANDED_OVER,
  numbersOf,
  ownStatus,
  saveRecords,
  saveStatuses,
  SELECT_ADDRESSED,
  type AddressedRecord,
  type OutboxRecord,
  type StatusRow,
} from "./records.js";
import { withRows } from "./rows.js";
import { isPassing, BATCH_BYTES, BATCH_RECORDS, idOrRefusal, namesIn, type SendTerms } from "./sending.js";
import { noteTopKeys } from "./top-keys.js";
import { nextCut } from "./questions.js";

export interface Handed {
  count: number;
  /** Why the gateway takes no more for now. */
  refusal?: Error;
}

interface Unsent extends OutboxRecord {
  /** Absent if the application has deleted the row. */
  content?: OutboxRow;
  heldBy?: number;
}

/**
 * Hands the next rows of the outbox to the gateway. After a crash they are handed over
 * again under the same keys, which the gateway answers with the same ids.
 */
export async function handOver(database: Database, client: Client, terms: SendTerms): Promise<Handed> {
  const unsent = await nextUnsent(database);
  if (unsent.length === 0) return { count: 0 };
  const anchor = await checkAnchor(database, client, terms);
  if (anchor.refusal || anchor.moved) return { count: 0, refusal: anchor.refusal };
  const notNow = await noteHanding(database, client, terms, unsent.at(-1)!.turn);
  if (notNow) return { count: 0, refusal: notNow };
  let afterKey = anchor.key;
  const sending = unsent.map(({ content, send_key: key, heldBy }) => {
    if (!content || heldBy !== undefined) return Promise.resolve(undefined);
    const { recipient, statement, subject } = content;
    // Chained, so that none gets in front of one that is refused.
    const chain = { key, afterKey };
    afterKey = key;
    if (statement instanceof Error) return Promise.resolve(statement);
    // Captured rows are no history, since a late unit gets a fresh copy. Their subject would only cost airtime.
    const retain = !isChanges(statement);
    const message = {
      to: namesIn(recipient),
      body: statement,
      subject: subject && retain ? clipped(subject) : undefined,
    };
    return client.send({ ...terms, ...message, ...chain, retain, holdOnExpiry: true }).catch(idOrRefusal);
  });
  const answers = await Promise.all(sending);
  const records: Unsent[] = [];
  const statuses: StatusRow[] = [];
  let refusal: Error | undefined;
  for (const [index, record] of unsent.entries()) {
    const answer = answers[index];
    const tell = (status: StatusRow["status"], reason: string): number =>
      statuses.push(ownStatus(record.record_no, record.content!.recipient, status, reason));
    if (answer instanceof Error) {
      if (isPassing(answer)) {
        refusal = answer;
        tell("Pending", `${NOT_HANDED_OVER}: ${answer.message}`);
      } else {
        records.push({ ...record, state: "refused" });
        tell("Fail", answer.message);
      }
      break;
    }
    records.push({
      ...record,
      message_id: answer?.id ?? null,
      state: answer ? "open" : record.content ? "held" : "settled",
    });
    if (record.heldBy !== undefined) tell("Pending", `held until record ${record.heldBy} is resent or cancelled`);
  }
  await database.atomically(async (query) => {
    // Otherwise they stay new, and are handed over again under the same keys.
    if (!(await stillHold(query, unsent))) return;
    await forgetWaits(query, records);
    await saveRecords(query, records);
    await saveStatuses(query, statuses);
    await noteSent(query, records);
  });
  return { count: records.length, refusal };
}

/** The application may delete a row of the outbox, and whom it was for still decides who lacks it. */
async function noteSent(query: Query, records: Unsent[]): Promise<void> {
  const sent = records.filter(({ message_id }) => message_id !== null);
  const isRows = ({ content }: Unsent): boolean => isChanges(content!.statement as string);
  const sentTo = ({ content }: Unsent): string => namesIn(content!.recipient).join().toLowerCase();
  for (const alike of grouped(sent, (record) => `${isRows(record)} ${sentTo(record)}`).values()) {
    const sql = `UPDATE wilco_records SET sent_to = $1, is_rows = $2 WHERE turn IN (${alike.map(({ turn }) => turn).join()})`;
    await query(sql, [sentTo(alike[0]!), Number(isRows(alike[0]!))]);
  }
  const [last, retained] = [sent.at(-1), sent.findLast((record) => !isRows(record))];
  await query(
    `UPDATE wilco_state SET handing_to = 0, anchor_id = coalesce($1, anchor_id), anchor_key = coalesce($2, anchor_key),
      retained_id = coalesce($3, retained_id)`,
    [last?.message_id ?? null, last?.send_key ?? null, retained?.message_id ?? null],
  );
}

/** A resend or cancel since they were read would never release what is now noted as held. The update makes one wait. */
async function stillHold(query: Query, unsent: Unsent[]): Promise<boolean> {
  const holders = [...new Set(unsent.flatMap(({ heldBy }) => heldBy ?? []))];
  const sql = "UPDATE wilco_records SET state = state WHERE state = 'refused' AND record_no IN ($rows) RETURNING turn";
  const refused = await withRows(query, sql, holders);
  return refused.length === holders.length;
}

/** The row that said why a record waited is under its recipient, which may be a group, so no status would replace it. */
async function forgetWaits(query: Query, records: OutboxRecord[]): Promise<void> {
  await withRows(
    query,
    `DELETE FROM wilco_status WHERE record_no IN ($rows) AND status = 'Pending' AND reason LIKE '${NOT_HANDED_OVER}:%'`,
    numbersOf(records),
  );
}

/** In simple steps, since PostgreSQL plans a join badly on tables that have just filled. */
async function nextUnsent(database: Database): Promise<Unsent[]> {
  const { query } = database;
  const isUnpacked = (await tablesOf(database).hasCaptures())
    ? `coalesce(${IS_NOTE}, ${LACKS_VERSIONS} AND ${fromOutbox("1")} IS NOT NULL)`
    : IS_NOTE;
  const records = await query<OutboxRecord & { bytes: number | null; is_unpacked: unknown }>(
    `SELECT r.*, ${fromOutbox("octet_length(statement)")} AS bytes, ${isUnpacked} AS is_unpacked FROM wilco_records r
      WHERE ${inState("new")} AND r.turn <= ${nextCut} ORDER BY r.turn LIMIT ${BATCH_RECORDS}`,
  );
  // What follows a record that waits to be packed waits too.
  const firstUnpacked = records.findIndex(({ is_unpacked }) => is_unpacked);
  if (firstUnpacked >= 0) records.length = firstUnpacked;
  if (records.length === 0) return [];
  let bytes = 0;
  records.length = records.findIndex((record) => (bytes += record.bytes ?? 0) > BATCH_BYTES) + 1 || records.length;
  await noteTopKeys(database, records);
  const rows = await readOutbox(database, numbersOf(records));
  const refused = await query<AddressedRecord>(`${SELECT_ADDRESSED} WHERE ${inState("refused")} ORDER BY r.turn DESC`);
  const contents = new Map(rows.map((row) => [row.record_no, row]));
  const holders = new Map(refused.map(({ recipient, record_no }) => [recipient?.trim().toLowerCase(), record_no]));
  return records.map((record) => {
    const content = contents.get(record.record_no);
    return { ...record, content, heldBy: content && holders.get(content.recipient.trim().toLowerCase()) };
  });
}

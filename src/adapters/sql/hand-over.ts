import { LIMITS, WilcoError, type Client, type Precedence } from "../../client/index.js";
import type { Database } from "./database.js";
import { inState, RECORD_COLUMNS, saveRecords, saveStatuses, type OutboxRecord, type StatusRow } from "./records.js";
import { clipped } from "./text.js";

const BATCH_RECORDS = 512;
const BATCH_BYTES = 4 * 1024 * 1024;
/** These are about the gateway, and would meet any other record too. */
const PASSING_REFUSALS: readonly string[] = [
  "store_full",
  "store_failed",
  "busy",
  "internal",
  "out_of_order",
  "closed",
];

export interface SendTerms {
  topic: string;
  precedence: Precedence;
  ttlMs?: number;
}

export interface Handed {
  count: number;
  /** Why the gateway takes no more for now. */
  refusal?: Error;
}

interface Unsent extends OutboxRecord {
  /** Null if the application has deleted the row. */
  recipient: string | null;
  statement: string | Uint8Array | null;
  subject: string | null;
  held_by: number | null;
}

/**
 * Hands the next rows of the outbox to the gateway. After a crash they are handed over
 * again under the same keys, which the gateway answers with the same ids.
 */
export async function handOver(database: Database, client: Client, terms: SendTerms): Promise<Handed> {
  const unsent = await nextUnsent(database);
  let afterKey: string | undefined;
  const sending = unsent.map(({ recipient, statement, subject, send_key: key, held_by }) => {
    if (recipient === null || held_by !== null) return Promise.resolve(undefined);
    // Chained, so that none gets in front of one that is refused.
    const chain = { key, afterKey };
    afterKey = key;
    if (statement === null)
      return Promise.resolve(new WilcoError("too_large", "The statement is over the limit of 16 MiB."));
    const message = { to: recipient.trim(), body: statement, subject: subject ? clipped(subject) : undefined };
    return client.send({ ...terms, ...message, ...chain, retain: true, holdOnExpiry: true }).catch(idOrRefusal);
  });
  const answers = await Promise.all(sending);
  const records: OutboxRecord[] = [];
  const statuses: StatusRow[] = [];
  let refusal: Error | undefined;
  for (const [index, record] of unsent.entries()) {
    const answer = answers[index];
    const tell = (status: StatusRow["status"], reason: string): number =>
      statuses.push({ record_no: record.record_no, station: record.recipient!, status, reason, last_attempt_at: null });
    if (answer instanceof Error) {
      if (PASSING_REFUSALS.includes(answer.code)) refusal = answer;
      else {
        records.push({ ...record, state: "refused" });
        tell("Fail", answer.message);
      }
      break;
    }
    records.push({
      ...record,
      message_id: answer?.id ?? null,
      state: answer ? "open" : record.recipient === null ? "settled" : "held",
    });
    if (record.held_by !== null) tell("Pending", `held until record ${record.held_by} is resent or cancelled`);
  }
  if (records.length > 0) {
    await database.transaction(async (query) => {
      await saveRecords(query, records);
      await saveStatuses(query, statuses);
    });
  }
  return { count: records.length, refusal };
}

/** A key belongs to one row, so a conflict means that the row was handed over before a crash, and edited or given another ttl since. */
function idOrRefusal(error: WilcoError): { id: string } | WilcoError {
  const id = error.code === "key_conflict" ? /(\S+)\.$/.exec(error.message)?.[1] : undefined;
  return id === undefined ? error : { id };
}

async function nextUnsent({ query }: Database): Promise<Unsent[]> {
  const from = `FROM wilco_records r LEFT JOIN wilco_outbox o ON o.record_no = r.record_no WHERE ${inState("new")} ORDER BY r.turn`;
  const sizes = await query<{ bytes: number | null }>(
    `SELECT octet_length(o.statement) AS bytes ${from} LIMIT ${BATCH_RECORDS}`,
  );
  if (sizes.length === 0) return [];
  let bytes = 0;
  const count = sizes.findIndex((row) => (bytes += row.bytes ?? 0) > BATCH_BYTES) + 1 || sizes.length;
  const refused = `SELECT min(r.record_no) FROM wilco_records r JOIN wilco_outbox first ON first.record_no = r.record_no
    WHERE ${inState("refused")} AND lower(first.recipient) = lower(o.recipient)`;
  return query<Unsent>(
    `SELECT ${RECORD_COLUMNS}, o.recipient, o.subject, (${refused}) AS held_by,
      CASE WHEN octet_length(o.statement) <= ${LIMITS.bodyBytes} THEN o.statement END AS statement ${from} LIMIT ${count}`,
  );
}

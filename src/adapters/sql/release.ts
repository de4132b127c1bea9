import type { Client } from "../../client/index.js";
import { statusIfKnown } from "../../common/status-if-known.js";
import type { Database } from "./database.js";
import { numbersOf, type OutboxRecord } from "./records.js";
import { withRows } from "./rows.js";

/** So that an application which deletes a row of the outbox at once can still read its status. */
const LATEST_KEPT = 4096;
const PAGE = 256;

/**
 * Deletes the notes and statuses of a page of settled records that both the outbox and the gateway have dropped. While
 * the gateway has one, a unit that joins can still get it, and fail it. Returns the turn after which the next page
 * starts, or 0 if that is not worth reading: the gateway drops its oldest first.
 */
export async function releaseRecords(database: Database, client: Client, after: number): Promise<number> {
  const records = await database.query<OutboxRecord>(
    `SELECT * FROM wilco_records r
      WHERE r.state = 'settled' AND r.turn > $1 AND r.turn <= (SELECT max(turn) FROM wilco_records) - ${LATEST_KEPT}
        AND NOT EXISTS (SELECT 1 FROM wilco_outbox WHERE record_no = r.record_no)
      ORDER BY r.turn LIMIT ${PAGE}`,
    [after],
  );
  const statuses = await Promise.all(records.map(async ({ message_id: id }) => id && statusIfKnown(client, id)));
  const dropped = numbersOf(records.filter((_, index) => !statuses[index]));
  if (dropped.length === 0) return 0;
  await database.atomically(async (query) => {
    for (const table of ["wilco_status", "wilco_records"])
      await withRows(query, `DELETE FROM ${table} WHERE record_no IN ($rows)`, dropped);
  });
  return records.at(-1)!.turn;
}

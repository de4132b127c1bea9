import type { Database } from "./database.js";
import { inState, NOT_HANDED_OVER, RECIPIENT, type StatusRow } from "./records.js";

export interface Listing {
  rows: (StatusRow & { subject: string | null })[];
  /** Of every record, whichever rows were asked for. */
  counts: Record<StatusRow["status"], number>;
}

/** wilco_status, and the rows of the outbox that have no status yet. */
const ALL = `
  SELECT record_no, station, status, reason, last_attempt_at FROM wilco_status
  UNION ALL
  SELECT o.record_no, ${RECIPIENT}, 'Pending', '${NOT_HANDED_OVER}', NULL
  FROM wilco_records r JOIN wilco_outbox o ON o.record_no = r.record_no WHERE ${inState("new")}
    AND NOT EXISTS (SELECT 1 FROM wilco_status WHERE record_no = r.record_no AND status = 'Pending')`;

/** Without `recordNo` or `all`, only what has not passed. */
export async function listStatuses(
  { query }: Database,
  { recordNo, all, limit }: { recordNo?: number; all: boolean; limit: number },
): Promise<Listing> {
  const wanted = recordNo !== undefined ? `s.record_no = ${recordNo}` : all ? "true" : "s.status <> 'Pass'";
  const rows = await query<Listing["rows"][number]>(
    `SELECT s.*, CAST(o.subject AS TEXT) AS subject FROM (${ALL}) s LEFT JOIN wilco_outbox o ON o.record_no = s.record_no
      WHERE ${wanted} ORDER BY s.record_no, s.station LIMIT ${limit}`,
  );
  if (recordNo !== undefined && rows.length === 0)
    throw new Error(`There is no status for record ${recordNo}. See wilco sql status.`);
  const counts = { Pending: 0, Pass: 0, Fail: 0 };
  for (const { status, n } of await query<StatusRow & { n: number }>(
    `SELECT status, count(*) AS n FROM (${ALL}) s GROUP BY status`,
  ))
    counts[status] = n;
  return { rows, counts };
}

import type { Client } from "../../../client/index.js";
import { statusIfKnown } from "../../../common/status-if-known.js";
import type { Database } from "../database.js";
import { readOutbox } from "../outbox-rows.js";
import { ownStatus, saveStatuses, type StatusRow } from "../records.js";
import { isAmong } from "../sending.js";
import { statusRow } from "../statuses.js";
import { lockReplays, saveReplays, withdraw } from "./replay-rows.js";
import { LACKED } from "./replays.js";
import type { Replay } from "./tables.js";

/** A record's replays for those of the stations that lack it. */
export async function replaysOf({ query }: Database, recordNo: number, to: string[] | undefined): Promise<Replay[]> {
  // A command may meet tables that no adapter has brought up to date.
  if (!("anchor_id" in (await query("SELECT * FROM wilco_state"))[0]!)) return [];
  const sql = "SELECT * FROM wilco_replays WHERE record_no = $1 AND state <> 'cancelled'";
  return (await query<Replay>(sql, [recordNo])).filter(({ station }) => isAmong(station, to));
}

/** A station can lack thousands of records for one reason, so a decision on one holds for the others. */
async function withLikes({ query }: Database, replays: Replay[]): Promise<Replay[]> {
  const all: Replay[][] = [];
  for (const replay of replays) {
    const { station, state } = replay;
    const sql = "SELECT * FROM wilco_replays WHERE station = $1 AND state = $2 ORDER BY turn";
    all.push(state === "due" ? [replay] : await query<Replay>(sql, [station, state]));
  }
  return all.flat();
}

async function change(database: Database, replays: Replay[], state: "due" | "cancelled"): Promise<StatusRow[]> {
  const [status, reason] = state === "due" ? ["Pending" as const, LACKED] : ["Fail" as const, "cancelled"];
  const rows = replays.map(({ record_no, station }) => ownStatus(record_no!, station, status, reason));
  await database.atomically(async (query) => {
    await lockReplays(query);
    await saveReplays(
      query,
      replays.map((replay) => ({ ...replay, state })),
    );
    await saveStatuses(query, rows);
  });
  return rows;
}

export async function resendReplays(
  database: Database,
  client: Client,
  replays: Replay[],
  correction: string | undefined,
): Promise<StatusRow[]> {
  const recordNo = replays[0]!.record_no!;
  const [row] = await readOutbox(database, [recordNo]);
  if (!row && replays.some(({ state }) => state === "gone"))
    throw new Error(`Record ${recordNo} has been deleted from wilco_outbox, so there is nothing to send.`);
  if (row?.statement instanceof Error) throw row.statement;
  const rows: StatusRow[] = [];
  const unsent: Replay[] = [];
  for (const replay of replays) {
    const known = replay.message_id === null ? undefined : await statusIfKnown(client, replay.message_id);
    const body = correction ?? (known?.recipients[0]!.cause === "rejected" ? row?.statement : undefined);
    if (known) rows.push(statusRow(recordNo, (await client.resend(known.id, { body })).recipients[0]!));
    else unsent.push(replay);
  }
  if (correction !== undefined && unsent.length > 0)
    throw new Error(`Record ${recordNo} has not been tried again at ${unsent[0]!.station}. Resend it as it is first.`);
  return [...rows, ...(await change(database, await withLikes(database, unsent), "due"))];
}

export async function cancelReplays(database: Database, client: Client, replays: Replay[]): Promise<StatusRow[]> {
  const rows = await change(database, await withLikes(database, replays), "cancelled");
  for (const replay of replays) await withdraw(client, replay.station, [replay]);
  return rows;
}

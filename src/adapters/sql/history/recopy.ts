import type { Client, Info } from "../../../client/index.js";
import { saveCapture, selectCaptures, type Capture } from "../capture/captures.js";
import { IS_NOTE } from "../capture/notes.js";
import { addCopies } from "../capture/start.js";
import { readCaptures, tablesOf } from "../capture/tables-of.js";
import { Unavailable, type Database, type Query } from "../database.js";
import { inState, ownStatus, saveStatuses } from "../records.js";
import { stationsIn } from "../sending.js";
import { lockReplays, newReplay, saveReplays, withdraw } from "./replay-rows.js";
import type { Replay } from "./tables.js";

type Outcome = "done" | "later" | "not captured";

const uncaptured = (tables: string[]): string =>
  `The station lacks changes to a table that is not captured for it. Cancel it, and run wilco sql verify ${tables.join(" ")} --repair.`;

/** A record of row changes that a station has not applied. */
interface Unapplied {
  turn: number;
  record_no: number;
  message_id: string;
  sent_to: string | null;
  row_tables: string | null;
  status: string | null;
}

export const isFor =
  (station: string) =>
  ({ isStopped, stations }: Capture): boolean =>
    !isStopped && !!stations?.includes(station);

/** Takes a station off the captures of these tables, or of all, so that it joins them again and gets a fresh copy. */
export async function rejoin(query: Query, station: string, tables?: string[]): Promise<void> {
  for (const capture of (await selectCaptures(query)).filter(isFor(station)))
    if (tables?.includes(capture.table.name) ?? true)
      await saveCapture(query, { ...capture, stations: capture.stations!.filter((each) => each !== station) });
}

async function unappliedAt(query: Query, net: Info, station: string): Promise<Unapplied[]> {
  const records = await query<Unapplied>(
    `SELECT r.turn, r.record_no, r.message_id, r.sent_to, r.row_tables, s.status FROM wilco_records r
      LEFT JOIN wilco_status s ON s.record_no = r.record_no AND s.station = $1
      LEFT JOIN wilco_replays p ON p.turn = r.turn AND p.station = $1
      WHERE coalesce(s.status <> 'Pass', r.state = 'open') AND coalesce(p.state, '') <> 'cancelled' AND r.is_rows = 1`,
    [station],
  );
  return records.filter(({ status, sent_to }) => status !== null || stationsIn(net, sent_to ?? "").includes(station));
}

/**
 * Captured changes are deleted once they have passed. A station that lacks one gets a fresh copy, in place of all the
 * changes that it has not applied. The changes that the copy does not replace fail.
 */
export function recopy(database: Database, client: Client, lost: Replay): Promise<Outcome> {
  return replaceChanges(database, client, lost).catch(async (error: unknown): Promise<Outcome> => {
    // A table is locked or cannot be read, and other stations' records need not wait for that.
    const status = error instanceof Unavailable ? "Pending" : "Fail";
    const reason = `The station's fresh copy waits: ${(error as Error).message}`;
    await saveStatuses(database.query, [ownStatus(lost.record_no!, lost.station, status, reason)]);
    return "later";
  });
}

async function replaceChanges(database: Database, client: Client, { station, round }: Replay): Promise<Outcome> {
  const { query } = database;
  const names: string[] = [];
  for (const capture of (await readCaptures(database)).filter(isFor(station)))
    if (capture.signature === (await tablesOf(database).signature(capture))) names.push(capture.table.name);
  if (names.length === 0) return "not captured";
  // Records that are not handed over could not be cancelled or failed yet.
  const unsent = `SELECT 1 FROM wilco_records r WHERE ${inState("new")} AND NOT coalesce(${IS_NOTE}, false) LIMIT 1`;
  if ((await query(unsent)).length > 0) return "later";
  const changes = await unappliedAt(query, await client.info(), station);
  const again = await query<Replay>(
    "SELECT p.* FROM wilco_replays p JOIN wilco_records r ON r.turn = p.turn WHERE p.station = $1 AND r.is_rows = 1",
    [station],
  );
  await withdraw(client, station, [...changes, ...again]);
  // The copy is made in this transaction, so that no further change gets in front of it.
  const replace = async (query: Query): Promise<Outcome> => {
    const source = tablesOf(database, query);
    await source.lock(names);
    await lockReplays(query);
    if ((await query(unsent)).length > 0) return "later";
    const captures = (await selectCaptures(query)).filter(
      (each) => isFor(station)(each) && names.includes(each.table.name),
    );
    const note = async ({ turn, record_no }: Unapplied, state: Replay["state"], reason?: string): Promise<void> => {
      await saveReplays(query, [{ ...newReplay(station, round, turn, record_no), state }]);
      if (reason) await saveStatuses(query, [ownStatus(record_no, station, "Fail", reason)]);
      else await query("DELETE FROM wilco_status WHERE record_no = $1 AND station = $2", [record_no, station]);
    };
    for (const record of changes) {
      const left = (JSON.parse(record.row_tables ?? "[]") as string[]).filter(
        (name) => !captures.some(({ table }) => table.name === name),
      );
      await (left.length > 0 ? note(record, "gone", uncaptured(left)) : note(record, "cancelled"));
    }
    for (const capture of captures) {
      const stations = capture.stations!.filter((each) => each !== station);
      await saveCapture(query, { ...capture, stations, joining: [...capture.joining, station] });
    }
    await addCopies(source, query, captures, () => [station]);
    return "done";
  };
  return database.atomically(replace);
}

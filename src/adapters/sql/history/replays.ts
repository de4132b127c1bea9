import { decodeUtf8, type Client, type WilcoError } from "../../../client/index.js";
import { statusIfKnown } from "../../../common/status-if-known.js";
import type { Database, Query } from "../database.js";
import { NOT_WANTED, replaySubject, topicsOf } from "../messages.js";
import { readOutbox } from "../outbox-rows.js";
import { NOT_HANDED_OVER, ownStatus, saveStatuses, type StatusRow } from "../records.js";
import { BATCH_BYTES, BATCH_RECORDS, idOrRefusal, isPassing, type SendTerms } from "../sending.js";
import { REMOVED, statusRow } from "../statuses.js";
import { recopy } from "./recopy.js";
import { isUnknown, lockReplays, saveReplays } from "./replay-rows.js";
import type { Replay } from "./tables.js";

export const LACKED = "the station lacks this record, and is sent it again";
export const OVERTAKEN =
  "The station lacks this record, and has applied later ones. Resend it out of order, or cancel it and run wilco sql verify --repair.";
const GONE =
  "The station's history is incomplete: it lacks this record, which neither the outbox nor the gateway still has. Cancel it, and run wilco sql verify --repair.";

/** `first_id` is the id under which the record was first sent, and by which every station knows it. */
type Due = Replay & { first_id: string | null; is_rows: number | null };

/** What other stations were sent or, if the gateway has lost that, what the outbox says. */
async function statementOf(
  database: Database,
  client: Client,
  recordNo: number,
  id: string,
): Promise<string | undefined> {
  try {
    return decodeUtf8((await client.retained(id)).bytes, { keepBom: true });
  } catch (error) {
    if (!isUnknown(error)) throw error;
    const [row] = await readOutbox(database, [recordNo]);
    return typeof row?.statement === "string" ? row.statement : undefined;
  }
}

/** Sends each station the next of the records that it lacks, and notes what became of those before. Returns whether anything moved. */
export async function sendReplays(database: Database, client: Client, terms: SendTerms): Promise<boolean> {
  const stations = await database.query<Replay>("SELECT station FROM wilco_replays WHERE record_no IS NULL");
  let hasMoved = false;
  for (const { station } of stations) hasMoved = (await advance(database, client, terms, station)) || hasMoved;
  return hasMoved;
}

const readPage = (query: Query, station: string): Promise<Due[]> =>
  query<Due>(
    `SELECT p.*, r.message_id AS first_id, r.is_rows FROM wilco_replays p LEFT JOIN wilco_records r ON r.turn = p.turn
      WHERE p.station = $1 AND p.state <> 'cancelled' ORDER BY p.turn LIMIT ${BATCH_RECORDS}`,
    [station],
  );

/** Returns whether anything moved. */
async function advance(database: Database, client: Client, terms: SendTerms, station: string): Promise<boolean> {
  const page = await readPage(database.query, station);
  const known = await Promise.all(page.map(async ({ message_id: id }) => (id ? statusIfKnown(client, id) : undefined)));
  const numbers = new Map(page.map(({ message_id, record_no }) => [message_id, record_no ?? undefined]));
  const statuses: StatusRow[] = [];
  const [settled, changed, unsent]: [Due[], Due[], Due[]] = [[], [], []];
  let [bytes, afterKey]: [number, string | undefined] = [0, undefined];
  for (const [at, replay] of page.entries()) {
    const there = known[at]?.recipients[0];
    if (!there) {
      unsent.push(replay);
      continue;
    }
    // The station has begun another round, which will replace these.
    if (there.note === NOT_WANTED && replay.record_no !== null) return false;
    if (unsent.length === 0) afterKey = replay.send_key;
    if (there.status === "pass" || there.cause === "removed") settled.push(replay);
    else bytes += known[at]!.bytes;
    if (replay.record_no !== null) statuses.push(statusRow(replay.record_no, there, numbers.get(there.heldBy ?? "")));
  }

  const { precedence, topic } = terms;
  const sending: Promise<{ id: string } | WilcoError>[] = [];
  for (const replay of unsent) {
    const { record_no, first_id, round, state, send_key: key } = replay;
    if (bytes > BATCH_BYTES) break;
    const body =
      state !== "due" ? undefined : record_no === null ? "" : await statementOf(database, client, record_no, first_id!);
    if (body === undefined) {
      // What is in front of it is noted first.
      if (replay.is_rows && replay !== page[0]) break;
      const copy = replay.is_rows && state !== "gone" ? await recopy(database, client, replay) : "not captured";
      if (copy !== "not captured") return copy === "done";
      if (state !== "due") break;
      const gone = await goneAmong(database, client, unsent.slice(sending.length));
      changed.push(...gone.map((replay): Due => ({ ...replay, state: "gone" })));
      statuses.push(...gone.map(({ record_no }) => ownStatus(record_no!, station, "Fail", GONE)));
      break;
    }
    const message = { to: station, subject: replaySubject(round, first_id), body, key, afterKey };
    sending.push(client.send({ ...message, topic: topicsOf(topic).history, precedence }).catch(idOrRefusal));
    [bytes, afterKey] = [bytes + body.length, key];
  }
  for (const [at, answer] of (await Promise.all(sending)).entries()) {
    const replay = unsent[at]!;
    if (!(answer instanceof Error)) {
      changed.push({ ...replay, message_id: answer.id });
      continue;
    }
    if (answer.code === "unknown_station")
      return database.atomically((query) => giveUp(query, station)).then(() => true);
    const [status, reason] = isPassing(answer) ? ["Pending" as const, `${NOT_HANDED_OVER}: `] : ["Fail" as const, ""];
    if (replay.record_no !== null) statuses.push(ownStatus(replay.record_no, station, status, reason + answer.message));
    break;
  }
  if (statuses.length + settled.length + changed.length === 0) return false;
  await database.atomically(async (query) => {
    // A command's change since the page was read stands. What was sent meanwhile is found again under its key.
    await lockReplays(query);
    const now = await readPage(query, station);
    if (page.some(({ send_key, state }, at) => now[at]?.send_key !== send_key || now[at].state !== state)) return;
    await saveReplays(query, changed);
    if (settled.length > 0)
      await query(
        `DELETE FROM wilco_replays WHERE station = $1 AND turn IN (${settled.map(({ turn }) => turn).join()})`,
        [station],
      );
    await saveStatuses(query, statuses);
  });
  return settled.length + changed.length > 0;
}

/** The replays up to the first whose record still exists, or is of another kind. */
async function goneAmong(database: Database, client: Client, replays: Due[]): Promise<Due[]> {
  for (const [at, { record_no, first_id, is_rows }] of replays.entries())
    if (
      record_no === null ||
      is_rows !== replays[0]!.is_rows ||
      (await statementOf(database, client, record_no, first_id!)) !== undefined
    )
      return replays.slice(0, at);
  return replays;
}

async function giveUp(query: Query, station: string): Promise<void> {
  const replays = await query<Replay>("DELETE FROM wilco_replays WHERE station = $1 RETURNING record_no", [station]);
  await saveStatuses(
    query,
    replays.flatMap(({ record_no }) => (record_no === null ? [] : ownStatus(record_no, station, "Fail", REMOVED))),
  );
}

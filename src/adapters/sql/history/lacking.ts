import type { Client, Message } from "../../../client/index.js";
import { statusIfKnown } from "../../../common/status-if-known.js";
import type { Surroundings } from "../../adapter.js";
import type { Database, Query } from "../database.js";
import { isInRanges, splitId, toRanges } from "../ids.js";
import { say, talkOf, type Hello, type Lacks } from "../messages.js";
import { ownStatus, saveStatuses, type StatusRow } from "../records.js";
import { BATCH_RECORDS, isPassing, namesIn, stationsIn, type SendTerms } from "../sending.js";
import { REMOVED } from "../statuses.js";
import { endOfRound, newReplay, saveReplays, withdraw } from "./replay-rows.js";
import { LACKED, OVERTAKEN } from "./replays.js";
import { IN_HISTORY, type Replay } from "./tables.js";

/** A record that a station should have, and what is noted of it there. */
interface Owed {
  turn: number;
  record_no: number;
  message_id: string;
  sent_to: string | null;
  status: StatusRow["status"] | null;
  /** The round in which it is being sent again. */
  round: string | null;
}

/** The sender's half of a round of talk. Returns the gateway's refusal, if the report must be taken again later. */
export async function answerStation(
  { log }: Surroundings,
  database: Database,
  client: Client,
  terms: SendTerms,
  message: Message,
): Promise<Error | undefined> {
  const [talk, station] = [talkOf(message)!, message.from];
  try {
    if ("hello" in talk) {
      const ids = await doubted(database, client, station, talk);
      if (ids.length > 0) await say(client, terms, station, { round: talk.round, ask: toRanges(ids) });
      else await database.atomically((query) => saveReplays(query, [endOfRound(station, talk.round)]));
    } else if ("lacks" in talk) {
      const count = await noteLacking(database, client, station, talk);
      if (count > 0) log.warn({ to: station, count }, "a station lacks earlier records");
    }
  } catch (error) {
    if (isPassing(error)) return error as Error;
    if ((error as { code?: string }).code !== "unknown_station") throw error;
  }
  // A report that is handed over again does no harm.
  await message.pass().catch(() => {});
  return undefined;
}

/** The turn of the latest record among, or under, the highest ids of some runs. */
async function turnOf(query: Query, ids: string[]): Promise<number> {
  let latest = 0;
  for (const { series, count } of ids.map(splitId)) {
    const [{ turn }] = (await query(
      `SELECT max(turn) AS turn FROM wilco_records WHERE CASE WHEN message_id LIKE $1
        THEN CAST(substr(message_id, ${series.length + 1}) AS BIGINT) <= $2 END`,
      [`${series}%`, count],
    )) as [{ turn: number | null }];
    latest = Math.max(latest, turn ?? 0);
  }
  return latest;
}

/** The records for a station that have not passed there, and those after a turn that have. */
async function owedTo({ query }: Database, client: Client, station: string, afterTurn: number): Promise<Owed[]> {
  const net = await client.info();
  const all = await query<{ sent_to: string }>("SELECT DISTINCT sent_to FROM wilco_records WHERE sent_to IS NOT NULL");
  const recipients = all.map(({ sent_to }) => sent_to).filter((to) => stationsIn(net, to).includes(station));
  // Release 0.3.0 did not note whom a deleted row was for. A member of a group that has had none of them may lack them.
  const hadUnnoted = await query(
    `SELECT 1 FROM wilco_records r JOIN wilco_status s ON s.record_no = r.record_no
      WHERE r.sent_to IS NULL AND s.station = $1 LIMIT 1`,
    [station],
  );
  const mayLackUnnoted = hadUnnoted.length === 0 && recipients.some((to) => !namesIn(to).includes(station));
  const owed = await query<Owed>(
    `SELECT r.turn, r.record_no, r.message_id, r.sent_to, s.status, p.round FROM wilco_records r
      LEFT JOIN wilco_status s ON s.record_no = r.record_no AND s.station = $1 AND coalesce(s.reason, '') <> '${REMOVED}'
      LEFT JOIN wilco_replays p ON p.turn = r.turn AND p.station = $1
      WHERE CASE
        WHEN p.state = 'cancelled' THEN false
        WHEN s.status = 'Pass' THEN r.turn > $2
        WHEN s.status IS NOT NULL THEN coalesce(s.reason, '') <> 'cancelled' AND r.message_id IS NOT NULL
        WHEN r.sent_to IS NULL THEN ${mayLackUnnoted} AND ${IN_HISTORY}
        ELSE r.sent_to IN (${["''", ...recipients.map((_, at) => `$${at + 3}`)].join()}) AND ${IN_HISTORY} END
      ORDER BY r.turn`,
    [station, afterTurn, ...recipients],
  );
  // The gateway sends what it retains to those it was for, so such a record was for others, whatever the station says.
  const forOthers = new Set<Owed>();
  for (const record of owed.filter(({ sent_to, status }) => sent_to === null && status === null))
    if ((await statusIfKnown(client, record.message_id))?.retained) forOthers.add(record);
  return owed.filter((record) => !forOthers.has(record));
}

/** The ids that a station may lack, less those that are on their way to it. */
async function doubted(
  database: Database,
  client: Client,
  station: string,
  { round, hello, had }: Hello,
): Promise<string[]> {
  const hadTurn = await turnOf(database.query, had ? [had] : []);
  const owed = await owedTo(database, client, station, await turnOf(database.query, hello));
  const isDoubted = async (record: Owed): Promise<boolean> => {
    if (record.round !== null) return record.round !== round;
    if (record.status === "Pass") return true;
    const status = await statusIfKnown(client, record.message_id);
    const there = status?.recipients.find(({ name }) => name === station);
    if (!there) return true;
    // The receipt for a record that was then lost in a restore may still be on its way.
    return there.status === "pass" || (there.status === "pending" && record.turn <= hadTurn);
  };
  const ids: string[] = [];
  for (let at = 0; at < owed.length; at += BATCH_RECORDS) {
    const page = owed.slice(at, at + BATCH_RECORDS);
    const doubts = await Promise.all(page.map(isDoubted));
    ids.push(...page.filter((_, index) => doubts[index]).map(({ message_id }) => message_id));
  }
  return ids;
}

/** Takes back the passes of what a station lacks, and notes that those records are to go again. Returns how many. */
async function noteLacking(database: Database, client: Client, station: string, answer: Lacks): Promise<number> {
  const { round } = answer;
  const [lacks, has] = [isInRanges(answer.lacks), isInRanges(answer.has)];
  const owed = (await owedTo(database, client, station, 0)).filter((record) => record.round !== round);
  const reached = await turnOf(database.query, answer.highest);
  // A station that joins a group has had other records, and only that group's own are out of order.
  const passed = owed.filter(
    ({ status, turn, message_id }) => status === "Pass" && turn <= reached && !lacks(message_id),
  );
  const reachedIn = new Map(passed.map(({ sent_to, turn }) => [sent_to, turn]));
  const wasSentHere = ({ status, round }: Owed): boolean => status !== null && round === null;
  const stale = await database.query<Replay>(
    "SELECT * FROM wilco_replays WHERE station = $1 AND round <> $2 AND state <> 'cancelled'",
    [station, round],
  );
  const overtaken = new Set(stale.filter(({ state }) => state === "overtaken").map(({ turn }) => turn));
  const replays: Replay[] = [];
  const statuses: StatusRow[] = [];
  for (const record of owed) {
    const { turn, record_no, message_id, status } = record;
    if (has(message_id) && status !== "Pass")
      statuses.push({ record_no, station, status: "Pass", reason: null, last_attempt_at: null });
    if (!lacks(message_id)) continue;
    const later = wasSentHere(record) ? reached : (reachedIn.get(record.sent_to) ?? 0);
    const isLate = turn < later || (overtaken.has(turn) && turn < reached);
    replays.push({ ...newReplay(station, round, turn, record_no), state: isLate ? "overtaken" : "due" });
    statuses.push(ownStatus(record_no, station, isLate ? "Fail" : "Pending", isLate ? OVERTAKEN : LACKED));
  }
  await withdraw(client, station, stale);
  await database.atomically(async (query) => {
    await query("DELETE FROM wilco_replays WHERE station = $1 AND round <> $2 AND state <> 'cancelled'", [
      station,
      round,
    ]);
    await saveReplays(query, [...replays, endOfRound(station, round)]);
    await saveStatuses(query, statuses);
  });
  return replays.length;
}

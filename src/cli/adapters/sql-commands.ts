import { cancelRecord, resendRecord } from "../../adapters/sql/amend.js";
import type { Database } from "../../adapters/sql/database.js";
import { listStatuses } from "../../adapters/sql/listing.js";
import { topicsOf } from "../../adapters/sql/messages.js";
import { openDatabase } from "./open-database.js";
import type { StatusRow } from "../../adapters/sql/records.js";
import { runSql, type SqlOptions } from "../../adapters/sql/run.js";
import { decodeUtf8, type Client, type Precedence } from "../../client/index.js";
import { readBody } from "../support/read-body.js";
import { withClient, type StationOptions } from "../support/station.js";
import { table } from "../../terminal/table.js";
import { print, printJson } from "../../terminal/terminal.js";
import { dayAndTime } from "../../terminal/units.js";
import { grant, type AdapterOptions } from "./grant.js";
import type { Needs } from "./needs.js";
import { runAdapter } from "./run-adapter.js";

export interface RecordOptions extends StationOptions {
  db?: string;
  to?: string[];
}

type RunOptions = RecordOptions &
  AdapterOptions &
  Omit<SqlOptions, "topic" | "acceptFrom" | "timeoutMs" | "stateFolder"> &
  Partial<SqlOptions>;

function needed(value: string | undefined, option: string): string {
  if (!value) throw new Error(`Give ${option}. See --help.`);
  return value;
}

function needsOf(topic: string, precedence: Precedence): Needs {
  const { talk, history, answers } = topicsOf(topic);
  // Answers go to `wilco sql verify`, which may run on wilco.sock.
  const consume = [topic, talk, history];
  const entry = { topics: [topic, talk.replace(/talk$/, "*")], precedence };
  return { send: [...consume, answers], consume, be: [], precedence, entry };
}

export function sql(options: RunOptions & { timeout: number; ttl?: number }): Promise<void> {
  const { acceptFrom = [], timeout: timeoutMs, ttl: ttlMs } = options;
  const [db, topic] = [needed(options.db, "--db"), needed(options.topic, "--topic")];
  const needs = needsOf(topic, options.precedence);
  if (options.grant) return grant(options, needs);
  return runAdapter("sql", options, needs, async (surroundings) => {
    const [database, reader] = [await openDatabase(db, true), await openDatabase(db, true)];
    // As a service, the adapter may not write in the home, and systemd gives it a folder.
    const stateFolder = process.env.STATE_DIRECTORY?.split(":")[0] ?? options.home;
    try {
      await runSql(surroundings, database, reader, { ...options, topic, acceptFrom, timeoutMs, ttlMs, stateFolder });
    } finally {
      await database.close();
      await reader.close();
    }
  });
}

export async function withDatabase<T>({ db }: RecordOptions, work: (database: Database) => Promise<T>): Promise<T> {
  const database = await openDatabase(needed(db, "--db"), false);
  return work(database).finally(() => database.close());
}

export async function status(
  recordNo: number | undefined,
  options: RecordOptions & { all: boolean; limit: number },
): Promise<void> {
  const listing = await withDatabase(options, (database) => listStatuses(database, { ...options, recordNo }));
  if (options.json) return printJson(listing);
  const { rows, counts } = listing;
  const more = rows.length === options.limit ? ` The first ${rows.length} are shown.` : "";
  const summary = `In all: ${counts.Pass} Pass, ${counts.Pending} Pending, ${counts.Fail} Fail.${more}`;
  await print(...(rows.length > 0 ? lines(rows) : []), ...(recordNo === undefined ? [summary] : []));
}

export async function resend(
  recordNo: number,
  options: RecordOptions & { statement?: string; file?: string },
): Promise<void> {
  const { statement: text, file, to } = options;
  const statement = file === undefined ? text : await readStatement(file);
  await amend(options, (database, client) => resendRecord(database, client, recordNo, { to, statement }));
}

async function readStatement(file: string): Promise<string> {
  const text = decodeUtf8((await readBody({ file, as: "bytes" })) as Buffer);
  if (text === undefined) throw new Error(`${file} is not UTF-8 text. Save it as UTF-8.`);
  if (text.includes("\0")) throw new Error(`${file} has a NUL character, where SQL would stop. Save it as UTF-8 text.`);
  // To SQLite, a comment would then run on to the end of the file.
  if (text.includes("\r") && !text.includes("\n"))
    throw new Error(`The lines of ${file} end in CR alone. Save it with LF or CRLF.`);
  return text;
}

export function cancel(recordNo: number, options: RecordOptions): Promise<void> {
  return amend(options, (database, client) => cancelRecord(database, client, recordNo, options));
}

function amend(
  options: RecordOptions,
  change: (database: Database, client: Client) => Promise<StatusRow[]>,
): Promise<void> {
  return withClient(options, async (client) => {
    const rows = await withDatabase(options, (database) => change(database, client));
    await (options.json ? printJson({ rows }) : print(...lines(rows)));
  });
}

function lines(rows: (StatusRow & { subject?: string | null })[]): string[] {
  const subjects = rows.some(({ subject }) => subject);
  return table([
    ["RECORD", ...(subjects ? ["SUBJECT"] : []), "STATION", "STATUS", "LAST ATTEMPT", "REASON"],
    ...rows.map(({ record_no, subject, station, status, last_attempt_at, reason }) => [
      String(record_no),
      ...(subjects ? [subject ?? ""] : []),
      station,
      status,
      last_attempt_at ? dayAndTime(last_attempt_at) : "-",
      reason ?? "",
    ]),
  ]);
}

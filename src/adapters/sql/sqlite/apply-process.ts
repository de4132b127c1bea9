import { constants } from "@photostructure/sqlite";
import { applyRecords, type Transaction } from "../apply-records.js";
import { Rejected, TOUCHES_WILCO, Unavailable, type ApplyLimits, type Incoming } from "../database.js";
import { FINGERPRINT, objection } from "./guard.js";
import type { Outcome } from "./sqlite-applier.js";
import { errorCode, SqliteFile } from "./sqlite-file.js";
import { startWatchdog } from "./watchdog.js";

const BUSY_WAIT_MS = 1000;
const LONGEST_VALUE_BYTES = 64 * 1024 * 1024;
/** SQLITE_BUSY, READONLY, IOERR, CORRUPT, FULL, CANTOPEN, PROTOCOL and NOTADB: no statement's fault. */
const DATABASE_FAULTS = new Set([5, 8, 10, 11, 13, 14, 15, 26]);

const [path, limitsText] = process.argv.slice(2) as [string, string];
const { timeoutMs, foreignKeys } = JSON.parse(limitsText) as ApplyLimits;
const timed = startWatchdog(timeoutMs);
let guarded: { objection?: string } | undefined;
let before: unknown;
/** Where each record is in the batch that the adapter sent, which is how the watchdog names it. */
let places = new Map<string, number>();

const file = new SqliteFile(path, false, BUSY_WAIT_MS, (db) => {
  db.exec(`PRAGMA foreign_keys = ${foreignKeys}`);
  db.limits.length = LONGEST_VALUE_BYTES;
  db.setAuthorizer((action, first, second) => {
    if (guarded) guarded.objection ??= objection(action, first, second);
    return guarded?.objection ? constants.SQLITE_DENY : constants.SQLITE_OK;
  });
});

function exec(sql: string, index?: number): Promise<void> {
  try {
    return Promise.resolve(file.db.exec(sql));
  } catch (error) {
    throw DATABASE_FAULTS.has(errorCode(error))
      ? file.unavailable(error)
      : new Rejected(guarded?.objection ?? (error as Error).message, index);
  } finally {
    guarded = undefined;
  }
}

const fingerprint = async (): Promise<unknown> => (await file.query(FINGERPRINT))[0]!.fingerprint;

const transaction: Transaction = {
  query: file.query,
  async begin(read) {
    file.own((db) => db.exec("BEGIN IMMEDIATE"));
    before = await fingerprint();
    return read();
  },
  async execute(records) {
    for (const [index, { id, statement }] of records.entries()) {
      guarded = {};
      await timed(places.get(id)!, () => exec(statement, index));
    }
  },
  async check() {
    if ((await fingerprint()) !== before) throw new Rejected(TOUCHES_WILCO);
  },
  commit: () => exec("COMMIT"),
  rollback: () => Promise.resolve(file.rollback()),
};

process.on("message", (records: Incoming[]) => {
  places = new Map(records.map(({ id }, place) => [id, place]));
  void applyRecords(transaction, records)
    .then(
      (failure): Outcome => ({ failure }),
      (error: Error): Outcome => ({
        unavailable: error instanceof Unavailable ? error.message : `${path}: ${error.message}`,
      }),
    )
    .then((outcome) => process.send!(outcome, undefined, undefined, () => {}));
});
// Ctrl-C reaches this process too, and the adapter decides what follows.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});

import { constants } from "@photostructure/sqlite";
import { applyRecords, type Transaction } from "../apply-records.js";
import { applyChanges } from "../capture/apply-changes.js";
import { isChanges } from "../capture/changes.js";
import { SqliteSource } from "../capture/sqlite-source.js";
import { SqliteWriter } from "../capture/sqlite-writer.js";
import { Rejected, TOUCHES_WILCO, Unavailable, type ApplyLimits, type Failure, type Incoming } from "../database.js";
import { headingOf } from "../heading.js";
import { watchFunctions } from "./functions.js";
import { FINGERPRINT } from "./guard.js";
import { Numbering } from "./numbering.js";
import { RecordRun, startsWithKeys, type Keys } from "./record-run.js";
import type { Outcome } from "./sqlite-applier.js";
import { errorCode, SqliteFile } from "./sqlite-file.js";
import { startWatchdog } from "./watchdog.js";

const BUSY_WAIT_MS = 1000;
const MAX_VALUE_BYTES = 64 * 1024 * 1024;
/** SQLITE_BUSY, READONLY, IOERR, CORRUPT, FULL, CANTOPEN, PROTOCOL and NOTADB: no statement's fault. */
const DATABASE_FAULTS = new Set([5, 8, 10, 11, 13, 14, 15, 26]);
/** What a full-text table says to a wrong delete, however long one waits. */
const CORRUPT_VTAB = 267;
/** A dump empties sqlite_sequence, after which the outbox would use the numbers of deleted rows again. */
const KEEP_RECORD_NUMBERS = `
  INSERT INTO sqlite_sequence SELECT 'wilco_outbox', record_no FROM (SELECT max(record_no) AS record_no FROM wilco_records)
  WHERE record_no IS NOT NULL AND NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'wilco_outbox')`;

const [path, limitsText] = process.argv.slice(2) as [string, string];
const { timeoutMs, foreignKeys } = JSON.parse(limitsText) as ApplyLimits;
const timed = startWatchdog(timeoutMs);
let running: RecordRun | undefined;
let numbering: Numbering;
let forgetLastRow: () => void;
let keys: Keys = "off";
let needs: Keys | undefined;
let before: unknown;
/** Where each record is in the batch that the adapter sent, which is how the watchdog names it. */
let places = new Map<string, number>();

const file = new SqliteFile(path, false, BUSY_WAIT_MS, (db) => {
  db.limits.length = MAX_VALUE_BYTES;
  forgetLastRow = watchFunctions(db, (cause) => running?.differs(cause));
  numbering = new Numbering(db);
  db.setAuthorizer(
    (action, first, second, _, trigger) => running?.authorize(action, first, second, trigger) ?? constants.SQLITE_OK,
  );
});

function attempt<T>(work: () => T, index?: number): T {
  try {
    return work();
  } catch (error) {
    throw DATABASE_FAULTS.has(errorCode(error)) && (error as { errcode?: number }).errcode !== CORRUPT_VTAB
      ? file.unavailable(error)
      : new Rejected(running?.objection ?? (error as Error).message, index);
  }
}

const fingerprint = async (): Promise<unknown> => (await file.query(FINGERPRINT))[0]!.fingerprint;

const transaction: Transaction = {
  query: file.query,
  hasCaptures: () => new SqliteSource((work) => file.own(work)).hasCaptures(),
  async begin(read) {
    file.own((db) => db.exec(`PRAGMA foreign_keys = ${keys === "on"}; BEGIN IMMEDIATE`));
    file.own(() => numbering.forget());
    before = await fingerprint();
    return read();
  },
  async execute(records) {
    for (const [index, record] of records.entries()) {
      attempt(forgetLastRow);
      const run = (running = new RecordRun(file.db, record, keys, foreignKeys, numbering));
      try {
        await timed(places.get(record.id)!, () => Promise.resolve(attempt(() => run.run(), index)));
      } finally {
        [needs, running] = [run.needs, undefined];
      }
    }
  },
  change(records) {
    const writer = new SqliteWriter((work) => attempt(() => work(file.db)), file.query);
    return applyChanges(writer, records, (index, work) => timed(places.get(records[index]!.id)!, work));
  },
  async check() {
    file.own(() => numbering.forget());
    if ((await fingerprint()) !== before) throw new Rejected(TOUCHES_WILCO);
    await file.query(KEEP_RECORD_NUMBERS);
  },
  commit: () => Promise.resolve(attempt(() => file.db.exec("COMMIT"))),
  rollback: () => Promise.resolve(file.rollback()),
};

/** A transaction has one setting for foreign keys. A failure past the first record splits the batch. */
async function apply(records: Incoming[]): Promise<Failure | undefined> {
  places = new Map(records.map(({ id }, place) => [id, place]));
  const first = records[0]?.statement ?? "";
  needs = !isChanges(first) && startsWithKeys(headingOf(first), foreignKeys) ? "on" : "off";
  for (;;) {
    [keys, needs] = [needs, undefined as Keys | undefined];
    const failure = await applyRecords(transaction, records);
    if (!failure || !needs) return failure;
    if (records.length > 1) return { ...failure, index: failure.index || 1 };
  }
}

process.on("message", (records: Incoming[]) => {
  void apply(records)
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

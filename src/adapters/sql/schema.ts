import { HISTORY_TABLES } from "./history/tables.js";

export interface ColumnTypes {
  /** A key that the database counts up and never uses twice. */
  serial: string;
  time: string;
  /** Ends a table that is only ever reached by its key. */
  keyed: string;
}

/** The tables of version 1, as far as both databases say them alike. */
export const tablesSql = ({ serial, time, keyed }: ColumnTypes): string => `
  CREATE TABLE IF NOT EXISTS wilco_outbox (
    record_no ${serial},
    recipient TEXT NOT NULL,
    statement TEXT NOT NULL,
    subject TEXT
  );
  CREATE TABLE IF NOT EXISTS wilco_status (
    record_no BIGINT NOT NULL,
    station TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    last_attempt_at ${time},
    PRIMARY KEY (record_no, station)
  ) ${keyed};
  CREATE TABLE wilco_records (
    turn ${serial},
    record_no BIGINT NOT NULL UNIQUE,
    send_key TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'new',
    message_id TEXT UNIQUE
  );
  CREATE INDEX wilco_records_unfinished ON wilco_records (state, turn) WHERE state <> 'settled';
  CREATE TABLE wilco_applied (message_id TEXT PRIMARY KEY, digest TEXT NOT NULL) ${keyed};
  CREATE TABLE wilco_state (version INTEGER NOT NULL, station TEXT, topic TEXT, precedence TEXT, watched_to TEXT);
  INSERT INTO wilco_state (version) VALUES (1);
`;

/** Version 2 folds old ids of wilco_applied into blocks and floors, which a reader of version 1 would not look in. */
const TO_VERSION_2 = `
  ALTER TABLE wilco_applied ADD COLUMN turn BIGINT NOT NULL DEFAULT 0;
  CREATE INDEX wilco_applied_turn ON wilco_applied (turn);
  CREATE TABLE wilco_blocks (
    series TEXT NOT NULL,
    block BIGINT NOT NULL,
    digests TEXT NOT NULL,
    turn BIGINT NOT NULL,
    PRIMARY KEY (series, block)
  );
  CREATE INDEX wilco_blocks_turn ON wilco_blocks (turn);
  CREATE TABLE wilco_floors (series TEXT PRIMARY KEY, block BIGINT NOT NULL, turn BIGINT NOT NULL);
  UPDATE wilco_state SET version = 2;
`;

/** Version 3 keeps each record's heading. `noteSettings` makes the trigger that fills wilco_records. */
const toVersion3 = (noteSettings: string): string => `
  ALTER TABLE wilco_records ADD COLUMN settings TEXT;
  ALTER TABLE wilco_records ADD COLUMN top_keys TEXT;
  ALTER TABLE wilco_records ADD COLUMN drawn TEXT;
  ALTER TABLE wilco_records ADD COLUMN versions TEXT;
  ${noteSettings}
  UPDATE wilco_state SET version = 3;
`;

/** What brings tables of this version up to date, if they need it. The commands read any version. */
export function upgradeSql(version: unknown, name: string, noteSettings: string): string | undefined {
  const steps = [TO_VERSION_2, toVersion3(noteSettings), HISTORY_TABLES];
  if (typeof version !== "number" || version > steps.length + 1)
    throw new Error(`The wilco tables in ${name} are from a later release. Upgrade Wilco.`);
  return steps.slice(version - 1).join("") || undefined;
}

export const noTables = (name: string): Error =>
  new Error(`${name} has no wilco tables. Check --db, or run wilco sql on it first.`);

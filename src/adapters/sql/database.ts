import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { retry } from "../../common/retry.js";
import type { Surroundings } from "../adapter.js";

export type Value = string | number | null;
export type Row = Record<string, unknown>;

/** Parameters are written $1, $2 and so on, for either database. */
export type Query = <R = Row>(sql: string, values?: Value[]) => Promise<R[]>;

/** Lends the connection, and turns SQLite's errors into the adapter's. */
export type UseDb = <T>(work: (db: DatabaseSyncInstance) => T) => T;

/** The adapter's own way into the application's database. It connects again by itself. */
export type Database = AnyDatabase & ({ dialect: "SQLite"; own: UseDb } | { dialect: "PostgreSQL" });
export type Dialect = Database["dialect"];

export interface AnyDatabase {
  /** For sentences. It has no password in it. */
  readonly name: string;
  readonly query: Query;
  /** SQL that reads the outbox's statement with no byte lost or replaced. */
  readonly wholeStatement: string;
  atomically<T>(work: (query: Query) => Promise<T>): Promise<T>;
  keyedTables(): Promise<KeyedTable[]>;
  /** Starts what runs other stations' statements. */
  applier(limits: ApplyLimits): Applier;
  close(): Promise<void> | void;
}

/** A table for which the database generates keys. */
export interface KeyedTable {
  /** As a heading names it. */
  name: string;
  /** As a statement names it. */
  table: string;
  column: string;
  /** That of the column, from 0. */
  place: number;
  /** The names by which a statement can reach it, through triggers, cascades and the like. */
  triggeredBy: string[];
  /** The query for its highest key. */
  top: string;
  /** A delete does not lower that key. */
  isCounter: boolean;
}

export interface ApplyLimits {
  timeoutMs: number;
  foreignKeys: boolean;
}

export interface Incoming {
  id: string;
  /** Tells a corrected statement from the one that it replaced. */
  digest: string;
  statement: string;
  /** It fails with this, unless it has been applied already. */
  refusal?: string;
  /** The captured tables that it may not read, since the sender's had other rows at this record. */
  staleTables?: string[];
}

/** Without `index`, the transaction failed as a whole, as on a deferred constraint. */
export interface Failure {
  index?: number;
  reason: string;
}

export interface Applier {
  /** Commits all of the records, or none. */
  apply(records: Incoming[]): Promise<Failure | undefined>;
  close(): Promise<void>;
}

/** The database is locked, full or away. That is no record's fault, so it is waited for. */
export class Unavailable extends Error {}

const BACKOFF = { firstMs: 20, maxMs: 2000 };
/** A lock that is held for less than this is ordinary, and is not logged. */
const QUIET_MS = 2000;

/** Repeats `work` for as long as it throws Unavailable. */
export async function whenAvailable<T>({ log, signal }: Surroundings, work: () => Promise<T>): Promise<T> {
  const logAtMs = performance.now() + QUIET_MS;
  let logged: string | undefined;
  const result = await retry({ ...BACKOFF, signal }, work, (error) => {
    if (!(error instanceof Unavailable)) throw error;
    if (logged === error.message || performance.now() < logAtMs) return;
    logged = error.message;
    log.warn({}, `waiting: ${logged}`);
  });
  if (logged) log.info({}, "the wait is over");
  return result;
}

/** The database will not take a statement. */
export class Rejected extends Error {
  constructor(
    reason: string,
    /** Which of the statements, if that is known. */
    readonly index?: number,
  ) {
    super(reason);
  }
}

export const TOUCHES_WILCO = "A statement may not touch the tables whose names start with wilco_.";
export const ENDS_TRANSACTION =
  "A statement may not begin or end a transaction or savepoint. Each is applied in one already.";
export const tookTooLong = ({ timeoutMs }: ApplyLimits): string =>
  `The statement ran for over ${timeoutMs / 1000} s, and was undone.`;
/** `cause` is a function or a word, and `through` is what uses it if the statement does not. */
export const dependsOnPlace = (cause: string, through?: string, cure = "Write the value into the statement"): string =>
  `The result depends on where or when it runs: ${through ?? "it"} uses ${cause}. ${cure}, or use wilco sql capture.`;
const KEYS_CURE =
  "Write the keys into the statement, or use wilco sql capture. If they may differ, add the line -- wilco: own keys";
export const unsureKeys = (table: string): string =>
  `The keys generated for ${table} cannot be compared with the sender's: rows there have been deleted since, the table was renamed or moved by VACUUM, or an adapter may not read the sequence. ${KEYS_CURE}`;
export const otherKeys = (table: string, here: string, there: string): string =>
  `The keys generated for ${table} end at ${here} here, and at ${there} at the sender. ${KEYS_CURE}`;

import type pg from "pg";
import { applyRecords, type Transaction } from "../apply-records.js";
import { applyChanges } from "../capture/apply-changes.js";
import { PostgresSource } from "../capture/postgres-source.js";
import { PostgresWriter } from "../capture/postgres-writer.js";
import { readsStaleTable } from "../capture/versions.js";
import { ENDS_TRANSACTION, Rejected, tookTooLong, TOUCHES_WILCO, Unavailable } from "../database.js";
import type { Applier, ApplyLimits, Failure, Incoming, Value } from "../database.js";
import { PostgresConnection, sqlState } from "./postgres-connection.js";
import { RecordsRun } from "./records-run.js";
import type { Settle } from "./sequences.js";
import { StatementQueue } from "./statement-queue.js";

/** Well under the server's usual deadlock_timeout, so that the adapter gives way before the application is aborted. */
const LOCK_WAIT_MS = 500;
/** Past the server's own timeout, which a statement can catch. */
const GRACE_MS = 1000;
/** A lost connection, a deadlock, a lock, a full disk, a shutdown, a standby, a fault in the server: no statement's fault. */
const DATABASE_FAULTS = /^(08|40001|40P01|55P03|53100|53300|57|58|25006|XX00[12])/;
const CANCELLED = "57014";

const POWERFUL_ROLES = `
  SELECT rolname FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')
  AND (rolsuper OR rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'))`;

/** Changes with any wilco table's or function's name, definition or rights, and with one that would hide them. */
const FINGERPRINT = String.raw`
  (SELECT string_agg(oid || ':' || xmin, ' ' ORDER BY oid) FROM (
    SELECT oid, xmin FROM pg_catalog.pg_class WHERE relname LIKE 'wilco\_%'
    UNION ALL SELECT oid, xmin FROM pg_catalog.pg_proc WHERE proname LIKE 'wilco\_%') ours)`;

/** Whatever reaches a table, by whatever function, view or trigger, holds a lock on it until the transaction ends. */
const TOUCHED = String.raw`
  EXISTS (SELECT FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_class c ON c.oid = l.relation
    WHERE l.pid = pg_catalog.pg_backend_pid() AND c.relname LIKE 'wilco\_%')`;

const READ_AMONG = `
  SELECT name FROM json_array_elements_text($1) name JOIN pg_locks ON relation = to_regclass(name)
  WHERE pid = pg_backend_pid() AND mode IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')`;

const APPLY_SCHEMA = "(SELECT pronamespace::regnamespace::text FROM pg_proc WHERE oid = 'wilco_apply'::regproc)";

/** The session that runs other stations' statements. */
export class PostgresApplier extends PostgresConnection implements Applier, Transaction {
  private before = { fingerprint: "", pid: 0, schema: "" };
  private settleSequences: Settle | undefined;

  constructor(
    url: string,
    private readonly limits: ApplyLimits,
    setUp: (client: pg.Client) => Promise<void>,
  ) {
    super(url, (client) => refusePower(client).then(() => setUp(client)), {
      statement_timeout: limits.timeoutMs,
      lock_timeout: Math.min(LOCK_WAIT_MS, Math.ceil(limits.timeoutMs / 2)),
    });
  }

  apply(records: Incoming[]): Promise<Failure | undefined> {
    return applyRecords(this, records);
  }

  hasCaptures(): Promise<boolean> {
    return new PostgresSource(this.query).hasCaptures();
  }

  async begin<T>(read: () => Promise<T>): Promise<T> {
    await this.open();
    // Nothing of an earlier record is left: no temporary table, prepared statement, cursor, lock or currval.
    await this.query("DISCARD ALL");
    // The lock waits for an earlier session whose commit is still under way.
    await this.query(
      "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('wilco_applied')); SAVEPOINT reading",
    );
    const result = await read();
    await this.query("ROLLBACK TO reading; RELEASE reading");
    [this.before] = (await this.query(
      `SELECT ${FINGERPRINT} AS fingerprint, pg_backend_pid() AS pid, ${APPLY_SCHEMA} AS schema`,
    )) as [typeof this.before];
    return result;
  }

  async execute(records: Incoming[]): Promise<void> {
    const session = new StatementQueue(this, this.before.schema, this.limits, (work, recordAt) =>
      this.limited(work, recordAt),
    );
    const statements = records.map(({ statement }) => statement);
    this.settleSequences = await new RecordsRun(session, statements).run();
    const stale = [...new Set(records.flatMap(({ staleTables }) => staleTables ?? []))];
    if (stale.length === 0) return;
    // The names are the adapter's, and a record may have left another search path.
    await this.run("SET CONSTRAINTS ALL IMMEDIATE; RESET ROLE; RESET ALL");
    const [read] = await this.run<{ name: string }>(READ_AMONG, [JSON.stringify(stale)]);
    if (read) throw new Rejected(readsStaleTable(read.name));
  }

  change(records: Incoming[]): Promise<void> {
    return applyChanges(new PostgresWriter((sql, values) => this.run(sql, values)), records);
  }

  async check(): Promise<void> {
    // Deferred triggers are part of the statements, and would otherwise run unchecked at the commit.
    await this.run("SET CONSTRAINTS ALL IMMEDIATE; RESET ROLE; RESET ALL");
    const [after] = await this.query<{ fingerprint: string; touched: boolean }>(
      `SELECT ${FINGERPRINT} AS fingerprint, ${TOUCHED} AS touched`,
    );
    if (after!.touched || after!.fingerprint !== this.before.fingerprint) throw new Rejected(TOUCHES_WILCO);
    await this.settleSequences!((sql) => this.run(sql));
  }

  async commit(): Promise<void> {
    // A pass says that it is on disk.
    await this.query(
      "SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'",
    );
    await this.run("COMMIT");
  }

  private run<R>(sql: string, values?: Value[]): Promise<R[]> {
    return this.limited(
      () => this.query<R>(sql, values),
      () => undefined,
      sql === "COMMIT",
    );
  }

  /** Runs what another station's statements can make fail, or last. */
  private async limited<T>(
    work: () => Promise<T>,
    recordAt: (statement: number) => number | undefined,
    isCommit = false,
  ): Promise<T> {
    const { limits } = this;
    const beganAtMs = performance.now();
    let ending: Promise<void> | undefined;
    const watchdog = setTimeout(() => void (ending = this.endSession()), limits.timeoutMs + GRACE_MS);
    try {
      return await work();
    } catch (error) {
      const { cause } = error as Unavailable;
      const state = sqlState(cause);
      const { message, detail, hint = "" } = (cause ?? {}) as pg.DatabaseError;
      const within = /^statement (\d+)$/.exec(hint)?.[1];
      const index = recordAt(Number(within));
      const isOverdue =
        performance.now() - beganAtMs >= limits.timeoutMs && (state === CANCELLED || (ending && state === "57P01"));
      // Whether a commit that was cut short took effect shows at the next try.
      if (isOverdue && !isCommit) throw new Rejected(tookTooLong(limits), index);
      if (state === "" || DATABASE_FAULTS.test(state)) throw error;
      throw new Rejected(
        /EXECUTE of transaction commands/.test(message)
          ? ENDS_TRANSACTION
          : [message, detail].filter(Boolean).join(": "),
        index,
      );
    } finally {
      clearTimeout(watchdog);
      await ending;
    }
  }

  private async endSession(): Promise<void> {
    const other = new PostgresConnection(this.url, () => Promise.resolve());
    try {
      await other.open();
      await other.query("SELECT pg_terminate_backend($1)", [this.before.pid]);
    } catch {
      // The server is out of reach, and so will not answer the statement either.
      await this.drop();
    } finally {
      await other.close();
    }
  }
}

async function refusePower(client: pg.Client): Promise<void> {
  if ((await client.query(POWERFUL_ROLES)).rowCount === 0) return;
  throw new Error(
    `${client.user} is a superuser, or can reach the server's files, so other stations' statements will not be run as it. ` +
      "Make an ordinary role that owns the tables, and name it in --db.",
  );
}

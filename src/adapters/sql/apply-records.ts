import { Rejected, type Failure, type Incoming, type Query } from "./database.js";
import { singly, withRows } from "./rows.js";

/** One database's steps for applying records. Each throws Rejected or Unavailable. */
export interface Transaction {
  query: Query;
  /** Waits out any other applier, and then lets `read` look at the wilco tables. */
  begin<T>(read: () => Promise<T>): Promise<T>;
  execute(records: Incoming[]): Promise<void>;
  /** The statements are over, and the adapter is about to write. */
  check(): Promise<void>;
  commit(): Promise<void>;
  /** Never throws. */
  rollback(): Promise<void>;
}

const OTHER_VERSION = "Another version of this record has been applied here already.";

/**
 * The watermark is the set of ids applied, written in the statements' own transaction. A highest number would not do:
 * it would pass a record that was skipped, and miss one that is replayed on another stream.
 */
export async function applyRecords(transaction: Transaction, records: Incoming[]): Promise<Failure | undefined> {
  const { query } = transaction;
  const fresh: Incoming[] = [];
  try {
    const rows = await transaction.begin(() =>
      withRows<{ message_id: string; digest: string }>(
        query,
        singly(records.map(({ id }) => id)),
        (list) => `SELECT message_id, digest FROM wilco_applied WHERE message_id IN (${list})`,
      ),
    );
    const applied = new Map(rows.map(({ message_id, digest }) => [message_id, digest]));
    for (const record of records.filter(({ id, digest }) => applied.get(id) !== digest)) {
      fresh.push(record);
      const refusal = applied.has(record.id) ? OTHER_VERSION : record.refusal;
      if (refusal !== undefined) throw new Rejected(refusal, fresh.length - 1);
      applied.set(record.id, record.digest);
    }
    await transaction.execute(fresh);
    await transaction.check();
    await withRows(
      query,
      fresh.map(({ id, digest }) => [id, digest]),
      (list) => `INSERT INTO wilco_applied (message_id, digest) VALUES ${list}`,
    );
    await transaction.commit();
    return undefined;
  } catch (error) {
    await transaction.rollback();
    if (!(error instanceof Rejected)) throw error;
    return {
      index: error.index === undefined ? undefined : records.indexOf(fresh[error.index]!),
      reason: error.message,
    };
  }
}

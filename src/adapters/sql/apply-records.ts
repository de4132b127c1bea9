import { recall, remember } from "./applied.js";
import { isChanges } from "./capture/changes.js";
import { withStaleTables } from "./capture/versions.js";
import { Rejected, type Failure, type Incoming, type Query } from "./database.js";

/** One database's steps for applying records. Each throws Rejected or Unavailable. */
export interface Transaction {
  query: Query;
  hasCaptures(): Promise<boolean>;
  /** Waits out any other applier, and then lets `read` look at the wilco tables. */
  begin<T>(read: () => Promise<T>): Promise<T>;
  execute(records: Incoming[]): Promise<void>;
  /** In place of `execute` and `check`, for records of captured rows. */
  change(records: Incoming[]): Promise<void>;
  /** The statements are over, and the adapter is about to write. */
  check(): Promise<void>;
  commit(): Promise<void>;
  /** Never throws. */
  rollback(): Promise<void>;
}

const OTHER_VERSION = "Another version of this record has been applied here already.";
const TOO_OLD = "This record is older than this database remembers, so it may have been applied here. It was not run.";

/**
 * The watermark is the set of ids applied, written in the statements' own transaction. A highest number would not do:
 * it would pass a record that was skipped, and miss one that is replayed on another stream.
 */
export async function applyRecords(transaction: Transaction, records: Incoming[]): Promise<Failure | undefined> {
  const { query } = transaction;
  const areChanges = isChanges(records[0]?.statement ?? "");
  // A failure past the first record only splits the batch.
  const otherKind = records.findIndex(({ statement }) => isChanges(statement) !== areChanges);
  if (otherKind > 0)
    return { index: otherKind, reason: "Statements and captured rows need transactions of their own." };
  const fresh: Incoming[] = [];
  try {
    const ids = records.map(({ id }) => id);
    const applied = await transaction.begin(async () => {
      records = await withStaleTables(query, () => transaction.hasCaptures(), records);
      return recall(query, ids);
    });
    for (const record of records) {
      const before = applied.get(record.id);
      if (typeof before === "object" && record.digest.startsWith(before.digest)) continue;
      fresh.push(record);
      const refusal = before === "forgotten" ? TOO_OLD : before ? OTHER_VERSION : record.refusal;
      if (refusal !== undefined) throw new Rejected(refusal, fresh.length - 1);
      applied.set(record.id, record);
    }
    if (areChanges) await transaction.change(fresh);
    else await transaction.execute(fresh).then(() => transaction.check());
    await remember(query, fresh);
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

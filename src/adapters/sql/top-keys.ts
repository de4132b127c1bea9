import type { Database, KeyedTable } from "./database.js";
import { UNKNOWN_KEY } from "./heading.js";
import { keyEffects, tablesEnded } from "./key-effects.js";
import { readOutbox } from "./outbox-rows.js";
import { inState, numbersOf, type OutboxRecord } from "./records.js";
import { withRows } from "./rows.js";

const PAGE_RECORDS = 64;
const UNNOTED = `${inState("new")} AND settings IS NOT NULL AND top_keys IS NULL`;

type Unsent = OutboxRecord & { settings?: string | null; top_keys?: string | null; drawn?: string | null };

/**
 * PostgreSQL notes the transaction, and the last number that it drew from each sequence. SQLite notes the tables that
 * the statement names, each as its name in hex and its first page.
 */
type Drawn = [commit: string, keys: Record<string, string>, named?: [name: string, page: number][]];

/** The highest keys that can have been generated, going back from a moment at which they are known. */
class Bounds {
  private commit: string | undefined;
  /** The tables that later records drop or rename. Any other that has gone was renamed unseen, with its keys. */
  private readonly ended = new Set<string>();
  /** A counter, unlike a table's highest key, is not lowered by a delete. */
  private readonly bounds = new Map<string, { key: bigint | null; isCounter: boolean; isLost?: boolean }>();

  constructor(
    private readonly tables: KeyedTable[],
    tops: (string | null)[],
    /** SQLite's tables as they are now, by their names in hex. */
    private readonly pages: Map<string, number>,
  ) {
    for (const [index, { name, isCounter }] of tables.entries())
      this.bounds.set(name, { key: tops[index] ? BigInt(tops[index]) : null, isCounter });
  }

  /** Gives the keys after the record, and steps back to before it. */
  stepBack(statement: string, [commit, drawn, named = []]: Drawn): Record<string, string> {
    const keys: Record<string, string> = {};
    const note = (name: string): void => {
      const { key, isLost } = this.bounds.get(name)!;
      if (isLost || key !== null) keys[name] ??= isLost ? UNKNOWN_KEY : String(key);
    };
    for (const [name, key] of Object.entries(drawn)) {
      const isLost = key === UNKNOWN_KEY;
      if (commit !== this.commit) this.bounds.set(name, { key: isLost ? null : BigInt(key), isCounter: true, isLost });
      note(name);
    }
    this.commit = commit;
    for (const [name, { takes, mayTake, deletes, resets, becomes }] of keyEffects(statement, this.tables)) {
      if (becomes) this.bounds.set(name, { ...this.bounds.get(becomes)! });
      const bound = this.bounds.get(name)!;
      if (mayTake) note(name);
      // A new table's keys start alike everywhere.
      if (resets === "creates") delete keys[name];
      if (bound.key !== null) bound.key -= BigInt(takes);
      if (resets || (deletes === "any" && !bound.isCounter)) bound.isLost = true;
      else if (typeof deletes === "bigint" && !bound.isCounter && deletes > (bound.key ?? 0)) bound.key = deletes;
    }
    const moved = named.filter(([name, page]) => this.pages.get(name) !== page);
    if (this.pages.size > 0) for (const name of tablesEnded(statement)) this.ended.add(name);
    for (const name of moved.map(([hex]) => Buffer.from(hex, "hex").toString()))
      if (!this.ended.has(name.toLowerCase())) keys[name] ??= UNKNOWN_KEY;
    return keys;
  }
}

/**
 * Notes on each new record the last key that it can have generated here: the latest key, less those that later records
 * are sure to have taken. That is never too low, so a recipient that ends at it has skipped no number of the sender's.
 */
export async function noteTopKeys(database: Database, batch: Unsent[]): Promise<void> {
  if (!batch.some(({ settings, top_keys }) => settings && !top_keys)) return;
  const { query } = database;
  const tables = await database.keyedTables();
  if (tables.length === 0 && !batch.some(({ drawn }) => drawn)) return;
  // One query, so that the keys and the records are of one moment.
  const reads = ["SELECT max(turn) FROM wilco_records", ...tables.map(({ top }) => top)];
  const moment = await query<{ top: string | null }>(
    `SELECT column2 AS top FROM (VALUES ${reads.map((sql, index) => `(${index}, CAST((${sql}) AS TEXT))`).join()}) tops ORDER BY column1`,
  );
  const [lastTurn, ...tops] = moment.map(({ top }) => top);
  const records = await query<Unsent>(
    `SELECT turn, record_no, drawn FROM wilco_records r WHERE ${UNNOTED} AND turn <= ${lastTurn} ORDER BY turn DESC`,
  );
  const sql = "SELECT hex(name) AS name, rootpage FROM sqlite_schema WHERE type = 'table'";
  const schema = database.dialect === "SQLite" ? await query<{ name: string; rootpage: number }>(sql) : [];
  const pages = new Map(schema.map(({ name, rootpage }) => [name, rootpage]));
  // One change may be posted once for each recipient.
  const bounds = new Map<string, Bounds>();
  const noted: [number, string][] = [];
  for (let first = 0; first < records.length; first += PAGE_RECORDS) {
    const page = records.slice(first, first + PAGE_RECORDS);
    const rows = new Map((await readOutbox(database, numbersOf(page))).map((row) => [row.record_no, row]));
    for (const { turn, record_no, drawn } of page) {
      const row = rows.get(record_no);
      if (typeof row?.statement !== "string") continue;
      if (!bounds.has(row.recipient)) bounds.set(row.recipient, new Bounds([...tables], tops, pages));
      const keys = bounds.get(row.recipient)!.stepBack(row.statement, drawn ? (JSON.parse(drawn) as Drawn) : ["", {}]);
      if (Object.keys(keys).length > 0) noted.push([turn, JSON.stringify(keys)]);
    }
  }
  // Even none is noted, since a record must be the same each time that it is sent.
  await database.atomically(async (query) => {
    const turns = records.map(({ turn }) => turn);
    await withRows(query, "UPDATE wilco_records SET top_keys = '{}' WHERE turn IN ($rows)", turns);
    await withRows(
      query,
      "UPDATE wilco_records SET top_keys = column2 FROM (VALUES $rows) noted WHERE turn = CAST(column1 AS BIGINT)",
      noted,
    );
  });
}

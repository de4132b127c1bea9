import { randomInt } from "node:crypto";
import type { Database, Query } from "../database.js";
import {
  CAPTURE_TABLES,
  deleteCapture,
  parentsFirst,
  saveCapture,
  selectCaptures,
  sharedTables,
  type Capture,
} from "./captures.js";
import { encodeChanges, type Change } from "./changes.js";
import { addNote, noteMissed } from "./notes.js";
import type { Source } from "./source.js";
import { isOurs, mentions, pagesOf, type Table } from "./table.js";
import { readCaptures, tablesOf } from "./tables-of.js";
import { beginRow } from "./take-copy.js";
import { NO_VERSION } from "./versions.js";

const IDS = 2 ** 31;

/** The table, or why it cannot be captured. */
export async function capturable(source: Source, name: string): Promise<Table | string> {
  const table = await source.describe(name);
  if (!table) return `There is no table ${name}. Views and virtual tables cannot be captured.`;
  const objection =
    isOurs(table.name) || (source.dialect === "SQLite" && /^sqlite_/i.test(table.name))
      ? "it is not the application's."
      : table.keyLength === 0
        ? "it has no primary key, by which a recipient would find its rows. Add one."
        : await source.objection(table);
  return objection ? `${table.name} cannot be captured: ${objection}` : table;
}

/**
 * Starts each table's capture afresh, in place of any that it has. Gives each one's count of rows. It does nothing if
 * a command has meanwhile ended one of `replaced`.
 */
export function startCaptures(
  database: Database,
  wanted: Map<string, string>,
  replaced: Capture[] = [],
): Promise<Map<string, number>> {
  return database.atomically(async (query) => {
    const source = tablesOf(database, query);
    const describeAll = async (): Promise<Map<string, [Table, string]>> => {
      const tables = new Map<string, [Table, string]>();
      for (const [name, recipient] of wanted) {
        const table = await capturable(source, name);
        if (typeof table === "string") throw new Error(table);
        tables.set(table.name, [table, recipient]);
      }
      return tables;
    };
    await source.lock([...(await describeAll()).keys()]);
    for (const sql of CAPTURE_TABLES) await query(sql);
    const earlier = await selectCaptures(query);
    if (!replaced.every(({ id }) => earlier.some((each) => each.id === id && !each.isStopped)))
      return new Map<string, number>();
    const captures: Capture[] = [];
    // Described again, since they could change until they were locked.
    for (const [table, recipient] of (await describeAll()).values()) {
      const old = earlier.find((each) => each.table.name === table.name && !each.isStopped);
      const dropsChanges = old && !(await stop(source, query, old, old.stations !== null));
      const inherited = { hasDeleted: old?.hasDeleted ?? false, version: dropsChanges ? NO_VERSION : undefined };
      captures.push(await addCapture(source, query, table, recipient, inherited));
    }
    return addCopies(source, query, captures, () => null);
  });
}

async function addCapture(
  source: Source,
  query: Query,
  table: Table,
  recipient: string,
  inherited: Pick<Capture, "hasDeleted" | "version">,
): Promise<Capture> {
  const uniqueSql = await source.uniqueSql(table);
  const capture: Capture = {
    id: randomInt(1, IDS),
    table,
    recipient,
    isStopped: false,
    signature: null,
    unique: table.columns.flatMap(({ name }, at) => (mentions(uniqueSql, name) ? at : [])),
    parents: await source.parents(table),
    stations: null,
    joining: [],
    ...inherited,
  };
  await source.addTriggers(capture);
  capture.signature = await source.signature(capture);
  await saveCapture(query, capture);
  return capture;
}

/** Puts the tables' definitions and rows in the outbox. They must be locked. */
export async function addCopies(
  source: Source,
  query: Query,
  captures: Capture[],
  joining: (capture: Capture) => string[] | null,
): Promise<Map<string, number>> {
  const add = async (capture: Capture, action: Change["action"], rows: Change["rows"]): Promise<void> => {
    for (const statement of encodeChanges([{ table: capture.table, action, rows }]))
      await addNote(query, capture, [capture.id, "copy", joining(capture), statement, action === "end"]);
  };
  const shared = await sharedTables(query);
  const ordered = parentsFirst(captures);
  const counts = new Map<string, number>();
  for (const capture of ordered.toReversed())
    await add(capture, "begin", [
      beginRow(source.dialect, shared.includes(capture.table.name), await source.parts(capture.table)),
    ]);
  for (const capture of ordered) {
    let count = 0;
    for await (const rows of pagesOf(source, capture.table)) {
      await add(capture, "copy", rows);
      count += rows.length;
    }
    counts.set(capture.table.name, count);
  }
  for (const capture of ordered) await add(capture, "end", [[counts.get(capture.table.name)!]]);
  return counts;
}

/** Gives whether the changes that wait in the outbox will still be sent. */
async function stop(source: Source, query: Query, capture: Capture, sendsRest: boolean): Promise<boolean> {
  const isCurrent = capture.signature === (await source.signature(capture));
  await noteMissed(source, query, [capture]);
  await source.dropTriggers(capture);
  if (sendsRest && isCurrent) {
    await saveCapture(query, { ...capture, isStopped: true });
    await addNote(query, capture, [capture.id, "stop"]);
  } else await deleteCapture(query, capture);
  return sendsRest && isCurrent;
}

/** Gives, for each table, whether its recipients get all of its changes so far. */
export function stopCaptures(database: Database, names: string[]): Promise<Map<string, boolean>> {
  return database.atomically(async (query) => {
    const source = tablesOf(database, query);
    await source.lock([]);
    const captures = (await readCaptures(database, query)).filter(({ isStopped }) => !isStopped);
    const stopped = new Map<string, boolean>();
    for (const given of names) {
      const name = (await source.describe(given))?.name ?? given;
      const capture = captures.find(({ table }) => table.name === name);
      const others = captures.map(({ table }) => table.name).join(", ") || "none";
      if (!capture) throw new Error(`${given} is not captured. The captured tables are: ${others}.`);
      if (!stopped.has(name)) stopped.set(name, await stop(source, query, capture, true));
    }
    return stopped;
  });
}

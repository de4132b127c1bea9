import { Rejected, TOUCHES_WILCO, type Incoming } from "../database.js";
import { senderOf } from "../ids.js";
import { decodeChanges, notChanges, type Change } from "./changes.js";
import { hasDeletes } from "./notes.js";
import { beginCopy, countRows, endCopy, otherWriters, sharingOf } from "./take-copy.js";
import { digestOf, isOurs, keyColumns, keyOf, valueDigest, type Cell, type Cells, type Table } from "./table.js";
import { NO_VERSION, saveVersions } from "./versions.js";
import type { Writer } from "./writer.js";

const CURE = "Cancel this, and repair.";

/** Applies records of row changes. `timed` runs one record's work. */
export async function applyChanges(
  writer: Writer,
  incoming: Incoming[],
  timed: (index: number, work: () => Promise<void>) => Promise<void> = (_, work) => work(),
): Promise<void> {
  const records: ReturnType<typeof decodeChanges>[] = [];
  const versions: Parameters<typeof saveVersions>[1] = [];
  for (const [index, { statement }] of incoming.entries()) {
    await blaming(index, () => {
      records.push(decodeChanges(statement));
      if (records[index]!.changes.some(({ table }) => isOurs(table.name))) throw new Rejected(TOUCHES_WILCO);
    });
  }
  const names = new Set(records.flatMap(({ changes }) => changes.map(({ table }) => table.name)));
  await writer.quietly([...names], async () => {
    const tables = new Map<string, Table>();
    for (const [index, { changes, version }] of records.entries()) {
      const source = senderOf(incoming[index]!.id);
      const apply = async (): Promise<void> => {
        for (const change of changes) await applyChange(writer, tables, source, change);
        if (version === undefined) return;
        for (const [name, last] of new Map(changes.map((change) => [change.table.name, change])))
          versions.push({ name, source, version: (await endsShortCopy(writer, last)) ? NO_VERSION : version });
      };
      await blaming(index, () => timed(index, apply));
    }
  });
  await saveVersions(writer.query, versions);
}

/** One of a copy's records may have been cancelled. */
async function endsShortCopy(writer: Writer, { action, table, rows }: Change): Promise<boolean> {
  return action === "end" && (await countRows(writer, table.name)) < Number(rows[0]?.[0]);
}

async function blaming(index: number, work: () => Promise<void> | void): Promise<void> {
  try {
    await work();
  } catch (error) {
    throw error instanceof Rejected ? new Rejected(error.message, index) : error;
  }
}

async function applyChange(writer: Writer, tables: Map<string, Table>, from: string, change: Change): Promise<void> {
  const { action, rows, table: wanted } = change;
  if (action === "begin") {
    tables.delete(wanted.name);
    await beginCopy(writer, from, wanted, rows[0] ?? []);
  }
  const table = tables.get(wanted.name) ?? (await writer.describe(wanted.name));
  if (!table) throw new Rejected(`There is no table ${wanted.name} here. Capture it again to send a fresh copy.`);
  if (table.shape !== wanted.shape)
    throw new Rejected(`The table ${table.name} has other columns or another key here. Make it as the sender's is.`);
  tables.set(wanted.name, table);
  if (!rows.every((row) => fits(table, action, row))) throw notChanges();

  if (action === "mend" || action === "weed") {
    const unchanged = await stillAsCompared(writer, table, rows);
    return applyChange(writer, tables, from, { table, action: action === "mend" ? "put" : "clear", rows: unchanged });
  }

  if (action === "amend") {
    await refuseConflicts(writer, table, rows);
    return applyChange(writer, tables, from, { table, action: "update", rows: rows.map((row) => row.slice(1)) });
  }

  if (action === "erase") {
    await refuseChangedRows(writer, table, rows);
    return applyChange(writer, tables, from, { table, action: "delete", rows: rows.map((row) => row.slice(1)) });
  }

  if (action === "copy") {
    const sharing = await sharingOf(writer, from, table);
    const fresh = sharing ? await newRows(writer, table, rows, sharing === "adds") : rows;
    return applyChange(writer, tables, from, { table, action: "put", rows: fresh });
  }

  if (action === "truncate" && (await otherWriters(writer, from, table)))
    throw new Rejected(`Other stations write to ${table.name} too, so TRUNCATE could lose their rows. ${CURE}`);

  const mustFind = (key: Cells | undefined): void => {
    if (key) throw new Rejected(`The ${action} found no ${rowName(table, key)}.`);
  };
  if (action === "update") mustFind(await writer.update(table, rows));
  if (action === "delete") mustFind(await writer.remove(table, rows));
  if (action === "clear" || action === "put")
    await writer.remove(
      table,
      rows.map((row) => keyOf(table, row)),
    );
  if (action === "insert" || action === "put") await writer.insert(table, rows);
  if (action === "truncate") await writer.truncate(table);
  if (action === "end") await endCopy(writer, from, { ...table, name: wanted.name }, rows[0]?.[0] ?? null);
}

function rowName(table: Table, key: Cells): string {
  const where = keyColumns(table).map(({ name }, at) => `${name} = ${JSON.stringify(key[at])}`);
  return `row of ${table.name} with ${where.join(" and ")}`;
}

/** Two stations that changed one value at once would each end with the other's, and both pass. */
async function refuseConflicts(writer: Writer, table: Table, rows: Cells[]): Promise<void> {
  const found = await findAll(writer, table, rows);
  for (const [digests, ...update] of rows) {
    const row = found(update);
    for (const [at, earlier] of row ? String(digests).split(" ").entries() : []) {
      const [column, value] = update.slice(table.keyLength + 2 * at) as [number, Cell];
      if (`${earlier},${valueDigest(value)}`.includes(valueDigest(row![column]!))) continue;
      const name = table.columns[column]?.name;
      throw new Rejected(`${name} has been changed here too, in the ${rowName(table, update)}. ${CURE}`);
    }
  }
}

async function refuseChangedRows(writer: Writer, table: Table, rows: Cells[]): Promise<void> {
  const found = await findAll(writer, table, rows);
  for (const [digests, ...key] of rows) {
    const row = found(key);
    if (row && !String(digests).includes(digestOf(row)))
      throw new Rejected(`The ${rowName(table, key)} has been changed here too. ${CURE}`);
  }
}

/** The rows of a copy that a shared table lacks. It must have the others just as they are. */
async function newRows(writer: Writer, table: Table, rows: Cells[], adds: boolean): Promise<Cells[]> {
  const found = await findAll(writer, table, rows, 0);
  const mayAdd = adds && !(await hasDeletes(writer.query, table.name));
  return rows.filter((row) => {
    const here = found(row);
    if (here ? digestOf(here) === digestOf(row) : mayAdd) return !here;
    throw new Rejected(
      `The copy's ${rowName(table, row)} ${here ? "has other values" : "is not"} here, and another station may have ` +
        `${here ? "changed" : "deleted"} it. ${CURE}`,
    );
  });
}

/** Reads the rows whose keys follow a digest, or start at `keyAt`. What it gives looks one up by a row or its key. */
async function findAll(
  writer: Writer,
  table: Table,
  rows: Cells[],
  keyAt = 1,
): Promise<(row: Cells) => Cells | undefined> {
  const keyText = (row: Cells): string => JSON.stringify(keyOf(table, row));
  const keys = rows.map((row) => keyOf(table, row.slice(keyAt)));
  const found = new Map((await writer.find(table, keys)).map((row) => [keyText(row), row]));
  return (row) => found.get(keyText(row));
}

/** A repair leaves alone a row that has been written here since it was compared. */
async function stillAsCompared(writer: Writer, table: Table, rows: Cells[]): Promise<Cells[]> {
  const found = await findAll(writer, table, rows);
  return rows.flatMap(([expected, ...row]) => {
    const here = found(row);
    return (here ? digestOf(here) : null) === expected ? [row] : [];
  });
}

function fits(table: Table, action: Change["action"], row: Cells): boolean {
  const { columns, keyLength } = table;
  if (action === "insert" || action === "put" || action === "copy") return row.length === columns.length;
  if (action === "delete" || action === "clear") return row.length === keyLength;
  if (action === "mend" || action === "weed" || action === "erase")
    return row.length === 1 + (action === "mend" ? columns.length : keyLength);
  if (action === "amend") return fits(table, "update", row.slice(1));
  if (action !== "update") return true;
  const pairs = row.slice(keyLength);
  const isColumn = (cell: unknown): boolean => typeof cell === "number" && cell in columns;
  return pairs.length > 0 && pairs.length % 2 === 0 && pairs.every((cell, at) => at % 2 === 1 || isColumn(cell));
}

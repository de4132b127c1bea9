import type { Query } from "../database.js";
import type { Table } from "./table.js";

/** Made by the first capture or copy, so that a database with neither has none of them. */
export const CAPTURE_TABLES = [
  "CREATE TABLE IF NOT EXISTS wilco_captures (id BIGINT PRIMARY KEY, name TEXT NOT NULL, is_stopped INTEGER NOT NULL, details TEXT NOT NULL)",
  "CREATE TABLE IF NOT EXISTS wilco_packed (record_no BIGINT PRIMARY KEY)",
  "CREATE TABLE IF NOT EXISTS wilco_copies (name TEXT, source TEXT, parts TEXT NOT NULL, unfinished TEXT, version BIGINT, PRIMARY KEY (name, source))",
];

/** One set of triggers on one table. A changed schema gets a new one, so the changes that the old one noted are never sent. */
export interface Capture {
  id: number;
  table: Table;
  /** As `--to` gave it. */
  recipient: string;
  /** Its triggers are gone, and it lasts until the changes that they noted are packed. */
  isStopped: boolean;
  /** The schema that its triggers were made for. It is null once that has changed. */
  signature: string | null;
  /** The indexes of the columns that a unique index depends on, apart from the key. */
  unique: number[];
  /** The tables that its foreign keys name. */
  parents: string[];
  /** Those whose copy is packed, and who so get the changes. It is null until the first copy is. */
  stations: string[] | null;
  /** Those whose copy is in the outbox, and not yet packed. */
  joining: string[];
  /** A delete has been packed, so a row that another station's first copy adds may be one that was deleted here. */
  hasDeleted: boolean;
  /** As far as its notes are packed. It has none before its first copy, unless that copy takes the place of changes. */
  version?: number;
  /** The last note of a write whose trigger was skipped. Statements in front of that note may have followed the write. */
  missedUntil?: number;
}

export async function selectCaptures(query: Query): Promise<Capture[]> {
  const rows = await query<{ details: string }>("SELECT details FROM wilco_captures ORDER BY name, id");
  return rows.map(({ details }) => JSON.parse(details) as Capture);
}

/** The tables that other stations' rows have been copied into. */
export const sharedTables = async (query: Query): Promise<string[]> =>
  (await query<{ name: string }>("SELECT name FROM wilco_copies")).map(({ name }) => name);

export async function saveCapture(query: Query, capture: Capture): Promise<void> {
  await query(
    `INSERT INTO wilco_captures (id, name, is_stopped, details) VALUES ($1, $2, $3, $4)
      ON CONFLICT (id) DO UPDATE SET is_stopped = excluded.is_stopped, details = excluded.details`,
    [capture.id, capture.table.name, Number(capture.isStopped), JSON.stringify(capture)],
  );
}

export async function deleteCapture(query: Query, { id }: Capture): Promise<void> {
  await query("DELETE FROM wilco_captures WHERE id = $1", [id]);
}

/** Each table comes after those that it refers to, as far as a cycle allows. */
export function parentsFirst(captures: Capture[]): Capture[] {
  const [seen, ordered] = [new Set<Capture>(), new Array<Capture>()];
  const visit = (capture: Capture): void => {
    if (seen.has(capture)) return;
    seen.add(capture);
    captures.filter(({ table }) => capture.parents.includes(table.name)).forEach(visit);
    ordered.push(capture);
  };
  captures.forEach(visit);
  return ordered;
}

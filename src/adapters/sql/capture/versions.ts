import type { Incoming, Query } from "../database.js";
import { headingOf } from "../heading.js";
import { senderOf } from "../ids.js";
import { CAPTURE_TABLES } from "./captures.js";

/**
 * A captured table's version is the record number of its copy, plus one for each record that has changed it since. So a
 * station that skips a record stays behind. A statement's heading gives the versions at its place in the outbox, and it
 * may read a table only at a station that has that version. None has this one.
 */
export const NO_VERSION = 0;
/** A record of changes has this, where a copy has its version. */
export const NEXT_VERSION = -1;

/** Of the record r: it is a statement whose versions the next packing will note. */
export const LACKS_VERSIONS = "(r.settings IS NOT NULL AND r.versions IS NULL)";

export const readsStaleTable = (table: string): string =>
  `It reads the captured table ${table}, whose rows here may not be those that the sender had. Cancel it, and repair what it writes with wilco sql verify TABLE --repair. If a change to ${table} was cancelled here, capture it again. If the rows may differ, add the line -- wilco: own rows`;

export async function saveVersions(
  query: Query,
  versions: { name: string; source: string; version: number }[],
): Promise<void> {
  // A copy's first record, which makes wilco_copies, can be cancelled.
  if (versions.length > 0) for (const sql of CAPTURE_TABLES) await query(sql);
  for (const { name, source, version } of versions) {
    const value = version === NEXT_VERSION ? `nullif(version, ${NO_VERSION}) + 1` : version;
    await query(`UPDATE wilco_copies SET version = ${value} WHERE name = $1 AND source = $2`, [name, source]);
  }
}

/** Gives each statement its `staleTables`. */
export async function withStaleTables(
  query: Query,
  hasCaptures: () => Promise<boolean>,
  records: Incoming[],
): Promise<Incoming[]> {
  const wanted = records.map(({ statement }) => Object.entries(headingOf(statement)?.versions ?? {}));
  if (wanted.every(({ length }) => length === 0)) return records;
  const sql = `SELECT source || ' ' || version || ' ' || name AS copy FROM wilco_copies WHERE version <> ${NO_VERSION}`;
  const here = new Set((await hasCaptures()) ? (await query<{ copy: string }>(sql)).map(({ copy }) => copy) : []);
  return records.map((record, at) => ({
    ...record,
    staleTables: wanted[at]!.flatMap(([name, version]) =>
      here.has(`${senderOf(record.id)} ${version} ${name}`) ? [] : name,
    ),
  }));
}

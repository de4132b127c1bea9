import type { Capture } from "../capture/captures.js";
import { encodeChanges, type Change } from "../capture/changes.js";
import { digestOf, keyOf, type Cells, type Table } from "../capture/table.js";
import { tablesOf } from "../capture/tables-of.js";
import type { Database, Query } from "../database.js";
import { isFor, rejoin } from "../history/recopy.js";
import { noteRowTables } from "../records.js";
import { NoAnswer, type Asking } from "./asking.js";
import type { Difference, Finding } from "./compare.js";
import { KEY_BYTES } from "./sketch.js";

const mendable = ({ described, differences, isShared }: Finding): Difference[] =>
  described?.keyLength ? differences.filter(({ kind }) => !isShared || kind !== "extra") : [];

/** Only a captured table can be given a fresh copy. */
export const canRepair = (finding: Finding, captures: Capture[]): boolean =>
  finding.rowsToCopy === undefined
    ? mendable(finding).length > 0
    : captures.some((capture) => capture.table.name === finding.table && isFor(finding.station)(capture));

/** Queues records that make one station's rows what they are here. Returns how many rows that is of each table. */
export async function repair(
  asking: Asking,
  database: Database,
  station: string,
  found: Finding[],
): Promise<Map<string, number>> {
  const copies = new Map(
    found.flatMap(({ table, rowsToCopy }) => (rowsToCopy === undefined ? [] : [[table, rowsToCopy]])),
  );
  const findings = found
    .filter(({ table }) => !copies.has(table))
    .map((finding) => ({ ...finding, differences: mendable(finding) }));
  await learnKeys(asking, station, findings);
  return asking.betweenRecords(
    findings.map(({ table }) => table),
    async (query) => {
      if (copies.size > 0) await rejoin(query, station, [...copies.keys()]);
      const source = tablesOf(database, query);
      const ordered: Finding[] = [];
      const seen = new Set<Finding>();
      const addAfterParents = async (finding: Finding): Promise<void> => {
        if (seen.has(finding)) return;
        seen.add(finding);
        const parents = await source.parents(finding.described!);
        for (const parent of findings.filter(({ table }) => parents.includes(table))) await addAfterParents(parent);
        ordered.push(finding);
      };
      for (const finding of findings) await addAfterParents(finding);

      const [removals, additions]: [Change[], Change[]] = [[], []];
      for (const { described, differences } of ordered) {
        const table = described!;
        if ((await source.describe(table.name))?.shape !== table.shape || (await hasHeirs(database, query, table)))
          continue;
        const keyed = differences.filter(({ key }) => key !== undefined);
        // The rows are read again, since the application may have written to them after they were compared.
        const rows = await source.find(
          table,
          keyed.map(({ key }) => JSON.parse(key!) as Cells),
        );
        const [weed, mend] = changesFor(table, keyed, rows);
        removals.unshift(weed);
        additions.push(mend);
      }
      const changes = [...removals, ...additions];
      const tables = changes.flatMap(({ table, rows }) => (rows.length > 0 ? table.name : []));
      // A record's row of wilco_records would otherwise be made at the commit.
      if (database.dialect === "PostgreSQL") await query("SET CONSTRAINTS ALL IMMEDIATE");
      for (const statement of encodeChanges(changes)) {
        const [{ record_no }] = (await query(
          "INSERT INTO wilco_outbox (recipient, statement, subject) VALUES ($1, $2, 'Repair') RETURNING record_no",
          [station, statement],
        )) as [{ record_no: number }];
        await noteRowTables(query, record_no, tables);
        // An application whose tables are captured does not tend the outbox, so the adapter deletes the row.
        if (await source.hasCaptures()) await query("INSERT INTO wilco_packed VALUES ($1)", [record_no]);
      }
      const sent = new Map(copies);
      for (const { table, rows } of changes) sent.set(table.name, (sent.get(table.name) ?? 0) + rows.length);
      return sent;
    },
  );
}

/** A row that is put through a PostgreSQL table's name leaves the table that inherits from it, and loses that one's columns. */
async function hasHeirs(database: Database, query: Query, { name }: Table): Promise<boolean> {
  const sql =
    "SELECT FROM pg_inherits JOIN pg_class c ON c.oid = inhparent WHERE c.oid = to_regclass($1) AND relkind = 'r'";
  return database.dialect === "PostgreSQL" && (await query(sql, [name])).length > 0;
}

function changesFor(table: Table, differences: Difference[], rows: Cells[]): [weed: Change, mend: Change] {
  const byKey = new Map(rows.map((row) => [JSON.stringify(keyOf(table, row)), row]));
  const weed: Change = { table, action: "weed", rows: [] };
  const mend: Change = { table, action: "mend", rows: [] };
  for (const { key, theirs } of differences) {
    const [row, expected] = [byKey.get(key!), theirs?.slice(2 * KEY_BYTES) ?? null];
    if (row && digestOf(row) !== expected) mend.rows.push([expected, ...row]);
    if (!row && expected !== null) weed.rows.push([expected, ...(JSON.parse(key!) as Cells)]);
  }
  return [weed, mend];
}

/** Of a row that only the station has, a sketch gives only the digest. */
async function learnKeys(asking: Asking, station: string, findings: Finding[]): Promise<void> {
  const wanted = findings
    .map(({ table, differences }) => ({ table, extras: differences.filter(({ kind }) => kind === "extra") }))
    .filter(({ extras }) => extras.length > 0);
  if (wanted.length === 0) return;
  const { tables } = await asking.ask(
    station,
    wanted.map(({ table, extras }) => [table, extras.map(({ theirs }) => theirs!)]),
  );
  for (const [index, { table, extras }] of wanted.entries()) {
    const answer = tables[index];
    if (!answer || !("keys" in answer)) throw new NoAnswer(`it no longer has the table ${table}`);
    for (const [at, extra] of extras.entries()) extra.key = answer.keys[at] ?? undefined;
  }
}

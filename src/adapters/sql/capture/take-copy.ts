import { Rejected, type Dialect } from "../database.js";
import { quoted } from "../rows.js";
import { CAPTURE_TABLES } from "./captures.js";
import { notChanges, type Change } from "./changes.js";
import { keyColumns, type Cell, type Cells, type Table } from "./table.js";
import type { Part, Writer } from "./writer.js";

const KEPT_SUFFIX = "_before_capture";

/** One row of wilco_copies: a station whose copy of a table was taken here. */
interface Copy {
  source: string;
  parts: string;
  /** What the end of the copy has still to do, as JSON. */
  unfinished: string | null;
}

interface Unfinished {
  isDefined: boolean;
  hasKeptRows: boolean;
  /**
   * Set if the table has rows of other stations. A copy then changes no row, since it cannot tell which is newer. It
   * `adds` those that are not here, or only `matches` if they may have been deleted here.
   */
  sharing?: "adds" | "matches";
  /** The copy may take the place of deletes, so a shared table must end with no other rows. */
  isRepeated?: boolean;
}

/** `hasOthersRows` says that the sender has taken a copy of the table itself. */
export const beginRow = (dialect: Dialect, hasOthersRows: boolean, parts: Part[]): Cells => [
  dialect,
  hasOthersRows ? "shared" : "",
  ...parts.flatMap(({ kind, name, sql }) => [kind, name, sql]),
];

/**
 * Readies a table for a sender's rows: it is made or emptied, and given the sender's definition. A table that this
 * station captures too, or that another fills too, keeps its rows and its definition.
 */
export async function beginCopy(
  writer: Writer,
  source: string,
  { name, shape }: Change["table"],
  row: Cells,
): Promise<void> {
  if (row.length % 3 !== 2 || !row.every((cell) => typeof cell === "string")) throw notChanges();
  const [dialect, hasOthersRows, ...texts] = row;
  if (dialect !== writer.dialect)
    throw new Rejected(`The table ${name} is captured on ${dialect}, and this is ${writer.dialect}.`);
  const parts: Part[] = [];
  for (let at = 0; at < texts.length; at += 3)
    parts.push({ kind: texts[at] as Part["kind"], name: texts[at + 1]!, sql: texts[at + 2]! });

  const { query } = writer;
  for (const sql of CAPTURE_TABLES) await query(sql);
  const table = await writer.describe(name);
  if (!table) await query("DELETE FROM wilco_copies WHERE name = $1", [name]);
  const earlier = await copyFrom(writer, source, name);
  const others = table && (await otherWriters(writer, source, table));

  const left: Unfinished = { isDefined: false, hasKeptRows: false, ...unfinishedOf(earlier) };
  left.sharing = others && (others === "this station" && (earlier || hasOthersRows) ? "matches" : "adds");
  left.isRepeated = earlier !== undefined;
  if (!others) {
    if (table && !earlier) left.hasKeptRows = (await keepRows(writer, table)) && table.shape === shape;
    if (table) await writer.truncate(table);
    if (table?.shape !== shape || (earlier && earlier.parts !== JSON.stringify(parts))) {
      await writer.define(name, parts, earlier ? (JSON.parse(earlier.parts) as Part[]) : []);
      Object.assign(left, { isDefined: true, hasKeptRows: false });
    }
  }
  await query(
    `INSERT INTO wilco_copies (name, source, parts, unfinished) VALUES ($1, $2, $3, $4)
      ON CONFLICT (name, source) DO UPDATE SET parts = excluded.parts, unfinished = excluded.unfinished`,
    [name, source, JSON.stringify(parts), JSON.stringify(left)],
  );
}

/** Who writes to the table apart from this sender, if anybody does. */
export async function otherWriters(
  { query }: Pick<Writer, "query">,
  source: string,
  { name }: Table,
): Promise<"this station" | "another sender" | undefined> {
  for (const sql of CAPTURE_TABLES) await query(sql);
  if ((await query("SELECT 1 FROM wilco_captures WHERE name = $1 AND is_stopped = 0", [name])).length > 0)
    return "this station";
  const copies = await query("SELECT 1 FROM wilco_copies WHERE name = $1 AND source <> $2", [name, source]);
  return copies.length > 0 ? "another sender" : undefined;
}

const copyFrom = async ({ query }: Writer, source: string, name: string): Promise<Copy | undefined> =>
  (await query<Copy>("SELECT * FROM wilco_copies WHERE name = $1 AND source = $2", [name, source]))[0];

export async function sharingOf(writer: Writer, source: string, table: Table): Promise<Unfinished["sharing"]> {
  // The table can come to be shared while a copy is arriving, and the copy's first record can be cancelled.
  if (!(await otherWriters(writer, source, table))) return undefined;
  return unfinishedOf(await copyFrom(writer, source, table.name)).sharing ?? "adds";
}

const unfinishedOf = (copy: Copy | undefined): Partial<Unfinished> =>
  JSON.parse(copy?.unfinished ?? "{}") as Unfinished;

/** The rows that a table had before its first copy may be nobody else's, so they are put aside. */
async function keepRows(writer: Writer, { name }: Table): Promise<boolean> {
  if ((await writer.run(`SELECT 1 FROM ${writer.sqlName(name)} LIMIT 1`)).length === 0) return false;
  await writer.run(`CREATE TABLE ${writer.sqlName(name, KEPT_SUFFIX)} AS SELECT * FROM ${writer.sqlName(name)}`);
  return true;
}

export async function countRows(writer: Writer, name: string): Promise<number> {
  const [{ n }] = (await writer.run(`SELECT count(*) AS n FROM ${writer.sqlName(name)}`)) as [{ n: number }];
  return n;
}

export async function endCopy(writer: Writer, source: string, table: Table, count: Cell): Promise<void> {
  const { query } = writer;
  for (const sql of CAPTURE_TABLES) await query(sql);
  const copy = await copyFrom(writer, source, table.name);
  const { isDefined, hasKeptRows, sharing, isRepeated } = unfinishedOf(copy);
  if (sharing && isRepeated) {
    const n = await countRows(writer, table.name);
    if (n !== count)
      throw new Rejected(
        `${table.name} has ${n} rows here, and the copy has ${Number(count)}. Other stations write to it too, so the copy ` +
          "deleted none. Delete here any that the sender has deleted, and cancel this.",
      );
  }
  if (isDefined) await writer.complete(table.name, JSON.parse(copy!.parts) as Part[]);
  if (hasKeptRows) await dropRowsThatCameAgain(writer, table);
  await query("UPDATE wilco_copies SET unfinished = NULL WHERE name = $1 AND source = $2", [table.name, source]);
}

async function dropRowsThatCameAgain(writer: Writer, table: Table): Promise<void> {
  const kept = writer.sqlName(table.name, KEPT_SUFFIX);
  const matches = [
    ...keyColumns(table).map(({ name }) => `t.${quoted(name)} = k.${quoted(name)}`),
    ...table.columns.map(({ name }) => writer.same(`t.${quoted(name)}`, `k.${quoted(name)}`)),
  ];
  await writer.run(
    `DELETE FROM ${kept} AS k WHERE EXISTS (SELECT 1 FROM ${writer.sqlName(table.name)} t WHERE ${matches.join(" AND ")})`,
  );
  if ((await writer.run(`SELECT 1 FROM ${kept} LIMIT 1`)).length === 0) await writer.run(`DROP TABLE ${kept}`);
}

import { literal, quoted } from "../rows.js";
import type { Capture } from "./captures.js";
import { NOTE_MARK, subjectOf } from "./notes.js";
import { tagged } from "./sqlite-cells.js";
import { keyColumns, mentions, namesOf } from "./table.js";

export interface UniqueIndex {
  isKey: boolean;
  terms: { sql: string; collation: string }[];
  where?: string;
}

export const triggerPrefix = ({ id }: Capture): string => `wilco_capture_${id}_`;
export const CLASHES_PREFIX = "wilco_clashes_";
export const clashesOf = ({ id }: Capture): string => CLASHES_PREFIX + id;

/** Some builds of SQLite print a real's last digits wrongly. Divided by a power of two from here, it is an exact integer. */
export const POWERS = "wilco_powers";
const [LEAST_POWER, FRACTION_BITS, SPARE_BITS, MOST_POWER] = [-1074, 52, 10, 1023];

export function* powers(): Generator<[low: number, unit: number, power: number]> {
  for (let power = LEAST_POWER; power + FRACTION_BITS <= MOST_POWER; power += SPARE_BITS)
    yield [power === LEAST_POWER ? 0 : 2 ** (power + FRACTION_BITS), 2 ** power, power];
}

const exact = (value: string): string =>
  tagged(
    value,
    `(SELECT 'r' || CASE WHEN ${value} = ${value} / 2 AND ${value} <> 0 THEN CAST(${value} AS INTEGER) || 'p9999'
      ELSE CAST(${value} / p.unit AS INTEGER) || 'p' || p.power END
      FROM ${POWERS} p WHERE p.low <= abs(${value}) ORDER BY p.low DESC LIMIT 1)`,
  );

/** In halves, since SQLite limits the depth of an expression. */
function joined(texts: string[]): string {
  const half = texts.length >> 1;
  return half === 0 ? texts[0]! : `(${joined(texts.slice(0, half))} || ',' || ${joined(texts.slice(half))})`;
}

/** A listed row that is still there stays listed for this many more, in case a cascade ran before the REPLACE came to it. */
const CLASHES_KEPT = 8;

/**
 * An index with no entries, which makes SQLite refuse two changes that would leave no trace. Its expression stops
 * incremental blob writes. Its column stops the last column from being dropped, and so from being added again as it was.
 */
export function guardSql(capture: Capture, lastColumn: string): string {
  const name = `${triggerPrefix(capture)}uncapture_before_dropping_the_last_column`;
  return `CREATE INDEX ${name} ON ${quoted(capture.table.name)} (0 + 0, \`${lastColumn.replaceAll("`", "``")}\`) WHERE 0`;
}

/**
 * They use only what every SQLite has, since they run in the application. `columns` includes the generated ones.
 * `rowid` names the table's rowid, if it has one beside its key.
 */
export function triggersSql(capture: Capture, columns: string[], indexes: UniqueIndex[], rowid?: string): string {
  const { id, table, recipient } = capture;
  const [name, clashes, key] = [quoted(table.name), clashesOf(capture), keyColumns(table)];
  const keyIn = (row: string): string[] => key.map((column) => `${row}.${quoted(column.name)}`);
  const slots = key.map((_, at) => `k${at}`);
  const clashKey = slots.map((slot) => `${clashes}.${slot}`);
  const keyText = (values: string[]): string => joined(values.map(exact));
  const rowText = (row: string): string =>
    joined(table.columns.map((column) => exact(`${row}.${quoted(column.name)}`)));
  const { terms: keyTerms } = indexes.find(({ isKey }) => isKey)!;
  const collationOf = (at: number): string => keyTerms.find(({ sql }) => sql === quoted(key[at]!.name))!.collation;
  const rowWith = (values: string[]): string =>
    `FROM ${name} t WHERE ${keyIn("t")
      .map((column, at) => `${column} = ${values[at]} COLLATE ${collationOf(at)}`)
      .join(" AND ")}`;

  // SQLite refuses to drop a column that a trigger needs. These give each name a second meaning, further out.
  const nulls = `(SELECT ${columns.map((column) => `NULL AS ${quoted(column)}`).join()})`;
  const spare = (row: string, sql: string): string => `(SELECT (${sql}) FROM ${nulls} AS ${row})`;

  const rowNow = (values: string[]): string => spare("t", `SELECT ${rowText("t")} ${rowWith(values)}`);
  /** `kind` stands inside a string of SQL. */
  const note = (kind: string, was: string, values: string[], from: string): string => `
    INSERT INTO wilco_outbox (recipient, subject, statement)
    SELECT ${literal(recipient)}, ${literal(subjectOf([table.name]))}, '${NOTE_MARK}${id},"${kind}","' || ${was} || '",'
      || coalesce('"' || ${rowNow(values)} || '"', 'null') || ']' ${from};`;
  const oldRow = spare("old", `SELECT ${rowText("old")}`);
  const isListed = (values: string[]): string =>
    clashKey.map((slot, at) => `${slot} = +${values[at]} COLLATE ${collationOf(at)}`).join(" AND ");

  // REPLACE deletes rows with no trigger, so the rows that are in the way are listed before, and looked for after.
  const inTheWay = indexes.map(({ terms, where }) => {
    const equal = terms.map(({ sql, collation }) => {
      const used = columns.filter((column) => mentions(sql, column)).map(quoted);
      const values = used.map((column) => `${spare("new", `SELECT new.${column}`)} AS ${column}`);
      return `${sql} COLLATE ${collation} = (SELECT ${sql} FROM (SELECT ${values.join() || "1"}))`;
    });
    return [...equal, `(${where ?? "1"})`].join(" AND ");
  });
  if (rowid) inTheWay.push(`${rowid} = new.${rowid}`);
  const isGone = `NOT EXISTS (SELECT 1 ${rowWith(clashKey)})`;
  const listClashes = (butFor: string): string =>
    inTheWay
      .map((condition) => {
        const found = `FROM ${name} WHERE ${condition} AND ${butFor}`;
        const values = key.map((column) => `(SELECT ${quoted(column.name)} ${found})`);
        return `INSERT INTO ${clashes} (${slots.join()})
          SELECT * FROM (SELECT ${values.map((value, at) => `${value} AS ${slots[at]}`).join()} FROM ${nulls}) WHERE k0 IS NOT NULL;`;
      })
      .join("\n") +
    `DELETE FROM ${clashes} WHERE is_noted AND ${isGone} OR rowid NOT IN (
      SELECT max(rowid) FROM ${clashes} GROUP BY ${slots.join()} ORDER BY 1 DESC LIMIT ${inTheWay.length + CLASHES_KEPT});
    UPDATE ${clashes} SET was = ${rowNow(clashKey)} WHERE was IS NULL;`;
  const noteReplaced = (hasNewKey: string): string => {
    const isTaken = `${hasNewKey} AND ${isListed(keyIn("new"))}`;
    const isReplaced = `(${isGone} OR ${isTaken})`;
    return `${note(`' || CASE WHEN is_noted THEN 'clash' ELSE 'delete' END || '`, `${clashes}.was`, clashKey, `FROM ${clashes} WHERE ${isTaken} OR NOT is_noted AND ${isGone}`)}
      DELETE FROM ${clashes} WHERE ${isReplaced};`;
  };
  const markNoted = (when: string): string =>
    `UPDATE ${clashes} SET is_noted = 1 WHERE ${isListed(keyIn("old"))} AND ${when};`;

  const refuseNullKey = `SELECT RAISE(ABORT, ${literal(`${table.name} is captured, so its primary key may not be NULL`)})
    WHERE ${keyIn("new").join(" IS NULL OR ")} IS NULL;`;
  const hasNewKey = `${keyText(keyIn("old"))} <> ${keyText(keyIn("new"))}`;
  const isAnotherRow = `NOT (${keyIn("old")
    .map((value, at) => `${value} = ${keyIn("new")[at]} COLLATE ${collationOf(at)}`)
    .join(" AND ")})`;
  const noteInsert = (when = ""): string => note("insert", keyText(keyIn("new")), keyIn("new"), when);
  const triggers = {
    "BEFORE INSERT": listClashes("1"),
    "BEFORE UPDATE": listClashes(`(${namesOf(key)}) IS NOT (${keyIn("old").join()})`) + markNoted(hasNewKey),
    "BEFORE DELETE": markNoted("1"),
    "AFTER INSERT": refuseNullKey + noteReplaced("1") + noteInsert(),
    "AFTER UPDATE":
      refuseNullKey +
      noteReplaced(isAnotherRow) +
      note(`' || CASE WHEN ${hasNewKey} THEN 'delete' ELSE 'update' END || '`, oldRow, keyIn("old"), "") +
      noteInsert(`WHERE ${hasNewKey}`),
    "AFTER DELETE": note("delete", oldRow, keyIn("old"), ""),
  };
  return [
    `CREATE TABLE ${clashes} (is_noted DEFAULT 0, was, ${slots.join()});`,
    ...Object.entries(triggers).map(
      ([when, body]) =>
        `CREATE TRIGGER ${triggerPrefix(capture)}${when.toLowerCase().replace(" ", "_")} ${when} ON ${name} BEGIN ${body} END;`,
    ),
  ].join("\n");
}

import { literal, quoted } from "../rows.js";
import type { Capture } from "./captures.js";
import { NOTE_MARK, subjectOf } from "./notes.js";
import type { RowSql } from "./sqlite-row-sql.js";
import { Watch } from "./sqlite-watch.js";
import { keyColumns, mentions, namesOf } from "./table.js";

export const triggerPrefix = ({ id }: Capture): string => `wilco_capture_${id}_`;
export const clashesOf = ({ id }: Capture): string => `wilco_clashes_${id}`;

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

/** They use only what every SQLite has, since they run in the application. `rowid` names the table's rowid, if it has one beside its key. */
export function triggersSql(capture: Capture, rowSql: RowSql, rowid?: string): string {
  const { id, table, recipient } = capture;
  const { columns, indexes, slots, nulls, keyIn, keyText, spare, rowText, collationOf, rowWith } = rowSql;
  const [name, clashes, key] = [quoted(table.name), clashesOf(capture), keyColumns(table)];
  const clashKey = rowSql.slotsIn(clashes);
  const watch = new Watch(capture, rowSql);
  const rowNow = (values: string[]): string => rowText("t", rowWith(values));
  /** `kind` stands inside a string of SQL. */
  const note = (kind: string, was: string, values: string[], from: string): string => `
    INSERT INTO wilco_outbox (recipient, subject, statement)
    SELECT ${literal(recipient)}, ${literal(subjectOf([table.name]))}, '${NOTE_MARK}${id},"${kind}","' || ${was} || '",'
      || coalesce('"' || ${rowNow(values)} || '"', 'null') || ']' ${from};`;
  const old = { key: keyText(keyIn("old")), row: rowText("old") };
  const newKey = keyText(keyIn("new"));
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
  const isTaken = (hasNewKey: string): string => `${hasNewKey} AND ${isListed(keyIn("new"))}`;
  const replacedKeys = (hasNewKey: string): string =>
    `SELECT ${keyText(clashKey)} FROM ${clashes} WHERE NOT is_noted AND (${isGone} OR ${isTaken(hasNewKey)})`;
  const noteReplaced = (hasNewKey: string): string =>
    `${note(`' || CASE WHEN is_noted THEN 'clash' ELSE 'delete' END || '`, `${clashes}.was`, clashKey, `FROM ${clashes} WHERE ${isTaken(hasNewKey)} OR NOT is_noted AND ${isGone}`)}
      DELETE FROM ${clashes} WHERE ${isGone} OR ${isTaken(hasNewKey)};`;
  const markNoted = (when: string): string =>
    `UPDATE ${clashes} SET is_noted = 1 WHERE ${isListed(keyIn("old"))} AND ${when};`;

  const refuseNullKey = `SELECT RAISE(ABORT, ${literal(`${table.name} is captured, so its primary key may not be NULL`)})
    WHERE ${keyIn("new").join(" IS NULL OR ")} IS NULL;`;
  const hasNewKey = `${old.key} <> ${newKey}`;
  const ifMoved = (text: string): string => `CASE WHEN ${hasNewKey} THEN ${text} ELSE '' END`;
  const isAnotherRow = `NOT (${keyIn("old")
    .map((value, at) => `${value} = ${keyIn("new")[at]} COLLATE ${collationOf(at)}`)
    .join(" AND ")})`;
  const noteInsert = (when = ""): string => note("insert", newKey, keyIn("new"), when);
  const triggers = {
    "BEFORE INSERT": listClashes("1") + watch.list(["new"], clashes) + watch.listNext(),
    "BEFORE UPDATE":
      listClashes(`(${namesOf(key)}) IS NOT (${keyIn("old").join()})`) +
      markNoted(hasNewKey) +
      watch.list(["old", "new"], clashes) +
      watch.compare(old),
    "BEFORE DELETE": markNoted("1") + watch.list(["old"]),
    "AFTER INSERT":
      refuseNullKey +
      watch.track({ inserted: newKey, replaced: replacedKeys("1") }) +
      watch.listNext() +
      noteReplaced("1") +
      noteInsert(),
    "AFTER UPDATE":
      refuseNullKey +
      watch.track({ old, deleted: ifMoved(old.key), inserted: ifMoved(newKey), replaced: replacedKeys(isAnotherRow) }) +
      noteReplaced(isAnotherRow) +
      note(`' || CASE WHEN ${hasNewKey} THEN 'delete' ELSE 'update' END || '`, old.row, keyIn("old"), "") +
      noteInsert(`WHERE ${hasNewKey}`),
    "AFTER DELETE": watch.track({ old, deleted: old.key }) + note("delete", old.row, keyIn("old"), ""),
  };
  return [
    `CREATE TABLE ${clashes} (is_noted DEFAULT 0, was, ${slots.join()});`,
    watch.create(),
    ...Object.entries(triggers).map(
      ([when, body]) =>
        `CREATE TRIGGER ${triggerPrefix(capture)}${when.toLowerCase().replace(" ", "_")} ${when} ON ${name} BEGIN ${body} END;`,
    ),
  ].join("\n");
}

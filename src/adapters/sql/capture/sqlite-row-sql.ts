import { quoted } from "../rows.js";
import { tagged } from "./sqlite-cells.js";
import { keyColumns, type Table } from "./table.js";

export interface UniqueIndex {
  isKey: boolean;
  /** It is an INTEGER PRIMARY KEY, which SQLite generates. */
  isRowid?: boolean;
  terms: { sql: string; collation: string }[];
  where?: string;
}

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

/** SQL for one table's rows and keys as a note has them. `columns` includes the generated ones. */
export class RowSql {
  /** The names of a key's columns in capture's own tables. */
  readonly slots: string[];
  /** SQLite refuses to drop a column that a trigger needs. These give each name a second meaning, further out. */
  readonly nulls: string;
  readonly keyIndex: UniqueIndex;

  constructor(
    readonly table: Table,
    readonly columns: string[],
    readonly indexes: UniqueIndex[],
  ) {
    this.slots = keyColumns(table).map((_, at) => `k${at}`);
    this.nulls = `(SELECT ${columns.map((column) => `NULL AS ${quoted(column)}`).join()})`;
    this.keyIndex = indexes.find(({ isKey }) => isKey)!;
  }

  readonly keyIn = (row: string): string[] => keyColumns(this.table).map(({ name }) => `${row}.${quoted(name)}`);
  readonly slotsIn = (row: string): string[] => this.slots.map((slot) => `${row}.${slot}`);
  readonly keyText = (values: string[]): string => joined(values.map(exact));
  readonly spare = (row: string, sql: string): string => `(SELECT (${sql}) FROM ${this.nulls} AS ${row})`;

  readonly rowText = (row: string, from = ""): string =>
    this.spare(row, `SELECT ${joined(this.table.columns.map(({ name }) => exact(`${row}.${quoted(name)}`)))} ${from}`);

  readonly collationOf = (at: number): string =>
    this.keyIndex.terms.find(({ sql }) => sql === quoted(this.table.columns[at]!.name))!.collation;

  /** Finds the row, as t, whose key SQLite takes for equal. */
  readonly rowWith = (values: string[]): string =>
    `FROM ${quoted(this.table.name)} t WHERE ${this.keyIn("t")
      .map((column, at) => `${column} = ${values[at]} COLLATE ${this.collationOf(at)}`)
      .join(" AND ")}`;
}

import { hash } from "node:crypto";
import { quoted, wordsOf } from "../rows.js";

/**
 * One value, exactly, as JSON. Two values are the same if their JSON is. PostgreSQL's values are their text, as a
 * number where that is the same text. On SQLite a whole real is `[5]`, and a tag marks a big integer (`i`), an
 * infinity (`r`), a blob (`b`) or text that is not UTF-8 (`t`).
 */
export type Cell = null | number | string | [number] | ["i" | "r" | "b" | "t", string];

/** A row in the order of its table's `columns`, or only its key. */
export type Cells = Cell[];

export interface Column {
  name: string;
  /** SQLite's affinity, or PostgreSQL's type. */
  type: string;
  /** On SQLite, how the primary key compares it, which can differ from how the column does. */
  keyCollation?: string;
}

export interface Table {
  /** As the database spells it. On PostgreSQL it is quoted and has its schema, where it needs to. */
  name: string;
  /** The primary key's columns, and then the others by name. Generated columns are left out. */
  columns: Column[];
  /** 0 if there is no primary key. */
  keyLength: number;
  /** The same at two stations if their columns and key are. */
  shape: string;
}

/** Describes and reads the application's tables. */
export interface Tables {
  describe(name: string): Promise<Table | undefined>;
  /** Up to `limit` rows in the order of their keys, which can differ between stations. `after` is a row or its key. */
  read(table: Table, after: Cells | undefined, limit: number): Promise<Cells[]>;
  /** The rows that have these keys, in any order. Inside a transaction, nobody else can then change them. */
  find(table: Table, keys: Cells[]): Promise<Cells[]>;
}

const SHAPE_CHARACTERS = 4;
const VALUE_DIGEST_CHARACTERS = 8;

/** `keyPlace` counts from 1, and is 0 outside the key. */
export function tableOf(name: string, found: (Column & { keyPlace: number })[]): Table {
  const key = found.filter(({ keyPlace }) => keyPlace > 0).sort((a, b) => a.keyPlace - b.keyPlace);
  const others = found.filter(({ keyPlace }) => keyPlace === 0).sort((a, b) => (a.name < b.name ? -1 : 1));
  const columns = [...key, ...others].map(({ name, type }) => ({ name, type }));
  const shape = hash("sha256", JSON.stringify([key.length, columns]), "base64url").slice(0, SHAPE_CHARACTERS);
  return { name, columns, keyLength: key.length, shape };
}

/** 48 bits, in hex. */
export const digestOf = (row: Cells): string => hash("sha256", JSON.stringify(row)).slice(0, 12);

export const valueDigest = (cell: Cell): string => digestOf([cell]).slice(0, VALUE_DIGEST_CHARACTERS);

export const keyColumns = ({ columns, keyLength }: Table): Column[] => columns.slice(0, keyLength);
export const keyOf = ({ keyLength }: Table, row: Cells): Cells => row.slice(0, keyLength);
export const namesOf = (columns: Column[], prefix = ""): string =>
  columns.map(({ name }) => prefix + quoted(name)).join(", ");

const PAGE = { firstRows: 16, mostRows: 2048, bytes: 4 * 1024 * 1024 };

/** Every row of a table that has a key. Pages are shorter where rows are large. */
export async function* pagesOf(tables: Tables, table: Table): AsyncGenerator<Cells[]> {
  for (let after: Cells | undefined, limit = PAGE.firstRows; ;) {
    const rows = await tables.read(table, after, limit);
    if (rows.length > 0) yield rows;
    if (rows.length < limit) return;
    after = rows.at(-1);
    limit = Math.min(PAGE.mostRows, limit * 4, Math.ceil((limit * PAGE.bytes) / JSON.stringify(rows).length));
  }
}

export const isOurs = (name: string): boolean => /(^|\.)"?wilco_/i.test(name);

/** Whether SQL may use a column. It goes by words alone, and so errs towards yes. */
export function mentions(sql: string, column: string): boolean {
  const words = wordsOf(sql);
  return sql !== "" && wordsOf(column).every((word) => words.includes(word));
}

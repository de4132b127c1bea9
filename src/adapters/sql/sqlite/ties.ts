import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { orderingsOf, type Ordering } from "../order/orderings.js";
import { hasNoTie, isVouchedFor, tableOf, tieQueries, type Shape } from "../order/ties.js";
import { is, listAt, statementsOf, type Token } from "../text/tokens.js";
import { writesOf, type Write } from "../text/writes.js";
import { withStandardNames } from "./script.js";

const COLUMNS = `SELECT lower(name) AS name, pk, "notnull" FROM pragma_table_xinfo(?)`;
const INDEXES = `
  SELECT origin, "unique" AND NOT partial AS is_unique,
    (SELECT json_group_array(lower(name)) FROM pragma_index_info(i.name)) AS columns FROM pragma_index_list(?) i`;

/** Finds where the order of rows could decide what a record stores. */
export class Ties {
  constructor(
    private readonly db: DatabaseSyncInstance,
    private readonly record: string,
  ) {}

  /** Only a statement that has yet to run can be cleared by the rows as they are. Stored code needs proof. */
  find(code: string, isNext: boolean): Ordering | undefined {
    if (!/\b(select|limit)\b/i.test(code)) return undefined;
    for (const { sql, tokens } of statementsOf(withStandardNames(code))) {
      // Its conflict clause changes nothing here.
      const plain = tokens.flatMap((token, at) => {
        if (is(token, "replace") && is(tokens[at + 1], "into") && !is(tokens[at - 1], "or"))
          return { ...token, value: "insert" };
        return [at, at - 1].some((or) => is(tokens[or], "or") && is(tokens[or - 1], "insert")) ? [] : token;
      });
      const numbered = writesOf(plain).flatMap((write) => (this.generatesKeys(write, plain) ? write.rowsAt! : []));
      for (const ordering of orderingsOf(plain, numbered)) {
        const table = tableOf(ordering);
        const shape = table && this.describe(table.name);
        if (hasNoTie(ordering, shape) || isVouchedFor(ordering, this.record)) continue;
        if (!isNext || this.findsTie(tieQueries(ordering, shape, sql))) return ordering;
      }
    }
    return undefined;
  }

  private findsTie([query, ...others]: string[]): boolean {
    try {
      return query === undefined || this.db.prepare(query).all().length > 0;
    } catch {
      return this.findsTie(others);
    }
  }

  private generatesKeys({ table, columns, rowsAt }: Write, tokens: Token[]): boolean {
    if (rowsAt === undefined || is(tokens[rowsAt], "values")) return false;
    const shape = this.describe(table.name);
    if (shape?.rowid === undefined) return false;
    const place = (columns ?? shape.columns).findIndex((name) => name.toLowerCase() === shape.rowid);
    return place < 0 || is(listAt(tokens, rowsAt + 1).items[place]?.[0], "null");
  }

  /** `rowid` names its INTEGER PRIMARY KEY. */
  private describe(name: string): (Shape & { rowid?: string }) | undefined {
    const all = <R>(sql: string): R[] => this.db.prepare(sql).all(name) as R[];
    const [table] = all<{ wr: number }>("SELECT wr FROM pragma_table_list(?) WHERE type = 'table'");
    if (!table) return undefined;
    const columns = all<{ name: string; pk: number; notnull: number }>(COLUMNS);
    const indexes = all<{ origin: string; is_unique: number; columns: string }>(INDEXES);
    const names = columns.map(({ name }) => name);
    const isFilled = (name: string): boolean => columns.some((each) => each.name === name && (each.pk || each.notnull));
    const keys = indexes.flatMap(({ is_unique, columns }) => (is_unique ? [JSON.parse(columns) as string[]] : []));
    const hasKeyIndex = indexes.some(({ origin }) => origin === "pk");
    const rowid = hasKeyIndex ? undefined : columns.find(({ pk }) => pk)?.name;
    // A copy or a repair gives rows other rowids, where those are not the key.
    const isStoredAlike = table.wr === 1 || !hasKeyIndex;
    const rowids = isStoredAlike ? ["rowid", "_rowid_", "oid"].filter((alias) => !names.includes(alias)) : [];
    return {
      columns: [...names, ...rowids],
      keys: [...keys.filter((key) => key.every(isFilled)), ...[rowid ?? [], rowids].flat().map((name) => [name])],
      isReadAlike: isStoredAlike && (indexes.length === table.wr || "whole"),
      rowid,
    };
  }
}

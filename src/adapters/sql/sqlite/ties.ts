import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { orderingsOf } from "../order/find.js";
import type { Ordering } from "../order/ordering.js";
import { hasNoTie } from "../order/proof.js";
import { sourcesOf, type Shape } from "../order/sources.js";
import { isVouchedFor, namesIn, tieQueries } from "../order/ties.js";
import { is, listAt, statementsOf, type Token } from "../text/tokens.js";
import { writesOf, type Write } from "../text/writes.js";
import { withStandardNames, withStrictNames } from "./script.js";

const COLUMNS = `SELECT lower(name) AS name, pk, "notnull" FROM pragma_table_xinfo(?)`;
const INDEXES = `
  SELECT origin, "unique" AND NOT partial AND NOT EXISTS (SELECT 1 FROM pragma_index_info(i.name) WHERE name IS NULL) AS is_unique,
    (SELECT json_group_array(lower(name)) FROM pragma_index_info(i.name)) AS columns FROM pragma_index_list(?) i`;

/** Finds where the order of rows could decide what a record stores. */
export class Ties {
  /** The tables whose rows have cleared a view or a trigger, in lower case and among other names. */
  readonly reliedOn = new Set<string>();

  constructor(
    private readonly db: DatabaseSyncInstance,
    private readonly record: string,
  ) {}

  /**
   * The rows as they are can clear a statement that has yet to run. They can clear a view or a trigger that has run,
   * unless it reads one of `unsteady`, which are the tables that were written and the views.
   */
  find(code: string, unsteady?: Set<string>): Ordering | undefined {
    if (!/\b(select|limit)\b|\bset\b[^]*\bfrom\b/i.test(code)) return undefined;
    const shapes = new Map<string, Shape | undefined>();
    for (const { sql, tokens } of statementsOf(withStandardNames(code))) {
      // Its conflict clause changes nothing here.
      const plain = tokens.flatMap((token, at) => {
        if (is(token, "replace") && is(tokens[at + 1], "into") && !is(tokens[at - 1], "or"))
          return { ...token, value: "insert" };
        return [at, at - 1].some((or) => is(tokens[or], "or") && is(tokens[or - 1], "insert", "update")) ? [] : token;
      });
      const numbered = writesOf(plain).flatMap((write) => (this.generatesKeys(write, plain) ? write.rowsAt! : []));
      for (const ordering of orderingsOf(plain, numbered, "SQLite")) {
        const sources = sourcesOf(ordering.select);
        for (const source of sources) {
          const name = source.table?.name;
          if (name !== undefined) source.shape = shapes.set(name, shapes.get(name) ?? this.describe(name)).get(name);
        }
        if (hasNoTie(ordering, sources) || isVouchedFor(ordering, this.record)) continue;
        const names = unsteady ? namesIn(ordering) : [];
        if (names.some((name) => unsteady!.has(name))) return ordering;
        if (this.findsTie(tieQueries(ordering, sources, sql, "SQLite"))) return ordering;
        for (const name of names) this.reliedOn.add(name);
      }
    }
    return undefined;
  }

  private findsTie([query, ...others]: string[]): boolean {
    try {
      return query === undefined || this.db.prepare(withStrictNames(query)).all().length > 0;
    } catch {
      return this.findsTie(others);
    }
  }

  private generatesKeys({ table, action, columns, rowsAt }: Write, tokens: Token[]): boolean {
    if (action !== "insert" || rowsAt === undefined || is(tokens[rowsAt], "values")) return false;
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
    const keys = indexes.flatMap(({ is_unique, columns }) => (is_unique ? [JSON.parse(columns) as string[]] : []));
    const hasKeyIndex = indexes.some(({ origin }) => origin === "pk");
    const rowid = hasKeyIndex ? undefined : columns.find(({ pk }) => pk)?.name;
    // A copy or a repair gives rows other rowids, where those are not the key.
    const isStoredAlike = table.wr === 1 || !hasKeyIndex;
    const hidden = ["rowid", "_rowid_", "oid"].filter((alias) => !names.includes(alias));
    return {
      columns: names,
      hidden,
      keys: [...keys, ...[rowid ?? [], isStoredAlike ? hidden : []].flat().map((name) => [name])],
      nullable: columns.flatMap(({ name, pk, notnull }) => (pk || notnull ? [] : name)),
      isReadAlike: isStoredAlike && (indexes.length === table.wr || "whole"),
      rowid,
    };
  }
}

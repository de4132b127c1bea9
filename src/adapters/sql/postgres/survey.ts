import { orderingsOf } from "../order/find.js";
import type { Ordering } from "../order/ordering.js";
import { resultOf } from "../order/picks.js";
import { hasNoTie } from "../order/proof.js";
import { sourcesOf, type Shape } from "../order/sources.js";
import { namesIn, tieQueries } from "../order/ties.js";
import { is, isName, listAt, statementsOf, type Statement, type Token } from "../text/tokens.js";
import { nameAt, writesOf, type Name, type Write } from "../text/writes.js";
import type { Catalogue, Relation } from "./catalogue.js";
import { assignmentIn, isObjectNumber, mayDeclareTime, namesCastToTime, namesObjectByNumber } from "./expressions.js";

const LOCAL_WORDS =
  /^(current_(date|time|timestamp|user|role|catalog)|local(time|timestamp)|(session_|system_)?user|[xc]m(in|ax))$/;
const LOCAL_VIEWS = /^pg_(stat(io)?_\w+|settings|locks)$/;
/** The catalogue calls these stable, since they keep their value for one statement. */
const LOCAL_ROUTINES =
  /^(now|(transaction|statement)_timestamp|version|current_(database|setting)|getpgusername|inet_(client|server)_\w+|txid_\w+|pg_(backend_pid|current_\w+|\w+_time))$/;
/** The catalogue calls these volatile, yet they do the same at every station. Sequences are dealt with apart. */
const HARMLESS_ROUTINES =
  /^((next|set|curr|last)val|set_config|setseed|pg_(sleep\w*|notify|(try_)?advisory_\w+)|lo_(open|close|put|get|unlink)|lowrite|ts_\w+|tsvector_update_trigger\w*|suppress_redundant_updates_trigger)$/;
export const CLOCK_WORD = /\b(now|today|tomorrow|yesterday)\b/i;
/** They store code or rights, and work out no value. RAISE only reports. */
const INERT = ["create", "alter", "drop", "grant", "revoke", "comment", "raise"];
const TRIGGER_BITS = { insert: 4, delete: 8, update: 16, truncate: 32 };
const [ROW_BIT, INSTEAD_BIT] = [1, 64];
const SERIAL = /^((small|big)?serial|serial[248])$/;
const NUMBERS_ROWS = "a new column that numbers the rows in the order in which they are stored";
const NUMBERING_CURE = "Add a plain column and fill it from row_number() with an ORDER BY";
const OBJECT_CURE = "Use the object's name, as text";
const DO_BLOCK = "its DO block";

/** After one of these, code does not simply run once and in the order in which it is written. */
const isTurn = (token: Token): boolean => is(token, "loop", "while", "execute");

/** A place where the order of rows may decide the result. */
interface Doubt {
  ordering: Ordering;
  through: string | undefined;
  /** It runs before the statement has changed what it reads. */
  runsFirst: boolean;
  /** They look for a tie. */
  queries: string[];
}

/** Tells what the server would fill in for the statement, where its words do not show that. */
export interface Probes {
  /** The expressions in its plan. */
  planned(): Promise<string[]>;
  hasRows(table: Relation): Promise<boolean>;
  hasClockWord(table: Relation, column: string): Promise<boolean>;
}

/**
 * Follows one statement through the catalogue, into each default, view, rule, trigger and function that it uses.
 * An ordinary role cannot watch a function being called, so a branch counts whether it is taken or not.
 */
export class Survey {
  /** The first thing found that depends on where or when it runs, and what uses it. */
  local: [cause: string, through?: string, cure?: string] | undefined;
  readonly orderings: Doubt[] = [];
  stores = false;
  /** It runs the database's own code, which can change the session. */
  runsCode = false;
  /** That code builds SQL or changes the schema, so what it writes to shows only afterwards. */
  isOpenEnded = false;
  readsSequenceState = false;
  usesLocale = false;
  /** The tables that it writes to, as `schema.name`. */
  readonly written = new Set<string>();
  /** Every word of the code that builds SQL. */
  readonly words = new Set<string>();
  /** The tables whose rows it reads, by their names as SQL. */
  private readonly tables = new Map<string, Relation>();
  private readonly timeCasts: { names: string[]; through: string | undefined }[] = [];
  private readonly assignments: { targets: string[]; names: string[]; through: string }[] = [];
  private readonly timeNames = new Set<string>();
  /** The writes that draw a number for each row, by a default or a trigger. */
  private readonly numbering = new Set<Write>();
  /** How many draws from a sequence have been met, and the code that has one. */
  private draws = 0;
  private readonly drawing = new Set<string>();
  /** The tables that it writes to and the views that it reads, in lower case. */
  private readonly unsteady = new Set<string>();
  private hasTurned = false;
  /** The text of the statement that is being followed. */
  private sql = "";
  private readonly names = new Set<string>();
  private readonly followed = new Set<string>();

  constructor(
    private readonly catalogue: Catalogue,
    private readonly probes: Probes,
  ) {}

  async statement({ tokens, sql }: Statement): Promise<void> {
    this.sql = sql;
    // What EXECUTE stores is in another statement.
    if (is(tokens[0], "prepare", "execute")) this.stores = true;
    if (!is(tokens[0], "do")) await this.part(tokens, undefined);
    else for (const { kind, value } of tokens) if (kind === "code" || kind === "text") await this.code(value, DO_BLOCK);
    if (this.stores) await this.findClockWordsInRows();
    // Stored code can run after the statement has changed the rows that it reads.
    if (this.isOpenEnded) for (const { name } of this.tables.values()) this.unsteady.add(name.toLowerCase());
    for (const each of this.orderings)
      if (!each.runsFirst && namesIn(each.ordering).some((name) => this.unsteady.has(name))) each.queries = [];
  }

  async write(write: Write, through: string | undefined): Promise<void> {
    this.stores = true;
    for (const table of await this.catalogue.relations(write.table)) {
      this.written.add(`${table.schema}.${table.name}`);
      this.unsteady.add(table.name.toLowerCase());
      if (write.action !== "insert") this.tables.set(table.sql, table);
      if (table.columns.some(({ money }) => money)) this.usesLocale = true;
      for (const [place, { name, isTime, isObject }] of table.columns.entries()) {
        if (isTime) this.timeNames.add(name);
        if (isObject && write.numbers?.some((column) => column === name || column === place))
          this.local ??= [`an object's number (in ${table.name}.${name})`, through, OBJECT_CURE];
      }
      await this.defaults(table, write, through);
      if (this.numbering.has(write)) this.draws++;
      await this.consequences(table, write);
    }
  }

  /** A cast that names no column has an alias or a variable, which may stand for any column that is named elsewhere. */
  private async findClockWordsInRows(): Promise<void> {
    const columns = [...this.tables.values()].flatMap((table) => table.columns.map((column) => ({ ...column, table })));
    const assigned = this.assignments.filter(
      ({ targets, names }) =>
        targets.some((name) => this.timeNames.has(name)) && names.some((name) => this.isValue(name)),
    );
    for (const { names, through } of [...this.timeCasts, ...assigned]) {
      let cast = columns.filter(({ name }) => names.includes(name));
      if (cast.length === 0) cast = columns.filter(({ name }) => this.names.has(name));
      for (const { table, name, holdsText } of cast) {
        if (this.local || !holdsText || table.kind === "v" || !this.isNew(`${table.sql} ${name}`)) continue;
        if (await this.probes.hasClockWord(table, name))
          this.local = [`${table.name}.${name} as a time, and a row there has 'now', 'today' or their like`, through];
      }
    }
  }

  /** A constant or a time holds no clock word. */
  private isValue(name: string): boolean {
    return !/^(\d|null$)/.test(name) && !this.timeNames.has(name);
  }

  private isNew(key: string): boolean {
    return !this.followed.has(key) && Boolean(this.followed.add(key));
  }

  private async code(code: string, through: string, returnsFirstRow = false): Promise<void> {
    if (this.drawing.has(code)) this.draws++;
    if (!this.isNew(code)) return;
    const [outer, draws, statements] = [this.sql, this.draws, [...statementsOf(code)]];
    const last = returnsFirstRow && statements.findLast(({ tokens }) => !is(tokens[0], "end"))?.tokens;
    for (const { tokens, sql } of statements) {
      this.sql = sql;
      await this.part(tokens, through);
      if (tokens === last) for (const ordering of resultOf(tokens)) await this.doubt(ordering, through, false);
    }
    this.sql = outer;
    if (this.draws > draws) this.drawing.add(code);
    const parts = statements.map(({ tokens }) => tokens);
    if (
      !parts.some((tokens) =>
        tokens.some((token, at) => is(token, "execute") && !is(tokens[at + 1], "function", "procedure", "on")),
      )
    )
      return;
    this.isOpenEnded = this.stores = true;
    for (const word of code.match(/[\w\u0080-\uffff]+/g) ?? []) this.words.add(word).add(word.toLowerCase());
    for (const { kind, value } of parts.flat()) if (kind === "code" || kind === "text") await this.code(value, through);
  }

  /** One statement of a script or of a body, where it may follow IF or LOOP. */
  private async part(tokens: Token[], through: string | undefined): Promise<void> {
    const inert = tokens.findIndex(
      (token, at) =>
        is(token, ...INERT) &&
        (at === 0 ||
          (through !== undefined && is(tokens[at - 1], "begin", "then", "else", "loop") && isName(tokens[at + 1]))),
    );
    if (inert < 0) return this.evaluate(tokens, through);
    await this.evaluate(tokens.slice(0, inert), through);
    const definition = tokens.slice(inert);
    if (through !== undefined && !is(definition[0], "raise")) this.isOpenEnded = true;
    if (is(definition[0], "alter") && is(definition[1], "table")) return this.alterTable(definition, through);
    const as = definition.findIndex((token) => token.depth === 0 && is(token, "as"));
    const fills =
      is(definition[0], "create") && definition.slice(1, 4).some((token) => is(token, "table", "materialized"));
    if (!fills || as < 0 || is(definition.at(-2), "no")) return;
    this.stores = true;
    await this.evaluate(definition.slice(as + 1), through);
  }

  /** A new column's default and a new type's USING are worked out for the rows that are there. */
  private async alterTable(tokens: Token[], through: string | undefined): Promise<void> {
    const name = nameAt(tokens, is(tokens[2], "if") ? 4 : 2);
    for (const item of listAt(tokens, name.end).items) {
      const from = item.findIndex((token) => token.depth === 0 && is(token, is(item[0], "add") ? "default" : "using"));
      const domains =
        from < 0 && is(item[0], "add")
          ? await this.catalogue.domainDefaults(
              item
                .filter(isName)
                .slice(2)
                .map(({ value }) => value),
            )
          : [];
      const [column, type] = item.slice(1).filter((token) => !is(token, "column", "if", "not", "exists"));
      const numbers =
        is(item[0], "add") &&
        (SERIAL.test(type?.value ?? "") ||
          domains.some((fallback) => fallback.includes("nextval(")) ||
          item.some((token, at) => is(token, "nextval") || (is(token, "identity") && is(item[at - 1], "as"))));
      if (from < 0 && domains.length === 0 && !numbers) continue;
      const to = item.findIndex((token, at) => at > from && is(token, "check", "references"));
      for (const table of await this.catalogue.relations(name)) {
        if (through === undefined && !(await this.probes.hasRows(table))) continue;
        this.stores = true;
        this.tables.set(table.sql, table);
        if (numbers && !table.columns.some(({ name }) => name === column?.value))
          this.local ??= [NUMBERS_ROWS, through, NUMBERING_CURE];
        for (const fallback of domains) await this.code(fallback, "the default of its new column's domain");
        if (from >= 0) await this.evaluate(item.slice(from + 1, to < 0 ? undefined : to), through);
      }
    }
  }

  private async evaluate(tokens: Token[], through: string | undefined): Promise<void> {
    const readsTables = tokens.some((each) => each.kind === "word" && is(each, "from", "using"));
    const writes = writesOf(tokens);
    let marks: string | undefined;
    for (const operator of await this.catalogue.operators()) {
      marks ??= tokens
        .map(({ kind, value }, at) => (kind === "mark" ? value : is(tokens[at - 1], ".") ? `${value} ` : " "))
        .join("");
      if (marks.includes(operator.sign)) await this.call(operator, through);
    }
    const assignment = through !== undefined && assignmentIn(tokens);
    if (assignment) this.assignments.push({ ...assignment, through });
    for (let at = 0; at < tokens.length; at++) {
      const token = tokens[at]!;
      if (token.kind === "mark") continue;
      const before = tokens[at - 1];
      if (token.kind === "text" && through !== undefined && isClockText(tokens, at))
        this.local ??= [`'${token.value}'`, through];
      if (namesObjectByNumber(tokens, at)) this.local ??= [`an object's number (${token.value})`, through, OBJECT_CURE];
      if (!isName(token)) continue;
      if (mayDeclareTime(tokens, at)) this.timeNames.add(token.value);
      this.names.add(token.value);
      const names = namesCastToTime(tokens, at);
      if (names.length > 0) this.timeCasts.push({ names, through });
      if (isObjectNumber(tokens, at, writes.length > 0))
        this.local ??= [`an object's number (${token.value})`, through, OBJECT_CURE];
      if (is(before, ".", "as")) continue;
      if (token.kind === "word" && LOCAL_WORDS.test(token.value)) this.local ??= [token.value.toUpperCase(), through];
      if (is(token, "tablesample") && !tokens.some((each) => is(each, "repeatable")))
        this.local ??= ["TABLESAMPLE", through];
      if (is(token, "money")) this.usesLocale = true;
      if (is(token, "refresh") || (is(token, "into") && through === undefined)) this.stores = true;
      if (is(before, "into", "copy", "tablesample") || is(token, "values", "set", "where")) continue;
      const name = nameAt(tokens, at);
      if (is(tokens[name.end], "(")) {
        if (name.name === "age" && listAt(tokens, name.end + 1).items.length === 1)
          this.local ??= ["age() of one time", through];
        await this.call(name, through);
      } else if (
        is(before, "from", "join", "update", "using", "table", "view", "concurrently") ||
        (is(before, ",", "(") && !is(tokens[at + 1], "=") && readsTables)
      ) {
        if (LOCAL_VIEWS.test(name.name)) this.local ??= [name.name, through];
        for (const table of await this.catalogue.relations(name)) {
          const isRun = table.kind === "v" || (table.kind === "m" && is(before, "view", "concurrently"));
          if (isRun) this.unsteady.add(table.name.toLowerCase());
          if (isRun) await this.code(table.query!, `the view ${table.name}`);
          else this.tables.set(table.sql, table);
        }
      }
    }
    const [changed, wasStraight] = [[...this.unsteady], !this.hasTurned && !this.isOpenEnded];
    this.hasTurned ||= tokens.some(isTurn);
    for (const write of writes) await this.write(write, through);
    const numbered = writes.flatMap((write) => (this.numbering.has(write) ? (write.rowsAt ?? []) : []));
    for (const ordering of orderingsOf(tokens, numbered, "PostgreSQL")) {
      const start = ordering.select?.tokens[0]!.at ?? Infinity;
      const isStraight = through === DO_BLOCK && wasStraight && !tokens.some((each) => each.at < start && isTurn(each));
      const runsFirst =
        through === undefined || (isStraight && !namesIn(ordering).some((name) => changed.includes(name)));
      await this.doubt(ordering, through, runsFirst);
    }
  }

  private async doubt(ordering: Ordering, through: string | undefined, runsFirst: boolean): Promise<void> {
    const sources = sourcesOf(ordering.select);
    for (const source of sources) if (source.table) source.shape = await this.shapeOf(source.table);
    if (hasNoTie(ordering, sources)) return;
    const queries = tieQueries(ordering, sources, this.sql, "PostgreSQL");
    this.orderings.push({ ordering, through, runsFirst, queries });
  }

  /** A name stands for the tables of every schema, so a key counts only if all have it. */
  private async shapeOf(name: Name): Promise<Shape | undefined> {
    const tables = await this.catalogue.relations(name);
    const columns = tables.flatMap((table) => table.columns);
    const keys = tables.map((table) => table.keys.map(({ columns }) => columns.join("\0").toLowerCase()));
    return (
      keys[0] && {
        columns: columns.map(({ name }) => name),
        hidden: ["ctid", "tableoid"],
        nullable: columns.flatMap(({ name, isNullable }) => (isNullable ? name : [])),
        keys: keys[0].filter((key) => keys.every((each) => each.includes(key))).map((key) => key.split("\0")),
      }
    );
  }

  private async call(called: Name, through: string | undefined): Promise<void> {
    for (const { schema, name, code, volatile, returnsFirstRow } of await this.catalogue.routines(called)) {
      if (code !== null) {
        this.runsCode = true;
        await this.code(code, `the function ${name}()`, returnsFirstRow);
      } else if (
        (volatile && !HARMLESS_ROUTINES.test(name)) ||
        (schema === "pg_catalog" && LOCAL_ROUTINES.test(name))
      ) {
        this.local ??= [`${name}()`, through];
        // What a routine in another language stores is out of sight.
        if (schema !== "pg_catalog") this.stores = true;
      } else if (/^(setval|set_config|lo_put|lowrite)$/.test(name)) this.stores = this.runsCode = true;
      else if (name === "nextval") this.draws++;
      else if (/^(curr|last)val$/.test(name)) this.readsSequenceState = true;
      else if (/^to_(char|number|date|timestamp)$/.test(name)) this.usesLocale = true;
    }
  }

  private async defaults(table: Relation, write: Write, through: string | undefined): Promise<void> {
    const { action, columns, width, defaulted = [] } = write;
    const isUnsure = action === "insert" && !columns && width === undefined;
    if (isUnsure && through === undefined) {
      if (table.columns.every(({ fallback }) => fallback === null)) return;
      for (const expression of await this.probes.planned()) {
        if (expression.startsWith("nextval(")) this.numbering.add(write);
        await this.code(expression, `a default of ${table.name}`);
      }
      return;
    }
    for (const [place, { name, fallback }] of table.columns.entries()) {
      const isGiven = action !== "insert" || (columns ? columns.includes(name) : place < (width ?? 0));
      if (fallback === null || (isGiven && !defaulted.includes(name) && !defaulted.includes(place))) continue;
      if (fallback.startsWith("nextval(")) this.numbering.add(write);
      else await this.code(fallback, `the default of ${table.name}.${name}`);
    }
  }

  private async consequences(table: Relation, write: Write): Promise<void> {
    const { action, columns, width, defaulted } = write;
    const changes = (some: string[]): boolean =>
      action !== "update" || !columns || some.length === 0 || some.some((name) => columns.includes(name));
    const triggers = table.triggers.filter(
      (trigger) => trigger.type & TRIGGER_BITS[action] && changes(trigger.columns),
    );
    for (const { name, type, when, schema, routine } of triggers) {
      const { draws } = this;
      if (when) await this.code(when, `the trigger ${name}`);
      await this.call({ schema, name: routine }, `the trigger ${name}`);
      if (type & ROW_BIT && this.draws > draws) this.numbering.add(write);
    }
    for (const rule of table.rules) if (rule.action === action) await this.code(rule.code, `a rule of ${table.name}`);
    const further: Write[] = [];
    for (const child of table.children) {
      if (action === "truncate") further.push({ table: child, action });
      const how = action === "update" || action === "delete" ? child[action] : "";
      if (!/[cnd]/.test(how) || !changes(child.parents)) continue;
      const isDelete = action === "delete" && how === "c";
      further.push({
        table: child,
        action: isDelete ? "delete" : "update",
        columns: child.columns,
        defaulted: how === "d" ? child.columns : [],
      });
    }
    if (table.kind === "v" && !triggers.some(({ type }) => type & INSTEAD_BIT)) {
      const given = columns ?? table.columns.slice(0, width).map(({ name }) => name);
      const named = defaulted?.map((column) => (typeof column === "number" ? given[column]! : column));
      for (const part of table.parts)
        further.push({ table: part, action, columns: action === "insert" ? given : undefined, defaulted: named });
    } else if (table.kind === "p" || (table.kind === "r" && action !== "insert")) {
      for (const part of table.parts)
        further.push({ table: part, action, columns: action === "update" ? columns : undefined, width: Infinity });
    }
    for (const next of further) if (this.isNew(JSON.stringify(next))) await this.write(next, table.name);
  }
}

/** In stored code, where no trial can tell whether the text is read as a time. */
function isClockText(tokens: Token[], at: number): boolean {
  const text = tokens[at]!.value.trim();
  if (CLOCK_WORD.exec(text)?.[0] !== text.replace(/[\s\d:]+$/, "")) return false;
  const near = tokens.slice(Math.max(0, at - 4), at + 6);
  return (
    near.some((token) => is(token, "date", "time", "timetz", "timestamp", "timestamptz")) ||
    (/^now$/i.test(text) && !is(tokens[at + 1], "::"))
  );
}

import { constants as c, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { readsStaleTable } from "../capture/versions.js";
import { dependsOnPlace, ENDS_TRANSACTION, Rejected, TOUCHES_WILCO, type Incoming } from "../database.js";
import { headingOf, type Heading } from "../heading.js";
import { tiedReason } from "../order/ties.js";
import { quoted } from "../rows.js";
import { ACTION, hasBrokenKeys, KEY_FAILED, KeysByTriggers } from "./foreign-keys.js";
import { NUMBERED, type Numbering } from "./numbering.js";
import { objection, OURS } from "./guard.js";
import { changesRows, statementsOf, storesRows, type Statement } from "./script.js";
import { countsOwnChanges, storedCode } from "./stored-code.js";
import { Ties } from "./ties.js";

/** Whether a transaction enforces foreign keys. `both` is off, for a record that writes both with and without them. */
export type Keys = "on" | "off" | "both";

const WRITES = new Set([c.SQLITE_INSERT, c.SQLITE_UPDATE, c.SQLITE_DELETE]);
/** A transaction can switch these. They are off between records. */
const SWITCHES = ["recursive_triggers", "case_sensitive_like", "legacy_alter_table"];
const LONE_PRAGMA = "A pragma lasts for its own record. Put it before the statements that it is for, in one record.";
const KEYS_AND_TRIGGERS =
  "This record writes both with and without foreign keys, and then fires both a key's action and a trigger. Split it at its PRAGMA foreign_keys.";

const EARLY_CHANGES = "changes() before the record has changed a row";

const isOn = (value: string): boolean => /^(on|yes|true|0*[1-9]\d*)$/i.test(value);

export const startsWithKeys = (heading: Heading | undefined, unsaid: boolean): boolean =>
  heading ? heading.set.foreign_keys === "on" : unsaid;

/** Runs one record as its sender's session would, and leaves nothing in the session for the next. */
export class RecordRun {
  /** Why the authorizer or a function has stopped the statement. */
  objection: string | undefined;
  /** The record needs another kind of transaction. */
  needs: Keys | undefined;
  private readonly heading: Heading | undefined;
  private readonly atStart: Set<string>;
  /** The pragmas that are on. */
  private readonly on: Set<string>;
  /** Set while SQLite works on the record's own SQL. */
  private statement: Statement | undefined;
  private readonly triggers = new Set<string>();
  /** The triggers and views that the statement reaches, and whether each calls changes() before the record has changed a row. */
  private readonly reached = new Map<string, boolean>();
  /** The tables that the statement writes to, in lower case. */
  private readonly written = new Set<string>();
  private readonly judged = new Set<string>();
  private readonly ties: Ties;
  private byTriggers: KeysByTriggers | undefined;
  private readonly has = { begun: false, written: false, changedRows: false, other: false, switched: false };

  constructor(
    private readonly db: DatabaseSyncInstance,
    private readonly record: Incoming,
    private readonly keys: Keys,
    keysIfUnsaid: boolean,
    private readonly numbering: Numbering,
  ) {
    this.ties = new Ties(db, record.statement);
    this.heading = headingOf(record.statement);
    this.atStart = new Set(SWITCHES.filter((name) => this.heading?.set[name] === "on"));
    if (startsWithKeys(this.heading, keysIfUnsaid)) this.atStart.add("foreign_keys");
    this.on = new Set(this.atStart);
  }

  run(): void {
    const { has, on, atStart } = this;
    try {
      for (const name of SWITCHES) if (on.has(name)) this.switch(name, true);
      this.numbering.start(this.heading?.keys);
      for (const statement of statementsOf(this.record.statement)) this.step(statement);
      if (has.begun) throw new Rejected(ENDS_TRANSACTION);
      if (!has.changedRows && !has.other && [...on, ...atStart].some((name) => on.has(name) !== atStart.has(name)))
        throw new Rejected(LONE_PRAGMA);
      this.checkKeys();
      this.numbering.check();
      if (has.other) this.dropTemporary();
    } finally {
      if (has.switched) for (const name of SWITCHES) this.switch(name, false);
    }
  }

  /** SQLite's authorizer describes each step before it is taken. */
  authorize(action: number, first: string | null, second: string | null, trigger: string | null): number {
    if (!this.statement) return c.SQLITE_OK;
    const { has } = this;
    // A record is all or nothing anyway, so a script's own BEGIN and COMMIT can be left out.
    if (action === c.SQLITE_TRANSACTION && first === (has.begun ? "COMMIT" : "BEGIN")) {
      has.begun = !has.begun;
      return c.SQLITE_IGNORE;
    }
    if (action === c.SQLITE_PRAGMA && second !== null) this.notePragma(first!.toLowerCase(), isOn(second));
    const isEarly = action === c.SQLITE_FUNCTION && second === "changes" && !has.changedRows;
    if (trigger !== null) this.reached.set(trigger, isEarly || this.reached.get(trigger) === true);
    else if (isEarly) this.differs(EARLY_CHANGES);
    if (trigger !== null && action !== c.SQLITE_READ) this.triggers.add(trigger);
    this.objection ??= objection(action, first, second);
    if (action === c.SQLITE_READ) this.noteRead(first!);
    if (WRITES.has(action)) this.written.add(first!.toLowerCase());
    if (action === c.SQLITE_ALTER_TABLE || (WRITES.has(action) && !/^sqlite_/.test(first!))) this.noteWrite();
    return this.objection ? c.SQLITE_DENY : c.SQLITE_OK;
  }

  /** A bare query stores nothing, so it may use what it likes. */
  differs(cause: string): void {
    if (this.statement && !/^(select|values)$/.test(this.statement.verb))
      this.objection ??= dependsOnPlace(cause, "it, or a default, view or trigger that it reaches,");
  }

  private step(statement: Statement): void {
    const { has } = this;
    const { verb, sql } = statement;
    if (verb === "") return this.guarded(statement, () => this.db.exec(sql));
    const isControl = /^(pragma|begin|commit|end)$/.test(verb);
    const mayChangeSchema = !isControl && !changesRows(statement);
    if (!changesRows(statement)) this.byTriggers?.dropTriggers();
    if (mayChangeSchema) this.numbering.forget();
    if (this.keys === "both" && this.on.has("foreign_keys") && !isControl) this.enforceKeys(statement);
    this.reached.clear();
    this.written.clear();
    const tied = storesRows(statement) ? this.ties.find(sql) : undefined;
    this.guarded(statement, () => this.db.exec(sql));
    if (mayChangeSchema || [...this.written].some((table) => this.ties.reliedOn.has(table))) this.judged.clear();
    // Only now, so that an error in the statement is named first.
    if (tied) throw new Rejected(tiedReason(tied));
    if (storesRows(statement)) this.judgeStoredCode();
    if (this.byTriggers) this.switch("recursive_triggers", this.on.has("recursive_triggers"));
    if (changesRows(statement)) has.changedRows = true;
    if (mayChangeSchema) this.numbering.watch();
    has.other ||= mayChangeSchema;
    if (/^(commit|end)$/.test(verb) || (this.byTriggers && !this.on.has("foreign_keys"))) this.checkKeys();
  }

  /** No function's call shows these faults. The authorizer may not run a query, so they are looked for afterwards. */
  private judgeStoredCode(): void {
    for (const [name, isEarly] of this.reached) {
      if (this.judged.has(name) || OURS.test(name) || name.startsWith(NUMBERED) || name.startsWith(ACTION)) continue;
      this.judged.add(name);
      const code = storedCode(this.db, name);
      const unsteady = [...this.written, ...[...this.reached.keys()].map((each) => each.toLowerCase())];
      const tied = this.ties.find(code.join(";"), new Set(unsteady));
      if (tied) throw new Rejected(tiedReason(tied, name));
      if (isEarly && !code.some(countsOwnChanges)) throw new Rejected(dependsOnPlace(EARLY_CHANGES, name));
    }
  }

  private guarded(statement: Statement, work: () => unknown): void {
    this.statement = statement;
    try {
      work();
    } finally {
      this.statement = undefined;
    }
    if (this.objection) throw new Rejected(this.objection);
  }

  private notePragma(name: string, value: boolean): void {
    if (SWITCHES.includes(name)) this.has.switched = true;
    // The sender ignored this pragma inside its transaction. Release 0.3.0 did not, and its records have no heading.
    else if (name !== "foreign_keys" || (this.has.begun && this.heading)) return;
    if (value) this.on.add(name);
    else this.on.delete(name);
  }

  private noteRead(table: string): void {
    const stale = this.record.staleTables?.find((name) => name.toLowerCase() === table.toLowerCase());
    if (stale !== undefined && storesRows(this.statement!)) this.objection ??= readsStaleTable(stale);
  }

  private noteWrite(): void {
    const wanted = this.on.has("foreign_keys") ? "on" : "off";
    if (this.keys === wanted || this.keys === "both") return void (this.has.written = true);
    this.needs ??= this.has.written ? "both" : wanted;
    this.objection ??= "The record needs a transaction of its own.";
  }

  private switch(name: string, value: boolean): void {
    this.has.switched = true;
    this.db.exec(`PRAGMA ${name} = ${value}`);
  }

  /** A cascade down a tree, or from a REPLACE, needs recursive triggers, which must not change what the schema's own do. */
  private enforceKeys(statement: Statement): void {
    this.byTriggers ??= new KeysByTriggers(this.db);
    if (!changesRows(statement)) return;
    this.byTriggers.addTriggers();
    if (this.on.has("recursive_triggers")) return;
    this.switch("recursive_triggers", true);
    this.triggers.clear();
    this.guarded(statement, () => this.db.prepare(statement.sql));
    const fired = [...this.triggers].filter((name) => !name.startsWith(NUMBERED));
    if (fired.every((name) => name.startsWith(ACTION))) return;
    if (fired.some((name) => name.startsWith(ACTION))) throw new Rejected(KEYS_AND_TRIGGERS);
    this.switch("recursive_triggers", false);
  }

  /** A deferred key is due at the record's end, and not at that of whatever arrived with it. */
  private checkKeys(): void {
    this.byTriggers?.dropTriggers();
    if (this.keys === "on" ? hasBrokenKeys(this.db) : this.byTriggers?.leftOrphans()) throw new Rejected(KEY_FAILED);
    this.byTriggers = undefined;
  }

  private dropTemporary(): void {
    this.numbering.forget();
    const sql =
      "SELECT type, name FROM sqlite_temp_schema WHERE type <> 'index' AND name NOT IN ('wilco_no_row', 'sqlite_sequence') AND name NOT GLOB 'sqlite_stat*' ORDER BY type = 'table', rowid";
    const objects = this.db.prepare(sql).all() as { type: string; name: string }[];
    if (objects.some(({ name }) => OURS.test(name))) throw new Rejected(TOUCHES_WILCO);
    if (objects.length === 0) return;
    const drops = objects.map(({ type, name }) => `DROP ${type} IF EXISTS temp.${quoted(name)};`);
    this.db.exec(`PRAGMA defer_foreign_keys = on; ${drops.join("")} PRAGMA defer_foreign_keys = off`);
  }
}

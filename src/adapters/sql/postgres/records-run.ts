import { dependsOnPlace, ENDS_TRANSACTION, Rejected } from "../database.js";
import { headingOf, type Heading } from "../heading.js";
import { isVouchedFor, tiedReason } from "../order/ties.js";
import { quoted } from "../rows.js";
import { is, statementsOf, type Statement } from "../text/tokens.js";
import type { Action } from "../text/writes.js";
import { Catalogue } from "./catalogue.js";
import { clockWordIn, STORED_CLOCK_WORD, withClockWordsSpoilt } from "./clock-words.js";
import { fitted } from "./dump.js";
import { enlistSequences, type Settle } from "./sequences.js";
import { USUAL_SETTINGS } from "./settings.js";
import type { StatementQueue } from "./statement-queue.js";
import { Survey } from "./survey.js";

interface Script {
  heading: Heading | undefined;
  statements: Statement[];
}

/** What ends each record's deferred checks, and gives every constraint its own timing again. */
const CHECK_CONSTRAINTS = `
  SELECT 'SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED' || coalesce('; SET CONSTRAINTS ' ||
    string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ') FILTER (WHERE NOT condeferred) || ' IMMEDIATE', '') AS sql
  FROM pg_constraint WHERE condeferrable AND left(conname, 6) <> 'wilco_' AND has_schema_privilege(connamespace, 'USAGE') HAVING count(*) > 0`;
const ROWS_WRITTEN = `
  SELECT schemaname AS schema, relname AS name, n_tup_ins AS insert, n_tup_upd AS update, n_tup_del AS delete
  FROM pg_stat_xact_user_tables WHERE n_tup_ins + n_tup_upd + n_tup_del > 0`;
const SETTINGS_HERE = `SELECT ${Object.keys(USUAL_SETTINGS)
  .map((name) => `current_setting('${name}') AS "${name}"`)
  .join()}`;

type Written = { schema: string; name: string } & Record<Action, number>;

const onlyRows = ({ tokens }: Statement): boolean =>
  is(tokens[0], "insert", "update", "delete", "merge", "with", "select", "copy");
const setsSequence = ({ tokens }: Statement): boolean =>
  is(tokens[0], "select") && is(tokens[1], "pg_catalog") && is(tokens[3], "setval");
const literal = (text: string): string => `E'${text.replace(/['\\]/g, "$&$&")}'`;
const setting = (name: string, value: string): string => `set_config('${name}', ${literal(value)}, true)`;

/** Runs a batch's records, each as its sender's session would, and each as if it had come alone. */
export class RecordsRun {
  private readonly catalogue: Catalogue;
  private readonly scripts: Script[] = [];
  private readonly locales = new Map<string, boolean>();
  private settle!: Settle;
  private here!: Record<string, string>;
  /** The heading's settings that are in force, unless code may have changed the session since. */
  private inForce: string | undefined = "";
  private missingLocale: string | undefined;

  constructor(
    private readonly session: StatementQueue,
    private readonly texts: string[],
  ) {
    this.catalogue = new Catalogue(session.query);
  }

  /** Returns the step to take before the commit. */
  async run(): Promise<Settle> {
    const { session, scripts } = this;
    for (const [index, text] of this.texts.entries()) {
      const heading = headingOf(text);
      const statements = fitted([...statementsOf(text, heading?.set.standard_conforming_strings === "off")]);
      if (!statements.every(onlyRows)) this.needsOwnTransaction(index);
      scripts.push({ heading, statements });
    }
    this.settle = await this.enlist(scripts.flatMap(({ statements }) => statements));
    [this.here] = (await session.query(SETTINGS_HERE)) as [Record<string, string>];
    const checkConstraints = await this.checkConstraintsSql();
    for (const [index, script] of scripts.entries()) {
      session.record = index;
      await this.useSettings(script.heading);
      await this.runScript(script);
      if (checkConstraints && index < scripts.length - 1) session.add(checkConstraints);
    }
    await session.flush();
    return this.settle;
  }

  /** A transaction remembers more than can be reset, such as a new enum value. A failure past the first record splits the batch. */
  private needsOwnTransaction(index: number): void {
    if (this.texts.length > 1) throw new Rejected("The record needs a transaction of its own.", index || 1);
  }

  private enlist(statements: Statement[]): Promise<Settle> {
    return enlistSequences(
      this.session.query,
      statements.map(({ sql }) => sql),
    );
  }

  private async checkConstraintsSql(): Promise<string | undefined> {
    return (await this.session.query<{ sql: string }>(CHECK_CONSTRAINTS))[0]?.sql;
  }

  private reject(reason: string): never {
    throw new Rejected(reason, this.session.record);
  }

  private async useSettings(heading: Heading | undefined): Promise<void> {
    const wanted = heading ? JSON.stringify(heading.set) : "";
    if (wanted === this.inForce) return;
    [this.inForce, this.missingLocale] = [wanted, undefined];
    this.session.add("RESET ROLE; RESET ALL; DISCARD TEMP");
    if (!heading) return;
    const calls: string[] = [];
    for (const [name, usual] of Object.entries(USUAL_SETTINGS)) {
      const value = heading.set[name] ?? usual;
      if (value === this.here[name]) continue;
      if (name.startsWith("lc_") && !(await this.hasLocale(name, value))) this.missingLocale = `${name} is ${value}`;
      else calls.push(setting(name, value));
    }
    if (calls.length > 0) this.session.add(`SELECT ${calls.join()}`);
  }

  private async hasLocale(name: string, locale: string): Promise<boolean> {
    if (!this.locales.has(locale))
      this.locales.set(
        locale,
        (await this.trial(() => this.session.query(`SELECT ${setting(name, locale)}`))) === undefined,
      );
    return this.locales.get(locale)!;
  }

  /** Undoes the work, and gives its error if it had one. */
  private async trial(work: () => Promise<unknown>): Promise<string | undefined> {
    await this.session.query("SAVEPOINT trial");
    const reason = await work().then(
      () => undefined,
      (error: unknown) => (error instanceof Rejected ? error.message : Promise.reject(error as Error)),
    );
    await this.session.query("ROLLBACK TO trial; RELEASE trial");
    return reason;
  }

  private async runScript({ heading, statements }: Script): Promise<void> {
    // A dump sets its sequences itself, past any numbers that the sender has skipped.
    const keys = statements.some(setsSequence) ? undefined : heading?.keys;
    const checkKeys = (isAfter: boolean): void =>
      keys &&
      this.session.add(`SELECT ${this.session.schema}.wilco_check_keys(${literal(JSON.stringify(keys))}, ${isAfter})`);
    checkKeys(false);
    let hasBegun = false;
    for (const statement of statements) {
      const { tokens } = statement;
      // A record is all or nothing anyway, so a script's own BEGIN and COMMIT can be left out.
      if (
        hasBegun
          ? is(tokens[0], "commit", "end") && tokens.length <= 2 && !is(tokens[1], "prepared")
          : is(tokens[0], "begin", "start")
      ) {
        const check = hasBegun && (await this.checkConstraintsSql());
        if (check) this.session.add(check);
        hasBegun = !hasBegun;
      } else await this.step(statement);
    }
    if (hasBegun) this.reject(ENDS_TRANSACTION);
    checkKeys(true);
  }

  private async step(statement: Statement): Promise<void> {
    const { query } = this.session;
    let survey = await this.survey(statement);
    this.judge(survey);
    await this.tryClockWords(statement, survey);
    const tied = await this.findTie(survey);
    const before = survey.isOpenEnded ? await query<Written>(ROWS_WRITTEN) : undefined;
    await this.send(statement);
    // Only once it has run, so that an error in the statement is named first.
    if (tied) await this.session.flush().then(() => this.reject(tied));
    if (survey.runsCode || survey.isOpenEnded) this.inForce = undefined;
    if (before || !onlyRows(statement)) this.catalogue.forget();
    if (!before) return;
    // The server's counts show which tables the code has really written to.
    survey = await this.survey(statement, true);
    for (const table of await query<Written>(ROWS_WRITTEN)) {
      if (survey.written.has(`${table.schema}.${table.name}`)) continue;
      const was = before.find(({ schema, name }) => schema === table.schema && name === table.name);
      for (const action of ["insert", "update", "delete"] as const)
        if (table[action] > (was?.[action] ?? 0))
          await survey.write(
            { table, action, columns: action === "insert" ? [...survey.words] : undefined },
            "SQL that it builds",
          );
    }
    this.judge(survey);
    const reached = await this.findTie(survey, true);
    if (reached) this.reject(reached);
  }

  /** Gives the reason, if the order of rows may decide what the statement stores. */
  private async findTie({ stores, orderings }: Survey, hasRun = false): Promise<string | undefined> {
    for (const { ordering, through, runsFirst, queries } of stores ? orderings : []) {
      if (isVouchedFor(ordering, this.texts[this.session.record]!) || (hasRun && runsFirst)) continue;
      if (await this.findsTie(queries)) return tiedReason(ordering, through);
    }
    return undefined;
  }

  private async findsTie([sql, ...others]: string[]): Promise<boolean> {
    let isTied = true;
    if (sql === undefined) return isTied;
    const error = await this.trial(async () => {
      // A rollback would not give back a number that the query drew.
      await this.session.query("SET LOCAL transaction_read_only = on");
      isTied = (await this.session.query(sql)).length > 0;
    });
    return error === undefined ? isTied : this.findsTie(others);
  }

  private async survey(statement: Statement, hasRun = false): Promise<Survey> {
    const { query } = this.session;
    const survey = new Survey(this.catalogue, {
      hasRows: async ({ sql }) => (await query(`SELECT FROM ${sql} LIMIT 1`)).length > 0,
      hasClockWord: async ({ sql }, column) =>
        (await query(`SELECT FROM ${sql} WHERE ${quoted(column)}::text ~* $1 LIMIT 1`, [STORED_CLOCK_WORD])).length > 0,
      planned: async () => (hasRun ? [] : outputsOf(await query(`EXPLAIN (VERBOSE, FORMAT JSON) ${statement.sql}`))),
    });
    await survey.statement(statement);
    return survey;
  }

  private judge({ local, stores, usesLocale, readsSequenceState, isOpenEnded }: Survey): void {
    if (readsSequenceState || isOpenEnded) this.needsOwnTransaction(this.session.record);
    if (local && stores) this.reject(dependsOnPlace(...local));
    if (usesLocale && this.missingLocale)
      this.reject(
        `The sender's ${this.missingLocale}, which this server lacks. Install that locale here, or use wilco sql capture.`,
      );
  }

  private async tryClockWords(statement: Statement, { stores }: Survey): Promise<void> {
    const spoilt = (stores || !onlyRows(statement)) && withClockWordsSpoilt(statement);
    if (!spoilt) return;
    await this.settle(this.session.query);
    const error = await this.trial(async () => {
      await this.enlist([statement]);
      await this.send(spoilt);
      // A rollback does not undo PREPARE.
      if (is(statement.tokens[0], "prepare")) this.session.add(`DEALLOCATE ${quoted(statement.tokens[1]!.value)}`);
      await this.session.flush();
    });
    const word = clockWordIn(error ?? "");
    if (word) this.reject(dependsOnPlace(`'${word}' as a time`));
  }

  private async send({ sql, rows }: Statement): Promise<void> {
    if (rows === undefined) this.session.add(sql);
    else await this.session.copy(sql, rows);
  }
}

function outputsOf(plan: unknown): string[] {
  if (typeof plan !== "object" || plan === null) return [];
  return Object.entries(plan).flatMap(([key, value]) => (key === "Output" ? (value as string[]) : outputsOf(value)));
}

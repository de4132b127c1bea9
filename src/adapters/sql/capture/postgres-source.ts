import { literal } from "../rows.js";
import type { Capture } from "./captures.js";
import { NOTE_MARK, subjectOf, type Note } from "./notes.js";
import { cellsOf, TEXT_SETTINGS, useTextSettings } from "./postgres-cells.js";
import { postgresParts } from "./postgres-definition.js";
import { APPLYING } from "./postgres-quiet.js";
import { PostgresTables } from "./postgres-tables.js";
import type { Source } from "./source.js";
import { keyColumns, namesOf, type Table } from "./table.js";
import type { Part } from "./writer.js";

/** Well under the server's usual deadlock_timeout, so that the adapter gives way before the application is aborted. */
const LOCK_WAIT_MS = 500;

const functionOf = ({ id }: Capture): string => `wilco_capture_${id}`;

const columnsOf = (oid: string): string => `(
  SELECT pg_catalog.string_agg(attname || ' ' || atttypid, ' ' ORDER BY attnum) FROM pg_catalog.pg_attribute WHERE attrelid = ${oid} AND attnum > 0)`;

const OBJECTION = `
  SELECT CASE
    WHEN NOT pg_has_role(relowner, 'USAGE') THEN 'this role does not own it.'
    WHEN current_setting('is_superuser')::boolean
      AND (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'wilco_state'::regclass) <> current_user
      THEN 'the adapter could not use what a superuser makes. Give --db the role that wilco sql runs as.'
    WHEN relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) THEN 'other tables hold its rows. Capture those.'
    WHEN row_security_active(c.oid) THEN 'row security hides its rows from this role.'
  END AS objection FROM pg_class c WHERE oid = to_regclass($1)`;

/** A row of the catalog gets a new xmin with each change, so this also shows a change that was undone. It takes no lock. */
const SIGNATURE = `
  SELECT md5(coalesce(string_agg(part, ' ' ORDER BY part), '')) AS signature FROM (
    SELECT 'a' || attnum || ':' || xmin AS part FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0
    UNION ALL SELECT 'c' || oid FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype <> 'f'
    UNION ALL SELECT 'i' || indkey::text FROM pg_index WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid
    UNION ALL SELECT 'h' || inhrelid FROM pg_inherits WHERE inhparent = to_regclass($1)
    UNION ALL SELECT 't' || oid || ':' || xmin FROM pg_trigger WHERE tgrelid = to_regclass($1) AND starts_with(tgname, $2)
  ) parts`;

const UNIQUE_SQL = `
  SELECT coalesce(string_agg(CASE WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid AND attgenerated <> '')
    THEN $2 ELSE pg_get_indexdef(indexrelid) END, ' '), '') AS sql
  FROM pg_index WHERE indrelid = to_regclass($1) AND (indisunique OR indisexclusion) AND NOT indisprimary`;

export class PostgresSource extends PostgresTables implements Source {
  readonly dialect = "PostgreSQL";
  readonly cellsOf = cellsOf;
  /** No trigger can skip another here, and leave the row written. */
  readonly mayHaveMissed = (): boolean => false;
  readonly takeMissed = (): Promise<never[]> => Promise.resolve([]);

  async hasCaptures(): Promise<boolean> {
    return (await this.query("SELECT WHERE to_regclass('wilco_captures') IS NOT NULL")).length > 0;
  }

  async lock(names: string[]): Promise<void> {
    await this.query("SELECT pg_advisory_xact_lock(hashtext('wilco_captures'))");
    if (names.length > 0)
      await this.query(`SET LOCAL lock_timeout = ${LOCK_WAIT_MS}; LOCK ${names.join()} IN SHARE ROW EXCLUSIVE MODE`);
  }

  async objection({ name }: Table): Promise<string | undefined> {
    return (await this.query<{ objection: string | null }>(OBJECTION, [name]))[0]?.objection ?? undefined;
  }

  async parts({ name }: Table): Promise<Part[]> {
    await this.query(useTextSettings("transaction"));
    return postgresParts(this.query, name);
  }

  async parents({ name }: Table): Promise<string[]> {
    const sql =
      "SELECT confrelid::regclass::text AS name FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype = 'f'";
    return (await this.query<{ name: string }>(sql, [name])).map((row) => row.name);
  }

  async uniqueSql({ name, columns }: Table): Promise<string> {
    return (await this.query<{ sql: string }>(UNIQUE_SQL, [name, namesOf(columns)]))[0]!.sql;
  }

  /** The function runs with this role's rights, so the application needs none on the outbox. */
  async addTriggers(capture: Capture): Promise<void> {
    const { id, table, recipient } = capture;
    await this.query(useTextSettings("transaction"));
    const [{ stamp, path }] = (await this.query(
      `SELECT nspname || '.' || relname || ${columnsOf("c.oid")} AS stamp,
        (SELECT string_agg(quote_ident(name), ', ') FROM unnest(current_schemas(false)) name) AS path
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)`,
      [table.name],
    )) as [{ stamp: string; path: string }];
    const key = (row: string): string => `ROW(${namesOf(keyColumns(table), `${row}.`)})`;
    const cells = (row: string): string => `ROW(${namesOf(table.columns, `${row}.`)})::text`;
    const now = (row: string): string =>
      `(SELECT ${cells("t")} FROM ${table.name} t WHERE ${key("t")} = ${key(row)} LIMIT 1)`;
    const note = (kind: Note[1], ...values: string[]): string => `
      INSERT INTO wilco_outbox (wilco_settings, recipient, subject, statement) VALUES (NULL, ${literal(recipient)}, ${literal(subjectOf([table.name]))},
        '${NOTE_MARK.slice(0, -1)}' || json_build_array(${[id, literal(kind), ...values].join()})::text);`;
    // After a change of schema the rest would fail, and the application's statement with it.
    const body = `
      BEGIN
        IF current_setting('${APPLYING}', true) = 'on' THEN NULL;
        ELSIF TG_TABLE_SCHEMA || '.' || TG_TABLE_NAME || ${columnsOf("TG_RELID")} <> ${literal(stamp)} THEN ${note("stale")}
        ELSIF TG_OP = 'TRUNCATE' THEN ${note("truncate")}
        ELSIF TG_OP = 'UPDATE' AND ${key("OLD")}::text = ${key("NEW")}::text THEN ${note("update", cells("OLD"), now("OLD"))}
        ELSE
          IF TG_OP <> 'INSERT' THEN ${note("delete", cells("OLD"), now("OLD"))} END IF;
          IF TG_OP <> 'DELETE' THEN ${note("insert", `${key("NEW")}::text`, now("NEW"))} END IF;
        END IF;
        RETURN NULL;
      END`;
    const name = functionOf(capture);
    await this.query(`
      CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = ${path}, pg_temp
        ${TEXT_SETTINGS.map(([setting, value]) => `SET ${setting} = '${value}'`).join(" ")} AS ${literal(body)};
      REVOKE EXECUTE ON FUNCTION ${name} FROM PUBLIC;
      CREATE TRIGGER ${name}_row AFTER INSERT OR UPDATE OR DELETE ON ${table.name} FOR EACH ROW EXECUTE FUNCTION ${name}();
      CREATE TRIGGER ${name}_all AFTER TRUNCATE ON ${table.name} EXECUTE FUNCTION ${name}();
      ALTER TABLE ${table.name} ENABLE ALWAYS TRIGGER ${name}_row, ENABLE ALWAYS TRIGGER ${name}_all`);
    // A session in the replica role would otherwise add notes that never become records.
    const usual =
      "SELECT FROM pg_trigger WHERE tgrelid = 'wilco_outbox'::regclass AND tgname = 'wilco_enqueue' AND tgenabled = 'O'";
    if ((await this.query(usual)).length > 0)
      await this.query("ALTER TABLE wilco_outbox ENABLE ALWAYS TRIGGER wilco_enqueue");
  }

  async dropTriggers(capture: Capture): Promise<void> {
    await this.query(
      `SET LOCAL lock_timeout = ${LOCK_WAIT_MS}; DROP FUNCTION IF EXISTS ${functionOf(capture)} CASCADE`,
    );
  }

  async signature(capture: Capture): Promise<string> {
    const values = [capture.table.name, `${functionOf(capture)}_`];
    return (await this.query<{ signature: string }>(SIGNATURE, values))[0]!.signature;
  }
}

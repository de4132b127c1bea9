import type { Query } from "../database.js";
import type { Action, Name } from "../text/writes.js";

export interface Routine {
  schema: string;
  name: string;
  /** Its arguments, its result as a variable named return, and its body, if it is written in SQL or PL/pgSQL. */
  code: string | null;
  volatile: boolean;
  returnsFirstRow: boolean;
}

export interface Relation {
  schema: string;
  name: string;
  /** Its name as SQL. */
  sql: string;
  kind: string;
  query: string | null;
  columns: {
    name: string;
    fallback: string | null;
    money: boolean;
    holdsText: boolean;
    isTime: boolean;
    isObject: boolean;
    isNullable: boolean;
  }[];
  /** Each unique key. */
  keys: { columns: string[] }[];
  triggers: { name: string; type: number; columns: string[]; when: string | null; schema: string; routine: string }[];
  rules: { action: Action; code: string }[];
  /** The tables whose foreign keys act on a change here. */
  children: { schema: string; name: string; columns: string[]; parents: string[]; update: string; delete: string }[];
  /** Its partitions and heirs, or what a view reads. */
  parts: { schema: string; name: string }[];
}

const list = (select: string): string => `(SELECT coalesce(json_agg(item), '[]') FROM (${select}) item)`;
const columnNames = (table: string, numbers: string): string =>
  `ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = ${table} AND attnum = ANY (${numbers}))`;
const schemaOf = (oid: string): string => `(SELECT nspname FROM pg_namespace WHERE oid = ${oid}) AS schema`;

const ROUTINES = `
  SELECT ${schemaOf("pronamespace")}, proname AS name, provolatile = 'v' AS volatile,
    lanname = 'sql' AND NOT proretset AND prorettype <> 'void'::regtype AS "returnsFirstRow",
    CASE WHEN lanname IN ('sql', 'plpgsql') AND pronamespace <> 'pg_catalog'::regnamespace
      THEN concat(pg_get_function_arguments(p.oid), '; "return" ', prorettype::regtype, ';', CASE WHEN prosrc = ''
        THEN regexp_replace(substring(pg_get_functiondef(p.oid) FROM '(?:BEGIN ATOMIC|RETURN ).*'), '^BEGIN ATOMIC', '') ELSE prosrc END)
    END AS code
  FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE proname = $1::name`;

const RELATIONS = `
  SELECT ${schemaOf("relnamespace")}, relname AS name, format('%s.%I', relnamespace::regnamespace, relname) AS sql, relkind AS kind,
    CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid, true) END AS query,
    ${list(`SELECT attname AS name, atttypid = 'money'::regtype AS money, typcategory IN ('S', 'E', 'A', 'C') OR typname IN ('json', 'jsonb') AS "holdsText",
        NOT attnotnull AS "isNullable", typcategory = 'D' AS "isTime", typname LIKE 'reg%' AND typnamespace = 'pg_catalog'::regnamespace AS "isObject",
        CASE WHEN attidentity <> '' THEN 'nextval()' ELSE coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)) END AS fallback
      FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum`)} AS columns,
    ${list(`SELECT ${columnNames("c.oid", "indkey")} AS columns FROM pg_index
      WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
        AND (relkind = 'p' OR NOT relhassubclass)`)} AS keys,
    ${list(`SELECT tgname AS name, tgtype AS type, ${columnNames("c.oid", "tgattr")} AS columns, ${schemaOf("pronamespace")}, proname AS routine,
        substring(pg_get_triggerdef(t.oid) FROM ' WHEN (.*) EXECUTE ') AS "when"
      FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
      WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled IN ('O', 'A') AND left(tgname, 6) <> 'wilco_'`)} AS triggers,
    ${list(`SELECT CASE ev_type WHEN '2' THEN 'update' WHEN '3' THEN 'insert' ELSE 'delete' END AS action,
        substring(pg_get_ruledef(oid) FROM ' DO (.*)') AS code
      FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1'`)} AS rules,
    ${list(`SELECT ${schemaOf("k.relnamespace")}, k.relname AS name, ${columnNames("k.oid", "conkey")} AS columns,
        ${columnNames("c.oid", "confkey")} AS parents, confupdtype AS update, confdeltype AS delete
      FROM pg_constraint JOIN pg_class k ON k.oid = conrelid WHERE confrelid = c.oid`)} AS children,
    ${list(`SELECT ${schemaOf("k.relnamespace")}, k.relname AS name FROM pg_class k WHERE k.oid <> c.oid AND k.oid IN (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid
        UNION SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
        WHERE ev_class = c.oid AND ev_type = '1' AND refclassid = 'pg_class'::regclass)`)} AS parts
  FROM pg_class c WHERE relname = $1::name AND left(relname, 6) <> 'wilco_'
    AND relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT pg_is_other_temp_schema(relnamespace)
    AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)`;

/** Those whose functions need following. `t.f` calls a function of a row, and `(x).f` one of any value. */
const OPERATORS = `
  SELECT oprname AS sign, ${schemaOf("pronamespace")}, proname AS name
  FROM pg_operator o JOIN pg_proc p ON p.oid = oprcode JOIN pg_language l ON l.oid = prolang
  WHERE o.oid >= 16384 AND (provolatile = 'v' OR lanname IN ('sql', 'plpgsql'))
  UNION SELECT CASE WHEN typtype IN ('c', 'p') THEN '.' ELSE ').' END || proname || ' ', ${schemaOf("pronamespace")}, proname
  FROM pg_proc p JOIN pg_type t ON t.oid = proargtypes[0] JOIN pg_language l ON l.oid = prolang
  WHERE p.oid >= 16384 AND pronargs - pronargdefaults <= 1 AND left(proname, 6) <> 'wilco_'
    AND (provolatile = 'v' OR lanname IN ('sql', 'plpgsql'))`;

const DOMAIN_DEFAULTS = `
  SELECT pg_get_expr(typdefaultbin, 0) AS fallback FROM pg_type
  WHERE typdefaultbin IS NOT NULL AND typname IN (SELECT json_array_elements_text($1))`;

type Operator = Name & { sign: string };

/** What the database says of the names that statements use. A name without its schema stands for all that have it. */
export class Catalogue {
  private readonly known = { [ROUTINES]: new Map<string, Name[]>(), [RELATIONS]: new Map<string, Name[]>() };

  private knownOperators: Operator[] | undefined;

  constructor(private readonly query: Query) {}

  routines(name: Name): Promise<Routine[]> {
    return this.find(ROUTINES, name);
  }

  relations(name: Name): Promise<Relation[]> {
    return this.find(RELATIONS, name);
  }

  async operators(): Promise<Operator[]> {
    return (this.knownOperators ??= await this.query<Operator>(OPERATORS));
  }

  async domainDefaults(names: string[]): Promise<string[]> {
    return (await this.query<{ fallback: string }>(DOMAIN_DEFAULTS, [JSON.stringify(names)])).map(
      ({ fallback }) => fallback,
    );
  }

  forget(): void {
    this.knownOperators = undefined;
    for (const known of Object.values(this.known)) known.clear();
  }

  private async find<T extends Name>(sql: string, { schema, name }: Name): Promise<T[]> {
    const known = this.known[sql]!;
    if (!known.has(name)) known.set(name, await this.query<T>(sql, [name]));
    const all = known.get(name) as T[];
    return schema === undefined || schema === "pg_temp" ? all : all.filter((each) => each.schema === schema);
  }
}

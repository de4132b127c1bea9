import { Rejected, type Query } from "../database.js";
import { quoted } from "../rows.js";
import { literal } from "../rows.js";

/** The capture triggers do nothing while this setting is on. */
export const APPLYING = "wilco.applying";

export interface ForeignKey {
  name: string;
  child: string;
  parent: string;
  sql: string;
  isValid: boolean;
  /** Whether it changes the child's rows by itself. */
  cascades: boolean;
  childColumns: string[];
  parentColumns: string[];
}

const NAMED = "(SELECT to_regclass(name) FROM jsonb_array_elements_text($1::jsonb) name)";
const columnNames = (table: string, numbers: string): string => `ARRAY(
  SELECT attname::text FROM unnest(${numbers}) WITH ORDINALITY k(number, place)
    JOIN pg_attribute ON attrelid = ${table} AND attnum = number ORDER BY place)`;

const FOREIGN_KEYS = `
  SELECT conname AS name, conrelid::regclass::text AS child, confrelid::regclass::text AS parent,
    regexp_replace(pg_get_constraintdef(oid), ' NOT VALID$', '') AS sql, convalidated AS "isValid",
    confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd') AS cascades,
    ${columnNames("conrelid", "conkey")} AS "childColumns", ${columnNames("confrelid", "confkey")} AS "parentColumns"
  FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND (conrelid IN ${NAMED} OR confrelid IN ${NAMED}) ORDER BY oid`;

const TRIGGERS = String.raw`
  SELECT tgname AS name, tgrelid::regclass::text AS "table", tgenabled = 'A' AS always FROM pg_trigger
  WHERE tgrelid IN ${NAMED} AND NOT tgisinternal AND tgenabled IN ('O', 'A') AND tgname NOT LIKE 'wilco\_%'`;

/** Runs a definition from the sender. EXECUTE keeps it from ending the transaction. */
export async function make(query: Query, sql: string): Promise<void> {
  await query(`DO ${literal(`BEGIN EXECUTE ${literal(sql)}; END`)}`);
}

/** Undoes work that the database refuses, and gives the refusal. */
export async function attempt(query: Query, work: () => Promise<unknown>): Promise<Rejected | undefined> {
  await query("SAVEPOINT attempt");
  try {
    await work();
    await query("RELEASE attempt");
    return undefined;
  } catch (error) {
    if (!(error instanceof Rejected)) throw error;
    await query("ROLLBACK TO attempt; RELEASE attempt");
    return error;
  }
}

/** A key that the rows do not meet yet, as in the middle of a copy, is left NOT VALID, and is tried again with later records. */
export async function addForeignKey(
  query: Query,
  { child, name, sql }: Pick<ForeignKey, "child" | "name" | "sql">,
): Promise<Rejected | undefined> {
  const add = `ALTER TABLE ${child} ADD CONSTRAINT ${quoted(name)} ${sql}`;
  return (await attempt(query, () => make(query, add))) && attempt(query, () => make(query, `${add} NOT VALID`));
}

/**
 * Only a superuser can switch foreign keys off. So the work is first tried with them, and must throw Rejected rather
 * than let one cascade. Failing that, they are dropped for the work, which locks their tables and checks them afresh.
 */
export async function quietly(
  query: Query,
  names: string[],
  work: (inForce: ForeignKey[]) => Promise<void>,
): Promise<void> {
  const list = [JSON.stringify(names)];
  // A table with checks still to come cannot be altered.
  await query(`SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL ${APPLYING} = on`);
  const triggers = await query<{ name: string; table: string; always: boolean }>(TRIGGERS, list);
  for (const { table, name } of triggers) await query(`ALTER TABLE ${table} DISABLE TRIGGER ${quoted(name)}`);
  const keys = await query<ForeignKey>(FOREIGN_KEYS, list);
  if (keys.length === 0) await work(keys);
  else if (await attempt(query, () => work(keys))) await withoutKeys(query, keys, () => work([]));
  else
    for (const { child, name } of keys.filter(({ isValid }) => !isValid))
      await attempt(query, () => query(`ALTER TABLE ${child} VALIDATE CONSTRAINT ${quoted(name)}`));
  for (const { table, name, always } of triggers)
    await query(`ALTER TABLE ${table} ENABLE ${always ? "ALWAYS" : ""} TRIGGER ${quoted(name)}`);
}

async function withoutKeys(query: Query, keys: ForeignKey[], work: () => Promise<void>): Promise<void> {
  for (const { child, name } of keys) await query(`ALTER TABLE ${child} DROP CONSTRAINT ${quoted(name)}`);
  await work();
  for (const key of keys) {
    const refusal = await addForeignKey(query, key);
    // A new definition may have dropped its columns, or have added it already.
    if (refusal && !(await isOutdated(query, key))) throw refusal;
  }
}

async function isOutdated(query: Query, key: ForeignKey): Promise<boolean> {
  const lacks = (
    table: number,
    columns: number,
  ): string => `EXISTS (SELECT jsonb_array_elements_text($${columns}::jsonb)
    EXCEPT SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass($${table}))`;
  const rows = await query(
    `SELECT WHERE ${lacks(1, 2)} OR ${lacks(3, 4)} OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = to_regclass($1) AND conname = $5)`,
    [key.child, JSON.stringify(key.childColumns), key.parent, JSON.stringify(key.parentColumns), key.name],
  );
  return rows.length > 0;
}

import { otherKeys, unsureKeys, type KeyedTable, type Query } from "../database.js";
import { UNKNOWN_KEY } from "../heading.js";
import { readWaysIn } from "./reach.js";

const SEQUENCE_NAME = "format('%s.%I', s.relnamespace::regnamespace, s.relname)";

/**
 * A heading names a key by its sequence, which is also read where no index gives the highest key at once. A sequence's
 * column is the one that owns it, or else one whose default draws from it. A sequence keeps its table's first name, which
 * records from before a rename use.
 */
const KEYED_TABLES = `
  SELECT DISTINCT ON (s.oid) s.oid, ${SEQUENCE_NAME} AS name, coalesce(c.relname, s.relname) AS table,
    coalesce(attname, '') AS column, coalesce(attnum, 0) - 1 AS place,
    CASE WHEN is_indexed THEN format('SELECT max(%I) FROM %s.%I', attname, c.relnamespace::regnamespace, c.relname)
      ELSE format('SELECT pg_sequence_last_value(%s)', s.oid) END AS top, is_indexed IS NOT TRUE AS "isCounter",
    (SELECT first FROM left(s.relname, -length('_' || attname || '_seq')) first
      WHERE owns AND NOT EXISTS (SELECT FROM pg_class WHERE relname = first)) AS "firstName"
  FROM pg_sequence JOIN pg_class s ON s.oid = seqrelid LEFT JOIN LATERAL (
      SELECT refobjid, refobjsubid, true AS owns FROM pg_depend
      WHERE classid = 'pg_class'::regclass AND objid = s.oid AND refclassid = classid
      UNION ALL SELECT adrelid, adnum, false FROM pg_depend JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND objid = d.oid
      WHERE refclassid = 'pg_class'::regclass AND refobjid = s.oid) users ON true
    LEFT JOIN pg_class c ON c.oid = refobjid LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = refobjsubid,
    LATERAL (SELECT owns AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indkey[0] = attnum) AND NOT c.relrowsecurity
      AND atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)
      AND has_schema_privilege(c.relnamespace, 'USAGE') AND has_column_privilege(c.oid, attnum, 'SELECT') AS is_indexed) key
  WHERE left(s.relname, 6) <> 'wilco_' AND s.relpersistence <> 't'
    AND (is_indexed OR has_sequence_privilege(seqrelid, 'SELECT, USAGE'))
  ORDER BY s.oid, owns DESC, c.oid`;

export async function keyedTables(query: Query): Promise<KeyedTable[]> {
  const tables = await query<Omit<KeyedTable, "triggeredBy"> & { oid: number; firstName: string | null }>(KEYED_TABLES);
  if (tables.length === 0) return [];
  const namesReaching = await readWaysIn(query);
  return tables.map(({ oid, firstName, ...keyed }) => ({
    ...keyed,
    triggeredBy: [
      ...namesReaching(oid).filter((name) => name !== keyed.table || keyed.column === ""),
      ...(firstName ? [firstName] : []),
    ],
  }));
}

/**
 * wilco_drawn runs at the application's commit, once for all of its records. A transaction has a lock on each sequence
 * that it has drawn from. wilco_check_keys runs before and after a record, and judges the sequences that have moved.
 */
export const keyFunctionsSql = (schema: string): string => `
  CREATE OR REPLACE FUNCTION wilco_last_key(name text) RETURNS text LANGUAGE plpgsql AS $$
  BEGIN
    RETURN currval(to_regclass(name));
  EXCEPTION WHEN object_not_in_prerequisite_state THEN RETURN NULL;
    WHEN insufficient_privilege THEN RETURN '${UNKNOWN_KEY}';
  END $$;
  CREATE OR REPLACE FUNCTION wilco_drawn() RETURNS text LANGUAGE plpgsql AS $$
  DECLARE
    moment text := pg_current_xact_id() || ' ' || statement_timestamp();
  BEGIN
    IF current_setting('wilco.drawn_at', true) IS DISTINCT FROM moment THEN
      PERFORM set_config('wilco.drawn_at', moment, true), set_config('wilco.drawn', (
        SELECT CASE WHEN count(*) = 0 THEN '' ELSE json_build_array(moment, json_object_agg(name, key))::text END
        FROM (SELECT DISTINCT ${SEQUENCE_NAME} AS name, wilco_last_key(${SEQUENCE_NAME}) AS key
          FROM pg_locks l JOIN pg_class s ON s.oid = l.relation
          WHERE l.pid = pg_backend_pid() AND s.relkind = 'S' AND s.relpersistence <> 't' AND left(s.relname, 6) <> 'wilco_' OFFSET 0) used
        WHERE key IS NOT NULL), true);
    END IF;
    RETURN nullif(current_setting('wilco.drawn'), '');
  END $$;
  CREATE OR REPLACE FUNCTION wilco_check_keys(theirs jsonb, is_after boolean) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE
    ours jsonb := (SELECT jsonb_object_agg(key, ${schema}.wilco_last_key(key)) FROM jsonb_object_keys(theirs) key);
    name text;
  BEGIN
    IF NOT is_after THEN
      PERFORM set_config('wilco.keys', ours::text, true);
      RETURN;
    END IF;
    FOR name IN SELECT key FROM jsonb_each_text(ours) WHERE CASE WHEN value = '${UNKNOWN_KEY}'
      THEN EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND relation = to_regclass(key))
      ELSE value <> theirs ->> key AND value IS DISTINCT FROM nullif(current_setting('wilco.keys'), '')::jsonb ->> key END
    LOOP
      IF '${UNKNOWN_KEY}' IN (theirs ->> name, ours ->> name) THEN RAISE $m$${unsureKeys("%")}$m$, name; END IF;
      RAISE $m$${otherKeys("%", "%", "%")}$m$, name, ours ->> name, theirs ->> name;
    END LOOP;
  END $$;`;

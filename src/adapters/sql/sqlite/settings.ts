import { isNoteSql } from "../capture/notes.js";

/** Captured rows are values, which no pragma changes. */
const IS_NOTE = isNoteSql("new.statement");

/** The tables with generated keys that the statement may name, as `Drawn` has them, so that a later rename shows. */
const NAMED_TABLES = `(SELECT '["",{},[' || group_concat('["' || hex(name) || '",' || rootpage || ']') || ']]' FROM sqlite_master
  WHERE type = 'table' AND name NOT GLOB 'wilco_*' AND sql LIKE '%INTEGER%PRIMARY%' AND new.statement LIKE '%' || name || '%')`;

/**
 * Notes the pragmas that change what a statement does, if they are on.
 * A trigger runs in the application's session, but may not read a pragma where the schema is not trusted. So it
 * tries each out in wilco_probe: row 2 goes by a cascade, and row 3 comes from a trigger that fires itself. An UPDATE
 * would cost several times as much, since SQLite opens a temporary table for it.
 */
export const noteSettingsSql = (randomKey: string): string => `
  CREATE TABLE wilco_probe (id INTEGER PRIMARY KEY, follows INTEGER REFERENCES wilco_probe ON DELETE CASCADE);
  CREATE TRIGGER wilco_probe_again AFTER INSERT ON wilco_probe WHEN new.id < 3 BEGIN
    INSERT INTO wilco_probe VALUES (new.id + 1, nullif(new.id, 2));
  END;
  DROP TRIGGER IF EXISTS wilco_enqueue;
  CREATE TRIGGER wilco_enqueue AFTER INSERT ON wilco_outbox WHEN NOT ${IS_NOTE} BEGIN
    INSERT INTO wilco_probe VALUES (1, NULL);
    DELETE FROM wilco_probe WHERE id = 1;
    INSERT INTO wilco_records (record_no, send_key, drawn, settings) VALUES (new.record_no, ${randomKey}, ${NAMED_TABLES},
      '{' || substr(
        CASE WHEN NOT EXISTS (SELECT 1 FROM wilco_probe WHERE id = 2) THEN ',"foreign_keys":"on"' ELSE '' END ||
        CASE WHEN EXISTS (SELECT 1 FROM wilco_probe WHERE id = 3) THEN ',"recursive_triggers":"on"' ELSE '' END ||
        CASE WHEN 'a' LIKE 'A' THEN '' ELSE ',"case_sensitive_like":"on"' END, 2) || '}');
    DELETE FROM wilco_probe WHERE id > 1;
  END;
  CREATE TRIGGER wilco_enqueue_note AFTER INSERT ON wilco_outbox WHEN ${IS_NOTE} BEGIN
    INSERT INTO wilco_records (record_no, send_key) VALUES (new.record_no, ${randomKey});
  END;`;

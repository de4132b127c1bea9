import type { Db } from "./databases.js";

const ENQUEUE = "INSERT INTO wilco_records (record_no, send_key) VALUES (new.record_no, 'key' || new.record_no)";

/** Leaves the tables as release 0.3.0 made them. */
export const backToVersion2 = ({ target }: Db): string[] => [
  ...(target.startsWith("postgres:")
    ? [
        `CREATE OR REPLACE FUNCTION wilco_enqueue() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${ENQUEUE}; RETURN NULL; END $$`,
        "ALTER TABLE wilco_outbox DROP COLUMN wilco_settings",
      ]
    : [
        "DROP TRIGGER wilco_enqueue",
        "DROP TRIGGER wilco_enqueue_note",
        "DROP TABLE wilco_probe",
        `CREATE TRIGGER wilco_enqueue AFTER INSERT ON wilco_outbox BEGIN ${ENQUEUE}; END`,
      ]),
  "DROP TABLE wilco_replays",
  "DROP TABLE wilco_questions",
  ...["anchor_id", "anchor_key", "retained_id", "handing_to"].map(
    (column) => `ALTER TABLE wilco_state DROP COLUMN ${column}`,
  ),
  "ALTER TABLE wilco_records DROP COLUMN sent_to",
  "ALTER TABLE wilco_records DROP COLUMN is_rows",
  "ALTER TABLE wilco_records DROP COLUMN row_tables",
  "ALTER TABLE wilco_records DROP COLUMN settings",
  "ALTER TABLE wilco_records DROP COLUMN top_keys",
  "ALTER TABLE wilco_records DROP COLUMN drawn",
  "ALTER TABLE wilco_records DROP COLUMN versions",
  "UPDATE wilco_state SET version = 2",
];

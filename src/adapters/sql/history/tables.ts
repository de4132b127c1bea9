/**
 * `sent_to` is a record's recipient as it was sent, and `is_rows` is 1 if it has row changes. `row_tables` then
 * names their tables, in JSON. `anchor_id` and `anchor_key` are those of the last message handed over, and
 * `retained_id` is that of the last retained one.
 * `handing_to` is the last turn that may be with the gateway unnoted.
 */
export const HISTORY_TABLES = `
  ALTER TABLE wilco_records ADD COLUMN sent_to TEXT;
  ALTER TABLE wilco_records ADD COLUMN is_rows INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE wilco_records ADD COLUMN row_tables TEXT;
  UPDATE wilco_records SET sent_to =
    (SELECT lower(CAST(recipient AS TEXT)) FROM wilco_outbox WHERE record_no = wilco_records.record_no)
    WHERE message_id IS NOT NULL;
  ALTER TABLE wilco_state ADD COLUMN anchor_id TEXT;
  ALTER TABLE wilco_state ADD COLUMN anchor_key TEXT;
  ALTER TABLE wilco_state ADD COLUMN retained_id TEXT;
  ALTER TABLE wilco_state ADD COLUMN handing_to BIGINT NOT NULL DEFAULT 0;
  UPDATE wilco_state SET (anchor_id, anchor_key, retained_id) =
    (SELECT message_id, send_key, message_id FROM wilco_records WHERE message_id IS NOT NULL ORDER BY turn DESC LIMIT 1);
  CREATE TABLE wilco_replays (
    station TEXT NOT NULL,
    turn BIGINT NOT NULL,
    record_no BIGINT,
    round TEXT NOT NULL,
    state TEXT NOT NULL,
    send_key TEXT NOT NULL,
    message_id TEXT,
    PRIMARY KEY (station, turn)
  );
  CREATE INDEX wilco_replays_record ON wilco_replays (record_no);
  CREATE TABLE wilco_questions (
    id TEXT PRIMARY KEY,
    after_turn BIGINT NOT NULL,
    station TEXT NOT NULL,
    question TEXT NOT NULL,
    ttl_ms BIGINT NOT NULL
  );
  UPDATE wilco_state SET version = version + 1;
`;

/** A record that a station lacks, or with no `record_no` the end of the station's round. */
export interface Replay {
  station: string;
  turn: number;
  record_no: number | null;
  round: string;
  /**
   * `gone`: its changes cannot be sent. `overtaken`: the station has applied later records. Both wait for an operator.
   */
  state: "due" | "gone" | "overtaken" | "cancelled";
  send_key: string;
  /** Of the message that carries it this time. */
  message_id: string | null;
}

/** Whether the record r was sent, and not cancelled for all. */
export const IN_HISTORY = `(r.message_id IS NOT NULL AND
  coalesce((SELECT min(CASE WHEN reason = 'cancelled' THEN 1 ELSE 0 END) FROM wilco_status WHERE record_no = r.record_no), 0) = 0)`;
